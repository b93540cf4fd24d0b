// A host may have several ports on one subnet, in one daemon or in several. They are one subnet.
#pragma once

#include <functional>
#include <vector>

#include "control/messages.hpp"

namespace weft::control {

using SameSubnet = std::function<bool(Guid local_port, Guid other_local_port)>;

// Leaves one report for each subnet, which is the master's if there is one. It names the other
// ports, and gets their problems.
void merge_ports_of_one_subnet(std::vector<SubnetReport>& reports, const SameSubnet& same_subnet);

// Whether the report is that port's, or has it among its other ports.
bool covers_port(const SubnetReport& report, Guid port);

}  // namespace weft::control
