#include "history/events.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include <fmt/format.h>

#include "base/text_file.hpp"

namespace weft::history {
namespace {

// The ports are not compared, because events.jsonl keeps only the first of them.
bool has_event(const Database& database, const control::PastEvent& event) {
  const std::string json = encode(event);
  return database.number(
             "SELECT count(*) FROM events WHERE time = ?1 AND substr(json, 1, length(?2)) = ?2",
             event.time, json.substr(0, json.find(R"(,"ports":)"))) > 0;
}

std::string text_of_event_file(const std::string& path) {
  constexpr std::size_t most_bytes = 8 << 20;
  std::error_code ignored;
  try {
    return std::filesystem::is_regular_file(path, ignored) ? read_text_file(path, most_bytes) : "";
  } catch (const Error&) {
    return {};  // the database does without it
  }
}

}  // namespace

void add_events(const Database& database, std::span<const control::PastEvent> events, Tick now,
                WallTime may_be_stored) {
  Statement add{database,
                "INSERT INTO events VALUES(NULL, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?)"};
  // From now on the event that raised it ages, together with the one that cleared it.
  Statement close{database,
                  "UPDATE events SET open_finding = NULL, tick = ? WHERE open_finding = ?"};
  for (const control::PastEvent& event : events) {
    if (event.time <= may_be_stored && has_event(database, event)) continue;
    const std::string key = event.cleared ? finding_key(event.what) : "";
    if (event.cleared) close.with(now, key).run();
    add.with(now, event.time, event.severity, event.what.code.text(), event.cleared.has_value(),
             event.cleared == false ? key : "", event.from.value_or(""), encode(event))
        .run();
  }
}

std::vector<control::PastEvent> lost_ends(const Database& database, const std::string& subnet,
                                          const std::set<std::string>& still_open, Tick before,
                                          WallTime now) {
  std::vector<control::PastEvent> ends;
  Statement row = database.query(
      "SELECT open_finding, json FROM events INDEXED BY open_findings "
      "WHERE open_finding IS NOT NULL AND tick < ?",
      before);
  while (row.next()) {
    if (still_open.contains(std::string{row.bytes(0)})) continue;
    auto raised = event_in(row.bytes(1));
    if (!raised || raised->subnet != subnet) continue;
    Problem& what = raised->what;
    what.fault = fmt::format("no longer has the finding {}, whose end was not seen from this host",
                             what.code);
    what.cure.clear();
    ends.push_back({.time = now,
                    .severity = Severity::info,
                    .subnet = subnet,
                    .what = std::move(what),
                    .cleared = true});
  }
  return ends;
}

std::vector<control::PastEvent> missed_events(const Database& database,
                                              std::span<const std::string> files,
                                              Milliseconds age) {
  std::vector<control::PastEvent> missed;  // the latest first
  bool is_caught_up = false;
  for (auto file = files.rbegin(); file != files.rend() && !is_caught_up; ++file) {
    const std::string text = text_of_event_file(*file);
    const std::vector<std::string_view> lines = lines_of(text);
    for (auto line = lines.rbegin(); line != lines.rend() && !is_caught_up; ++line) {
      auto event = event_in(*line);
      if (!event) continue;
      is_caught_up = has_event(database, *event);
      const bool is_old = !missed.empty() && missed.front().time - event->time > age;
      if (!is_caught_up && (!is_old || event->cleared)) missed.push_back(std::move(*event));
    }
  }
  std::ranges::reverse(missed);
  return missed;
}

std::optional<control::PastEvent> event_in(std::string_view json) {
  try {
    return control::decode_event(json);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace weft::history
