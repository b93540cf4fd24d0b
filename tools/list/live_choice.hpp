// The live subnets, and the nodes and ports that a command's arguments name in each.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/source.hpp"

namespace weft {

struct ChosenSubnet {
  SeenSubnet seen;
  std::vector<std::string> names;  // those of the arguments that mean something here
};

// All subnets if there are no names, and otherwise those that have one of them: a host's adapters
// may be in several. Throws Error for a name that is in none.
std::vector<ChosenSubnet> choose_subnets(const FabricSource& source,
                                         const std::vector<std::string>& names, Console& console);

}  // namespace weft
