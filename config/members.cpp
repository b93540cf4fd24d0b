#include "config/members.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/partitions.hpp"
#include "ib/hostlist.hpp"

namespace weft::config {
namespace {

constexpr std::string_view pattern_mark = "name:";
constexpr auto member_words =
    std::to_array<std::pair<std::string_view, Member::Kind>>({{"all", Member::Kind::all},
                                                              {"hosts", Member::Kind::hosts},
                                                              {"switches", Member::Kind::switches},
                                                              {"routers", Member::Kind::routers},
                                                              {"self", Member::Kind::self}});

// Whether a port's number or socket follows the last colon.
bool ends_in_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0 || colon + 1 == text.size()) return false;
  return text.find_first_not_of("0123456789/[]-, ", colon + 1) == std::string_view::npos;
}

}  // namespace

std::optional<Member> parse_member(const Setting& item) {
  using Kind = Member::Kind;
  const std::string word = lower_case(item.value);
  for (const auto& [name, kind] : member_words) {
    if (word == name) return Member{.kind = kind};
  }
  if (printable(item.value) != item.value) throw item.refusal("Remove the control characters.");
  if (word.starts_with(pattern_mark)) {
    const std::string pattern{trimmed(std::string_view{item.value}.substr(pattern_mark.size()))};
    if (pattern.empty() || pattern.size() > longest_name) {
      throw item.refusal(fmt::format("Give a pattern of 1 to {} bytes.", longest_name));
    }
    return Member{.kind = Kind::name_pattern, .pattern = pattern};
  }
  const bool is_port = ends_in_port(word);
  if (is_port || is_hostlist(word)) {
    if (word.find_first_of("*?") != std::string::npos) {
      throw item.refusal("Only a pattern after \"name:\" can have * or ?.");
    }
    if (!hostlist_size(item.value)) throw item.refusal(hostlist_advice());
    return Member{.kind = is_port ? Kind::switch_port : Kind::hostlist, .pattern = item.value};
  }
  // A host may be called "db01", which is hex too.
  constexpr std::size_t guid_digits = 16;
  if (word.starts_with("0x") || (parse_guid(word) && word.size() >= guid_digits)) {
    return Member{.kind = Kind::guid, .guid = item.as_guid()};
  }
  return std::nullopt;
}

std::string member_text(const Member& member) {
  for (const auto& [name, kind] : member_words) {
    if (member.kind == kind) return std::string{name};
  }
  if (member.kind == Member::Kind::guid) return weft::to_string(member.guid);
  return fmt::format("{}{}", member.kind == Member::Kind::name_pattern ? pattern_mark : "",
                     member.pattern);
}

int specificity(const Member& member) {
  switch (member.kind) {
    case Member::Kind::all: return 0;
    case Member::Kind::hosts:
    case Member::Kind::switches:
    case Member::Kind::routers: return 1;
    case Member::Kind::name_pattern: return 2;
    case Member::Kind::hostlist: return 3;
    case Member::Kind::switch_port: return 4;
    case Member::Kind::guid:
    case Member::Kind::self: break;
  }
  return 5;
}

bool selects_alike(const Member& a, const Member& b) {
  return a.kind == b.kind &&
         (a.kind == Member::Kind::guid ? a.guid == b.guid : a.pattern == b.pattern);
}

}  // namespace weft::config
