// The members of a partition as people write them, in a [[partition]] or in a command.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/values.hpp"

namespace weft::config {

// Nothing if it is a plain name. Throws Error if it is malformed.
std::optional<Member> parse_member(const Setting& item);
// As parse_member() takes it.
std::string member_text(const Member& member);

// Of two members that select one port, the one for which this is higher decides.
int specificity(const Member& member);
// Whether the two are written alike, whatever their memberships.
bool selects_alike(const Member& a, const Member& b);

}  // namespace weft::config
