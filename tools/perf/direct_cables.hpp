// The cables of a switchless cluster. Only their two ends reach each other, and nothing that a host
// knows of its own ports says which those are: all cables may have the same prefix and LIDs.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "tools/perf/path.hpp"

namespace weft::perf {

struct DirectCable {
  std::string name;
  std::array<Guid, 2> ports{};
};

// Empty if the fabric has a switch.
std::vector<DirectCable> direct_cables(const Fabric& fabric);

bool has_end_of(const HostPorts& host, std::span<const DirectCable> cables);

struct CabledRail {
  Rail rail;
  std::string cable;
};

// The cables between two hosts that are Active at both ends. Adds the others to `down`.
std::vector<CabledRail> rails_between(const HostPorts& client, const HostPorts& server,
                                      std::span<const DirectCable> cables,
                                      std::vector<Problem>& down);

// For hosts of a switchless cluster that are no neighbours.
Problem no_cable_between(std::string hosts);

}  // namespace weft::perf
