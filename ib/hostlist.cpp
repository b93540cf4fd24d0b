#include "ib/hostlist.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

#include <fmt/format.h>

#include "base/text.hpp"

namespace weft {
namespace {

constexpr std::size_t longest_listed_name = 128;

struct NumberRange {
  std::uint64_t first{}, last{};
  std::size_t width{};
};

// Some text, and the numbers in the brackets after it, if there are any.
struct HostlistPiece {
  std::string_view text;
  std::vector<NumberRange> ranges;
};

std::optional<NumberRange> scan_number_range(std::string_view text) {
  constexpr std::size_t most_digits = 9;
  const auto number = [](std::string_view digits) {
    const bool fits = digits.size() <= most_digits &&
                      digits.find_first_not_of("0123456789") == std::string_view::npos;
    return fits ? parse_number(digits) : std::nullopt;
  };
  const std::size_t dash = text.find('-');
  const std::string_view start = trimmed(text.substr(0, dash));
  const auto first = number(start);
  const auto last = dash == std::string_view::npos ? first : number(trimmed(text.substr(dash + 1)));
  if (!first || !last || *last < *first) return std::nullopt;
  return NumberRange{*first, *last, start.size()};
}

// Empty if the part is malformed.
std::vector<HostlistPiece> scan_hostlist_part(std::string_view text) {
  std::vector<HostlistPiece> pieces;
  std::size_t length = 0;
  while (!text.empty()) {
    const std::size_t open = std::min(text.find_first_of("[]"), text.size());
    HostlistPiece& piece = pieces.emplace_back(HostlistPiece{text.substr(0, open)});
    length += open + 1;
    if (length > longest_listed_name) return {};
    if (open == text.size()) break;
    const std::size_t close = text.find(']', open);
    if (close == std::string_view::npos || close == open) return {};
    for (const std::string_view item : split(text.substr(open + 1, close - open - 1), ",")) {
      const auto range = scan_number_range(item);
      if (!range) return {};
      piece.ranges.push_back(*range);
    }
    if (piece.ranges.empty()) return {};
    text.remove_prefix(close + 1);
  }
  return pieces;
}

void append_listed_names(std::span<const HostlistPiece> pieces, const std::string& start,
                         std::vector<std::string>& names) {
  if (pieces.empty()) return names.push_back(start);
  const std::string stem = start + std::string{pieces.front().text};
  if (pieces.front().ranges.empty()) return names.push_back(stem);
  for (const auto& [first, last, width] : pieces.front().ranges) {
    for (std::uint64_t number = first; number <= last; ++number) {
      append_listed_names(pieces.subspan(1), fmt::format("{}{:0{}}", stem, number, width), names);
    }
  }
}

struct NumberedName {
  std::string_view stem;
  std::string_view digits;  // empty if it does not end in a number that can be folded
  std::uint64_t number{};

  explicit NumberedName(std::string_view name) : stem{name} {
    constexpr std::size_t most_digits = 9;
    const std::size_t start = name.find_last_not_of("0123456789") + 1;
    if (start == name.size() || name.size() - start > most_digits) return;
    stem = name.substr(0, start);
    digits = name.substr(start);
    number = parse_number(digits).value_or(0);
  }
};

// Slurm pads a range to the width of its first number.
std::string fold_numbers(std::span<const NumberedName> names) {
  std::string ranges;
  for (std::size_t first = 0, last = 0; first < names.size(); first = ++last) {
    const auto follows = [&](std::size_t i) {
      return names[i].digits ==
             fmt::format("{:0{}}", names[i - 1].number + 1, names[first].digits.size());
    };
    while (last + 1 < names.size() && follows(last + 1)) ++last;
    ranges += fmt::format("{}{}", first == 0 ? "" : ",", names[first].digits);
    if (last > first) ranges += fmt::format("-{}", names[last].digits);
  }
  return names.size() == 1 ? ranges : "[" + ranges + "]";
}

}  // namespace

bool is_hostlist(std::string_view text) {
  return text.find_first_of("[],") != std::string_view::npos;
}

std::vector<std::string_view> split_hostlist(std::string_view text) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || text[at] == ',') {
      const std::string_view part = trimmed(text.substr(start, at - start));
      if (!part.empty()) parts.push_back(part);
      start = at + 1;
    } else if (text[at] == '[') {
      // A bracket that is left open, as a glob may have it, must not swallow the next part.
      const std::size_t end = text.find_first_not_of("0123456789-, ", at + 1);
      if (end != std::string_view::npos && text[end] == ']') at = end;
    }
  }
  return parts;
}

std::optional<std::size_t> hostlist_size(std::string_view text) {
  std::uint64_t total = 0;
  for (const std::string_view part : split_hostlist(text)) {
    const std::vector<HostlistPiece> pieces = scan_hostlist_part(part);
    if (pieces.empty()) return std::nullopt;
    std::uint64_t product = 1;
    for (const HostlistPiece& piece : pieces) {
      std::uint64_t count = piece.ranges.empty() ? 1 : 0;
      for (const NumberRange& range : piece.ranges) count += range.last - range.first + 1;
      if (count > most_hostlist_names / product) return std::nullopt;
      product *= count;
    }
    total += product;
  }
  if (total == 0 || total > most_hostlist_names) return std::nullopt;
  return total;
}

std::optional<std::vector<std::string>> expand_hostlist(std::string_view text) {
  if (!hostlist_size(text)) return std::nullopt;
  std::vector<std::string> names;
  for (const std::string_view part : split_hostlist(text)) {
    append_listed_names(scan_hostlist_part(part), "", names);
  }
  return names;
}

std::string hostlist_advice() {
  return fmt::format(
      "Write a hostlist as gpu[01-16] or rack[1-2]n[01-04,07], with at most {} names.",
      most_hostlist_names);
}

std::string fold_names(const std::vector<std::string>& names) {
  const std::vector<NumberedName> numbered{names.begin(), names.end()};
  std::string folded;
  for (auto first = numbered.begin(); first != numbered.end();) {
    const auto end = std::find_if(first + 1, numbered.end(), [&](const NumberedName& name) {
      return name.stem != first->stem || name.digits.empty() || first->digits.empty();
    });
    folded +=
        fmt::format("{}{}{}", folded.empty() ? "" : ",", first->stem, fold_numbers({first, end}));
    first = end;
  }
  return folded;
}

}  // namespace weft
