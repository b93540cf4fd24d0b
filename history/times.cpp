#include "history/times.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "base/text.hpp"
#include "ib/problem.hpp"

namespace weft::history {
namespace {

namespace chrono = std::chrono;

using LocalDay = chrono::sys_days;  // a date on the local calendar

// When summer time ends, an hour comes twice. A period then takes in both.
enum class PeriodEnd { start, finish };

struct TimeOfDay {
  chrono::milliseconds after_midnight{};
  bool has_whole_seconds{};
  std::optional<chrono::minutes> east_of_utc;
};

// One of these is set, or a day and a time of day.
struct TypedTime {
  std::optional<chrono::milliseconds> ago;
  std::optional<LocalDay> day;
  std::optional<TimeOfDay> time;
};

std::tm local_parts(WallTime time) {
  const std::time_t seconds = chrono::floor<chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

LocalDay local_day(WallTime time) {
  return chrono::floor<chrono::days>(time + chrono::seconds{local_parts(time).tm_gmtoff});
}

bool take_text(std::string_view& text, std::string_view wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(wanted.size());
  return true;
}

void skip_spaces(std::string_view& text) { text = trimmed(text); }

std::optional<unsigned> take_digits(std::string_view& text, std::size_t most_digits) {
  unsigned value = 0;
  const auto [stop, error] =
      std::from_chars(text.data(), text.data() + std::min(text.size(), most_digits), value);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  return value;
}

std::string_view take_letters(std::string_view& text) {
  const std::string_view word =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  text.remove_prefix(word.size());
  return word;
}

std::optional<double> milliseconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"ms", 1},
       {"s sec secs second seconds", 1e3},
       {"m min mins minute minutes", 60e3},
       {"h hr hrs hour hours", 3600e3},
       {"d day days", 86400e3},
       {"w week weeks", 7 * 86400e3}}};
  for (const auto& [names, length] : units) {
    if (std::ranges::count(split(names, " "), unit) > 0) return length;
  }
  return std::nullopt;
}

// "2h", "1h30m", "3 days ago", or a bare number of seconds.
std::optional<chrono::milliseconds> parse_ago(std::string_view text) {
  constexpr double longest = 3650 * 86400e3;
  if (text.ends_with(" ago")) text = trimmed(text.substr(0, text.size() - 4));
  double sum = 0;
  for (bool is_first = true; is_first || !text.empty(); is_first = false) {
    double count = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error != std::errc{} || !(count >= 0)) return std::nullopt;
    text = trimmed(text.substr(static_cast<std::size_t>(stop - text.data())));
    const auto unit = milliseconds_in(is_first && text.empty() ? "s" : take_letters(text));
    if (!unit) return std::nullopt;
    sum += count * *unit;
    skip_spaces(text);
  }
  return sum <= longest ? std::optional{chrono::milliseconds{std::llround(sum)}} : std::nullopt;
}

std::optional<LocalDay> day_named(std::string_view word, LocalDay today) {
  constexpr std::array<std::string_view, 7> weekdays{"sunday",   "monday", "tuesday", "wednesday",
                                                     "thursday", "friday", "saturday"};
  if (word == "today") return today;
  if (word == "yesterday") return today - chrono::days{1};
  for (unsigned i = 0; i < weekdays.size(); ++i) {
    if (word.size() >= 3 && weekdays.at(i).starts_with(word)) {
      return today - (chrono::weekday{today} - chrono::weekday{i});
    }
  }
  return std::nullopt;
}

// These leave the text alone unless they find what they look for.
std::optional<LocalDay> take_day(std::string_view& whole, LocalDay today) {
  std::string_view text = whole;
  std::optional<LocalDay> found;
  if (const auto year = take_digits(text, 4)) {
    const auto month = take_text(text, "-") ? take_digits(text, 2) : std::nullopt;
    const auto day = take_text(text, "-") ? take_digits(text, 2) : std::nullopt;
    const auto date = chrono::year{static_cast<int>(*year)} / chrono::month{month.value_or(0)} /
                      chrono::day{day.value_or(0)};
    if (date.ok()) found = LocalDay{date};
    if (text.size() > 1 && text[1] >= '0' && text[1] <= '9') take_text(text, "t");
  } else {
    found = day_named(take_letters(text), today);
  }
  if (found) whole = trimmed(text);
  return found;
}

std::optional<chrono::minutes> take_zone(std::string_view& whole) {
  if (take_text(whole, "z") || take_text(whole, "utc")) return 0min;
  std::string_view text = whole;
  const bool is_west = take_text(text, "-");
  if (!is_west && !take_text(text, "+")) return std::nullopt;
  const auto hours = take_digits(text, 2);
  take_text(text, ":");
  const unsigned minutes = take_digits(text, 2).value_or(0);
  if (!hours || *hours > 14 || minutes > 59) return std::nullopt;
  whole = text;
  return chrono::minutes{*hours * 60 + minutes} * (is_west ? -1 : 1);
}

