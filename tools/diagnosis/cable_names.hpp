// Gives the findings about cables their part and serial numbers.
#pragma once

#include <span>
#include <vector>

#include "tools/cli/source.hpp"

namespace weft::diagnosis {

// Reads only the cables concerned, and only of live subnets.
std::vector<Finding> with_cables_named(std::vector<Finding> findings,
                                       std::span<const SeenSubnet> subnets, Console& console);

}  // namespace weft::diagnosis
