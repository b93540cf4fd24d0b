// Writes the fabric as a hierarchy of switches: a tree for a terminal, and topology.conf for Slurm.
#pragma once

#include <string>
#include <vector>

#include "cluster/cluster.hpp"
#include "fabric/fabric.hpp"
#include "tools/cli/console.hpp"

namespace weft {

// From the top tier down. Each switch is expanded once, and only named wherever else it is cabled.
std::vector<std::vector<Styled>> tree_lines(const Fabric& fabric);
std::vector<std::vector<Styled>> tree_lines(const cluster::Cluster& cluster);

enum class SlurmPlugin { tree, block };

// Slurm's topology.conf. `adapters`, `problems` and what it throws are as for hosts_by_leaf().
std::string to_slurm(const Fabric& fabric, SlurmPlugin plugin,
                     const std::vector<std::string>& adapters, std::vector<Problem>& problems);

}  // namespace weft
