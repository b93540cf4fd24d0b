// weft switches --health.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/source.hpp"

namespace weft {

// Of the switches that are named, or of all.
void print_switch_health(const FabricSource& source, const std::vector<std::string>& names,
                         Console& console);

}  // namespace weft
