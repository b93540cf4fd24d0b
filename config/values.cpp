#include "config/values.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "ib/hostlist.hpp"

namespace weft::config {
namespace {

// Hex that cannot be taken for a decimal number: after 0x, or with all of its digits.
std::optional<Guid> parse_unmistakable_hex(std::string_view text) {
  constexpr std::size_t all_digits = 16;
  const bool marked = text.starts_with("0x") || text.starts_with("0X");
  return marked || text.size() >= all_digits ? parse_guid(text) : std::nullopt;
}

// "0x0002c90300000011", "mlx5_0", "mlx5_0:1", or ":1" for port 1 of any adapter.
std::optional<PortSelector> parse_port_selector(std::string_view text) {
  if (const auto guid = parse_unmistakable_hex(text)) {
    return *guid == Guid{} ? std::nullopt : std::optional{PortSelector{.guid = guid}};
  }
  if (text.empty() || equal_ignoring_case(text.substr(0, 2), "0x") ||
      text.find_first_of(" \t,") != std::string_view::npos) {
    return std::nullopt;
  }
  PortSelector selector;
  const std::size_t colon = text.find(':');
  if (colon != 0) selector.adapter = text.substr(0, colon);
  if (colon != std::string_view::npos) {
    const auto number = parse_number(text.substr(colon + 1));
    if (!number || *number >= raw(no_route)) return std::nullopt;
    selector.number = static_cast<PortNumber>(*number);
  }
  return selector;
}

}  // namespace

bool Setting::as_boolean() const { return as_choice({"true", "false"}) == 0; }

std::uint64_t Setting::as_number(std::uint64_t least, std::uint64_t most) const {
  const auto number = parse_number(value);
  if (number && *number >= least && *number <= most) return *number;
  if (most == UINT64_MAX) throw refusal("Give a number of up to 64 bits, in hex after 0x.");
  throw refusal(fmt::format("Give a whole number from {} to {}.", least, most));
}

Duration Setting::as_duration(Duration least, Duration most) const {
  using Seconds = std::chrono::duration<double>;
  double count = 0;
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, count, std::chars_format::fixed);
  const std::string unit = lower_case(trimmed({stop, end}));
  Seconds each{};
  for (const auto& [name, length] : {std::pair<std::string_view, Duration>{"ms", 1ms},
                                     {"s", 1s},
                                     {"m", 1min},
                                     {"h", 1h},
                                     {"d", 24h}}) {
    if (unit == name) each = length;
  }
  const Seconds length = count * each;
  const bool has_unit = each != Seconds{} || (unit.empty() && count == 0);
  // Written so that "nan" fails it.
  if (error == std::errc{} && has_unit && length.count() >= Seconds{least}.count() &&
      length.count() <= Seconds{most}.count()) {
    return std::chrono::round<std::chrono::milliseconds>(length);
  }
  throw refusal(fmt::format("Give a duration from {} to {}, with its unit: ms, s, m, h or d.",
                            duration_text(least), duration_text(most)));
}

std::size_t Setting::as_choice(std::initializer_list<std::string_view> words) const {
  const auto* found = std::ranges::find_if(
      words, [&](std::string_view word) { return equal_ignoring_case(word, value); });
  if (found == words.end()) throw refusal(fmt::format("Give one of: {}.", fmt::join(words, ", ")));
  return static_cast<std::size_t>(found - words.begin());
}

Guid Setting::as_guid() const {
  const auto guid = parse_unmistakable_hex(value);
  if (!guid || *guid == Guid{}) throw refusal("Give a port GUID, such as 0x0002c90300000011.");
  return *guid;
}

Prefix Setting::as_prefix() const {
  if (equal_ignoring_case(value, "auto")) return {.automatic = true};
  std::optional<Gid> gid = parse_gid(value);
  if (const auto digits = parse_unmistakable_hex(value)) gid = Gid{.prefix = raw(*digits)};
  if (!gid || gid->interface_id != 0 || gid->prefix == 0 || gid->is_multicast()) {
    throw refusal("Give auto, or a unicast prefix of 64 bits such as 0xfe80000000000001.");
  }
  return {.value = gid->prefix};
}

PortSelector Setting::as_port() const {
  if (const auto selector = parse_port_selector(value)) return *selector;
  throw refusal("Give a port GUID, an adapter such as mlx5_0, or one of its ports: mlx5_0:1.");
}

std::vector<Setting> Setting::as_list(std::size_t most_items) const {
  const std::vector<std::string_view> pieces = split_hostlist(value);
  if (pieces.size() > most_items) throw refusal(fmt::format("Give at most {} items.", most_items));
  std::vector<Setting> items;
  items.reserve(pieces.size());
  for (const std::string_view piece : pieces) items.push_back(with(piece));
  return items;
}

Setting Setting::with(std::string_view other_value) const {
  return {key, std::string{other_value}, place, label, secret};
}

Error Setting::refusal(std::string cure) const {
  return Error{{.code = "config-bad-value",
                .place = place,
                .fault = fmt::format("{} cannot be {}", label.empty() ? key : label,
                                     secret ? "the value given" : excerpt(value)),
                .cure = std::move(cure)}};
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::string suggestion(std::string_view typed, std::span<const std::string> names,
                       std::string_view otherwise) {
  const auto meant = nearest(typed, names);
  return meant ? fmt::format("Did you mean {}?", *meant) : std::string{otherwise};
}

std::string line_place(std::string_view file, std::size_t line) {
  return fmt::format("{}:{}", file, line);
}

Finding banner_warning(std::string place) {
  return {Severity::warning,
          {"config-no-effect", std::move(place), "is taken for a title, and ignored",
           "If it is one, start it with #."}};
}

std::optional<std::uint64_t> parse_c_number(std::string_view text) {
  if (text.size() < 2 || text[0] != '0' || text[1] == 'x' || text[1] == 'X')
    return parse_number(text);
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, 8);
  return error == std::errc{} && stop == end ? std::optional{value} : std::nullopt;
}

std::string duration_text(Duration duration) {
  if (duration > 24h && duration % 24h == Duration{}) return fmt::format("{}d", duration / 24h);
  return duration % 1s == Duration{} ? fmt::format("{}s", duration / 1s)
                                     : fmt::format("{}ms", duration / 1ms);
}

}  // namespace weft::config
