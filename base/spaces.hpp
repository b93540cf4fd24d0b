// No-break and typographic spaces, which text picks up on its way through a web page or a ticket.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weft {

// The length of the no-break or typographic space that the text starts with, or 0.
std::size_t unusual_space_length(std::string_view text);
// With a plain space for each of those. Tabs stay.
std::string with_plain_spaces(std::string_view text);

}  // namespace weft
