// The port part of a plan: what each PortInfo should say.
#pragma once

#include <vector>

#include "config/config.hpp"
#include "fabric/addresses.hpp"
#include "sm/plan/access.hpp"

namespace weft::plan {

struct PortPlan {
  std::vector<PortSettings> settings;  // by PortId
  std::vector<Problem> shortfalls;
};

// A link that has left Init keeps its MTU and VLs: changing them would mean taking it down.
PortPlan plan_ports(const Fabric& fabric, const config::Config& config, const Addresses& addresses,
                    std::uint64_t prefix, const AccessPlan& access);

// Whether the difference is worth a write of its own. The rest rides along with other writes, since
// some devices never read it back.
bool differs_materially(const PortSettings& a, const PortSettings& b);

}  // namespace weft::plan