std::optional<TimeOfDay> take_time_of_day(std::string_view& whole) {
  if (take_text(whole, "noon")) return TimeOfDay{12h};
  if (take_text(whole, "midnight")) return TimeOfDay{};
  std::string_view text = whole;
  auto hour = take_digits(text, 2);
  const auto minute = take_text(text, ":") ? take_digits(text, 2) : std::nullopt;
  TimeOfDay time;
  unsigned second = 0;
  if (const auto typed = minute && take_text(text, ":") ? take_digits(text, 2) : std::nullopt) {
    second = *typed;
    time.has_whole_seconds = true;
  }
  if (time.has_whole_seconds && take_text(text, ".")) {
    time.has_whole_seconds = false;
    for (unsigned worth = 100; const auto digit = take_digits(text, 1); worth /= 10) {
      time.after_midnight += chrono::milliseconds{*digit * worth};
    }
  }
  skip_spaces(text);
  if (!hour) return std::nullopt;
  if (const bool is_late = take_text(text, "pm"); is_late || take_text(text, "am")) {
    if (*hour < 1 || *hour > 12) return std::nullopt;
    hour = *hour % 12 + (is_late ? 12 : 0);
    skip_spaces(text);
  } else if (!minute) {
    return std::nullopt;
  }
  time.after_midnight +=
      chrono::hours{*hour} + chrono::minutes{minute.value_or(0)} + chrono::seconds{second};
  if (time.after_midnight > 24h || minute.value_or(0) > 59 || second > 60) return std::nullopt;
  time.east_of_utc = take_zone(text);
  whole = text;
  return time;
}

TypedTime parse_time(std::string_view flag, std::string_view typed, WallTime now) {
  const std::string lower = lower_case(trimmed(typed));
  if (lower == "now") return {.ago = 0ms};
  if (const auto ago = parse_ago(lower)) return {.ago = ago};
  std::string_view text = lower;
  TypedTime time{.day = take_day(text, local_day(now))};
  time.time = take_time_of_day(text);
  skip_spaces(text);
  if (!time.day) time.day = take_day(text, local_day(now));
  if (time.day && !time.time && take_text(text, "z")) time.time = TimeOfDay{.east_of_utc = 0min};
  if (text.empty() && (time.day || time.time)) return time;
  throw Error{{"usage", std::string{flag},
               fmt::format("\"{}\" is neither a time nor a length of time", typed),
               R"(Give one such as 2h, 7d, 02:00, yesterday, "yesterday 14:00" or )"
               R"("2031-03-09 14:05".)"}};
}

WallTime moment_of(LocalDay day, TimeOfDay time, PeriodEnd end) {
  WallTime as_utc = day + time.after_midnight;
  // An event's time as it is printed then takes that event in.
  if (end == PeriodEnd::finish && time.has_whole_seconds) as_utc += 999ms;
  if (time.east_of_utc) return as_utc - *time.east_of_utc;
  const auto offset_at = [](WallTime at) { return chrono::seconds{local_parts(at).tm_gmtoff}; };
  // The offsets before and after any change of that day.
  const WallTime by_old = as_utc - offset_at(as_utc - 24h);
  const WallTime by_new = as_utc - offset_at(as_utc + 24h);
  const bool old_fits = by_old + offset_at(by_old) == as_utc;
  const bool new_fits = by_new + offset_at(by_new) == as_utc;
  return new_fits && (!old_fits || end == PeriodEnd::finish) ? by_new : by_old;
}

// A time of day alone is the last one that has passed.
WallTime latest_moment(const TypedTime& typed, WallTime now, PeriodEnd end) {
  if (typed.ago) return now - *typed.ago;
  const TimeOfDay time = typed.time.value_or(TimeOfDay{});
  if (typed.day) return moment_of(*typed.day, time, end);
  LocalDay day = local_day(now) + chrono::days{1};
  while (moment_of(day, time, PeriodEnd::start) > now) day -= chrono::days{1};
  return moment_of(day, time, end);
}

WallTime next_moment(TimeOfDay time, WallTime after) {
  LocalDay day = local_day(after) - chrono::days{1};
  while (moment_of(day, time, PeriodEnd::finish) <= after) day += chrono::days{1};
  return moment_of(day, time, PeriodEnd::finish);
}

}  // namespace

Period parse_period(std::string_view since, std::string_view until, WallTime now) {
  tzset();
  Period period = all_time;
  TypedTime start;
  if (!since.empty()) {
    start = parse_time("--since", since, now);
    period.since = latest_moment(start, now, PeriodEnd::start);
  }
  if (until.empty()) return period;
  const TypedTime finish = parse_time("--until", until, now);
  period.until = latest_moment(finish, now, PeriodEnd::finish);
  if (!since.empty() && finish.time && !finish.day &&
      (!start.ago || period.until <= period.since)) {
    period.until = next_moment(*finish.time, period.since);
  }
  if (period.until > period.since) return period;
  throw Error{{"usage", "--until",
               fmt::format("is {}, which is not after --since, {}", local_text(period.until),
                           local_text(period.since)),
               "A day alone means its start, so all of yesterday is --since yesterday --until "
               "today."}};
}

std::string local_text(WallTime time) {
  const std::tm parts = local_parts(time);
  std::array<char, 48> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

std::string local_text(Period period) {
  std::string until = local_text(period.until);
  if (local_day(period.since) == local_day(period.until)) until.erase(0, until.find(' ') + 1);
  return fmt::format("{} to {}", local_text(period.since), until);
}

std::string length_text(std::chrono::milliseconds length) {
  const auto in_two = [](std::int64_t count, std::int64_t size, const char* large,
                         const char* small) {
    return count % size == 0 ? fmt::format("{} {}", count / size, large)
                             : fmt::format("{} {} {} {}", count / size, large, count % size, small);
  };
  if (length < 500ms) return fmt::format("{} ms", length.count());
  if (length < 59500ms) return fmt::format("{} s", (length + 500ms) / 1s);
  const std::int64_t minutes = (length + 30s) / 1min;
  if (minutes < 60) return fmt::format("{} min", minutes);
  if (minutes < std::int64_t{24} * 60) return in_two(minutes, 60, "h", "min");
  return in_two((minutes + 30) / 60, 24, "d", "h");
}

}  // namespace weft::history
