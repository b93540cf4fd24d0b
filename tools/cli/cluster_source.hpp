// Gets a command the whole of a switchless cluster, from the local weftd.
#pragma once

#include <optional>
#include <string>

#include "cluster/cluster.hpp"
#include "ib/name_map.hpp"

namespace weft {

// An empty `socket` is the usual one. Throws Error: no-cluster, or what control::ask() throws.
cluster::Cluster read_cluster(const std::string& socket, const NameMap& names = {});
// Nothing if this host is in no cluster, or has no weftd that can say.
std::optional<cluster::Cluster> cluster_if_any(const std::string& socket);

}  // namespace weft
