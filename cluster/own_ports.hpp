// Keeps a host's records of its own ports: what its SMs see now, and what each port has lost.
#pragma once

#include <span>
#include <vector>

#include "cluster/survey.hpp"

namespace weft::cluster {

// The port from which an SM has swept `fabric`, with nothing remembered. The fabric has an origin.
PortRecord port_as_seen(const Fabric& fabric, std::span<const KnownSm> managers);

// Adds to the ports, as they are seen now, what was known of them before.
void carry_over(std::span<const PortRecord> before, std::vector<PortRecord>& ports, WallTime now);

// Makes the port forget a cable that is gone for good, or that has been plugged in elsewhere. The
// survey is of records that include this very port.
PortRecord without_stale_memory(const PortRecord& port, const Survey& survey);

// Whether the port has, or has had, a cable straight to another host.
bool is_in_cluster(const PortRecord& port);

}  // namespace weft::cluster
