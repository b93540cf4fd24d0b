// Nodes, ports and links, shown the same way by every command.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fabric/fabric.hpp"
#include "tools/cli/console.hpp"

namespace weft {

// As people sort: "node2" before "node10".
bool sorts_before(std::string_view a, std::string_view b);
std::vector<NodeId> sorted_by_name(const Fabric& fabric, IdRange<NodeId> nodes);

// The slower of what the two ends say; nothing if the link is down.
LinkMode running_mode(const Fabric& fabric, PortId either_end);
// The less advanced of the two ends' states.
PortState link_state(const Fabric& fabric, PortId either_end);
// False for a port from ibnetdiscover's formats, whose state is only a guess.
bool state_is_known(const Port& port);

Styled state_cell(const Fabric& fabric, PortId port);
Styled mode_cell(const Fabric& fabric, PortId port);
Styled far_end_cell(const Fabric& fabric, PortId port);

// {"name", "kind", "guid", "port", "lid"}, where the GUID is the node's; null for no_port.
Json port_json(const Fabric& fabric, PortId port);
// "state", "link" and "rate_gbps".
void add_link_fields(const Fabric& fabric, PortId port, Json& object);

// Cables join ports into subnets through switches, but never through a host.
std::size_t count_subnets(const Fabric& fabric);
// "16 hosts, 6 switches, 24 cables".
std::string summary_of(const Fabric& fabric);
// What follows from there being several subnets; empty if there is one.
std::string subnets_remark(const Fabric& fabric);
void print_summary(const Fabric& fabric, Console& console);

}  // namespace weft
