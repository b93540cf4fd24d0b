// The fabric as nested text: for a terminal, and for Slurm.
#pragma once

#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "tools/cli/console.hpp"

namespace weft {

// From the top tier down. Each switch is opened once, and named wherever else it is cabled.
std::vector<std::vector<Styled>> tree_lines(const Fabric& fabric);

// topology.conf for Slurm's topology/tree plugin. Hosts with no usable host name are left out,
// which is added to `problems`. Throws Error if that leaves none.
std::string to_slurm(const Fabric& fabric, std::vector<Problem>& problems);

// "node[01-03,07],login": names in order, as Slurm folds them.
std::string fold_names(const std::vector<std::string>& names);

}  // namespace weft
