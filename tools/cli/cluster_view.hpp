// Formats a switchless cluster's hosts and cables, so that every command shows them in one way.
#pragma once

#include <string>
#include <vector>

#include "cluster/cluster.hpp"
#include "tools/cli/console.hpp"

namespace weft {

// Ports are those of Cluster::cabling. As state_cell(), but "Lost" or "Unseen" for such a cable.
Styled state_cell(const cluster::Cluster& cluster, PortId port);
// The host of the cable's master SM.
Styled master_cell(const cluster::Cluster& cluster, PortId port);
Styled state_cell(const cluster::Member& host);

// "cable", "master", "standby", "health" and "lost", for the cable at this port.
void add_cable_fields(const cluster::Cluster& cluster, PortId port, Json& object);

// "4 hosts (1 lost), 4 cables (2 lost)".
std::string summary_of(const cluster::Cluster& cluster);
// The summary and the remarks.
void print_summary(const cluster::Cluster& cluster, Console& console);
// A sentence for each host that does not report, and for the ports that lead to switches.
std::vector<std::string> remarks_on(const cluster::Cluster& cluster);

}  // namespace weft
