#include "fabric/models.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace weft {
namespace {

constexpr std::uint32_t bull_vendor = 0x00119F;
constexpr std::uint16_t switch_x = 0xC738;

struct DeviceIds {
  std::uint16_t first, last;
};

bool is_listed(std::span<const DeviceIds> list, const NodeInfo& node) {
  return std::ranges::any_of(list, [&](DeviceIds ids) {
    return ids.first <= node.device_id && node.device_id <= ids.last;
  });
}

// Together these are the devices that OpenSM asks for MlnxExtPortInfo. Some of the early ones
// (SwitchX, ConnectX-3, Connect-IB) were sold with FDR10 as their top speed.
constexpr auto early_fdr10_devices = std::to_array<DeviceIds>({{0x1003, 0x1012}, {0xC738, 0xC73B}});
constexpr auto later_fdr10_devices = std::to_array<DeviceIds>({{0x1013, 0x101B},
                                                               {0xA2D2, 0xA2D2},
                                                               {0xC839, 0xC839},
                                                               {0xCB20, 0xCB20},
                                                               {0xCF08, 0xCF09},
                                                               {0xD2F0, 0xD2F0}});
constexpr auto bull_fdr10_devices = std::to_array<DeviceIds>({{0x1B02, 0x1B02},
                                                              {0x1B33, 0x1B33},
                                                              {0x1B40, 0x1B41},
                                                              {0x1B50, 0x1B50},
                                                              {0x1B60, 0x1B61},
                                                              {0x1B73, 0x1B73},
                                                              {0x1B83, 0x1B83},
                                                              {0x1B93, 0x1B94},
                                                              {0x1BA0, 0x1BA0},
                                                              {0x1BB4, 0x1BB5},
                                                              {0x1BC4, 0x1BC6},
                                                              {0x1BD0, 0x1BD5},
                                                              {0x1BF0, 0x1BF0}});

}  // namespace

// No real port has both 2x and 12x.
bool claims_are_believable(const PortInfo& port) {
  return port.supported.lanes != 0 &&
         !(port.supported.has_width(2) && port.supported.has_width(12));
}

bool may_have_fdr10(const NodeInfo& node, const PortInfo& port) {
  if (node.vendor_id == bull_vendor && is_listed(bull_fdr10_devices, node)) return true;
  return is_listed(early_fdr10_devices, node) ||
         (is_listed(later_fdr10_devices, node) && port.supported.best().speed >= Speed::fdr);
}

// SwitchX, ConnectX-3 and all that came after, under Mellanox's or Bull's name.
bool may_show_fdr10(const NodeInfo& node) {
  constexpr std::array<DeviceIds, 3> devices{
      {{0x1003, 0x1FFF}, {0xA200, 0xA2FF}, {switch_x, 0xFFFF}}};
  return node.vendor_id == bull_vendor ||
         (node.vendor_id == mellanox_vendor && is_listed(devices, node));
}

bool does_qdr_or_more(const NodeInfo& node) { return may_show_fdr10(node); }

bool may_be_top_mode(const NodeInfo& node, LinkMode mode) {
  // ConnectX-6 and BlueField-2 as HDR100, and ConnectX-7 and BlueField-3 as NDR200.
  constexpr std::array<DeviceIds, 2> hdr{{{0x101B, 0x101C}, {0xA2D6, 0xA2D6}}};
  constexpr std::array<DeviceIds, 2> ndr{{{0x1021, 0x1021}, {0xA2DC, 0xA2DC}}};
  if (node.kind != NodeKind::host) return false;
  if (is_listed(hdr, node))
    return mode == LinkMode{4, Speed::edr} || mode == LinkMode{2, Speed::hdr};
  return is_listed(ndr, node) &&
         (mode == LinkMode{4, Speed::hdr} || mode == LinkMode{2, Speed::ndr});
}

// SwitchX and later. ibsim would let the question time out.
bool may_route_adaptively(const Fabric& fabric, NodeId node) {
  const NodeInfo& info = fabric[node].info;
  const bool is_recent = info.vendor_id == bull_vendor ||
                         (info.vendor_id == mellanox_vendor && info.device_id >= switch_x);
  if (!fabric.is_switch(node) || !is_recent) return false;
  for (const PortId port : fabric.external_ports(node)) {
    if (fabric[port].is_cabled()) return claims_are_believable(fabric[port].info);
  }
  return false;
}

// ibsim's nodes pose as such models, but would let every question time out.
bool may_have_registers(const Fabric& fabric, NodeId node) {
  if (!may_show_fdr10(fabric[node].info)) return false;
  for (const PortId port : fabric.external_ports(node)) {
    if (claims_are_believable(fabric[port].info)) return true;
  }
  return false;
}

bool overstates_enforcement(const NodeInfo& node) {
  constexpr std::uint32_t ibm_vendor = 0x005076;
  return node.vendor_id == ibm_vendor;
}

// ConnectX-8 and later. Without planes, each port of such a card is a node of its own.
bool has_planes(const NodeInfo& node) {
  constexpr std::array<DeviceIds, 1> since_connectx8{{{0x1023, 0x10FF}}};
  return node.kind == NodeKind::host && node.vendor_id == mellanox_vendor && node.port_count > 1 &&
         is_listed(since_connectx8, node);
}

}  // namespace weft
