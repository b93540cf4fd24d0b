// What is known about particular vendors and device ids, where no attribute tells it.
#pragma once

#include "fabric/fabric.hpp"

namespace weft {

inline constexpr std::uint32_t mellanox_vendor = 0x0002C9;

// False for ibsim's ports, which claim every width, and speeds that they never run at.
bool claims_are_believable(const PortInfo& port);

// FDR10 is shown and enabled only by Mellanox's MlnxExtPortInfo. The SM, which may write it, asks
// only the models that OpenSM asks. The tools, which only read it, ask any newer model as well.
bool may_have_fdr10(const NodeInfo& node, const PortInfo& port);
bool may_show_fdr10(const NodeInfo& node);

// SwitchX, ConnectX-3 and all that came after: none was sold with SDR or DDR as its top speed.
bool does_qdr_or_more(const NodeInfo& node);

// Whether this model of adapter is also sold as a card that runs no faster than this. Such a card
// has the same device id, and claims the width and the speed that it never has together.
bool may_be_top_mode(const NodeInfo& node, LinkMode mode);

// Whether it is worth asking this switch for its vendor's capabilities.
bool may_route_adaptively(const Fabric& fabric, NodeId node);

// Whether this model can have the vendor's registers: SwitchX, ConnectX-3 and all that came after.
bool may_have_registers(const Fabric& fabric, NodeId node);

// The switch inside IBM's eHCA shows a PartitionEnforcementCap, but has no such tables.
bool overstates_enforcement(const NodeInfo& node);

// An adapter whose ports are the planes of one aggregated port, and share its port GUID.
bool has_planes(const NodeInfo& node);

}  // namespace weft
