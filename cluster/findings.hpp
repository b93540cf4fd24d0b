// Says what a cluster has lost, and where its picture has gaps.
#pragma once

#include <string>
#include <vector>

#include "cluster/cluster.hpp"

namespace weft::cluster {

// host-lost and cable-lost. One cause is one finding: the cables of a lost host are not listed.
std::vector<Finding> losses(const Cluster& cluster, WallTime now);
// weftd-stopped, cluster-gap, host-unseen, cables that are not ready, and shared prefixes.
std::vector<Finding> gaps(const Cluster& cluster);

// "12 s", "5 min", "9 h" or "3 days".
std::string age_in_words(Duration age);

}  // namespace weft::cluster
