// weft status --cluster: every host and cable of a switchless cluster, under one verdict.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"

namespace weft {

Exit show_cluster_status(const std::string& socket, Console& console);

// The lost cables and hosts of the cluster that this host is in, but for those that are silenced.
std::vector<Problem> losses_of_cluster(const std::string& socket);

}  // namespace weft
