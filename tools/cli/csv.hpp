#pragma once

#include <string>
#include <string_view>

namespace weft {

// Any text as one CSV cell, which a spreadsheet will not take for a formula.
std::string csv_cell(std::string_view text);

}  // namespace weft
