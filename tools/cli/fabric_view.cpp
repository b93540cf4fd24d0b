#include "tools/cli/fabric_view.hpp"

#include <algorithm>
#include <array>

#include "fabric/names.hpp"
#include "ib/text.hpp"

namespace weft {
namespace {

// Lower case, with every run of digits padded to one length.
std::string sorting_key(std::string_view name) {
  constexpr std::size_t digits = 20;
  std::string key;
  const std::size_t guid = name.find(" 0x");  // the digits of a GUID are not a count
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::min(name.find_first_not_of("0123456789", at), name.size());
    if (end > at && at < guid) key.append(digits - std::min(digits, end - at), '0');
    key += name.substr(at, std::max<std::size_t>(end - at, 1));
    at = std::max(end, at + 1);
  }
  return lower_case(key);
}

}  // namespace

bool sorts_before(std::string_view a, std::string_view b) {
  return std::pair{sorting_key(a), a} < std::pair{sorting_key(b), b};
}

std::vector<NodeId> sorted_by_name(const Fabric& fabric, IdRange<NodeId> nodes) {
  std::vector<std::pair<std::string, NodeId>> keyed;
  for (const NodeId id : nodes) keyed.emplace_back(sorting_key(name_of(fabric, id)), id);
  std::ranges::sort(keyed);
  std::vector<NodeId> sorted;
  for (const auto& [key, id] : keyed) sorted.push_back(id);
  return sorted;
}

LinkMode running_mode(const Fabric& fabric, PortId either_end) {
  const Port& port = fabric[either_end];
  if (!port.is_cabled()) return port.info.link_is_up() ? port.info.mode : LinkMode{};
  const LinkMode far = fabric[port.peer].info.mode;
  const bool far_is_slower = far.rate() != Rate{} && far.rate() < port.info.mode.rate();
  return far_is_slower || port.info.mode.rate() == Rate{} ? far : port.info.mode;
}

PortState link_state(const Fabric& fabric, PortId either_end) {
  const Port& port = fabric[either_end];
  return port.is_cabled() ? std::min(port.info.state, fabric[port.peer].info.state)
                          : port.info.state;
}

bool state_is_known(const Port& port) {
  return port.info.state != PortState::unknown && port.info.supported != LinkModes{};
}

Styled state_cell(const Fabric& fabric, PortId port) {
  const PortState state = link_state(fabric, port);
  if (!state_is_known(fabric[port])) return {fabric[port].is_cabled() ? "Up" : "-"};
  if (state == PortState::down) return {to_string(fabric[port].info.physical_state), Style::faint};
  return {to_string(state), state == PortState::active ? Style::good : Style::warning};
}

Styled mode_cell(const Fabric& fabric, PortId port) {
  const LinkMode mode = running_mode(fabric, port);
  return mode == LinkMode{} ? "-" : to_string(mode);
}

Styled far_end_cell(const Fabric& fabric, PortId port) {
  constexpr std::array gaps{"-", "(no answer)", "(an answer that makes no sense)",
                            "(a duplicate GUID)", "(too many hops away)"};
  if (fabric[port].is_cabled()) return name_of(fabric, fabric[port].peer);
  return {gaps[raw(fabric[port].gap)], fabric[port].gap == Gap::none ? Style::faint : Style::bad};
}

Json port_json(const Fabric& fabric, PortId port) {
  if (port == no_port) return {};
  const Node& node = fabric.node_of(port);
  return {{"name", name_of(node)},
          {"kind", node.info.kind},
          {"guid", node.guid()},
          {"port", fabric[port].number},
          {"lid", fabric[fabric.end_port_of(port)].info.settings.lids.base}};
}

void add_link_fields(const Fabric& fabric, PortId port, Json& object) {
  const LinkMode mode = running_mode(fabric, port);
  object.set("state", state_is_known(fabric[port]) ? Json(link_state(fabric, port)) : Json{})
      .set("link", mode == LinkMode{} ? Json{} : Json(mode))
      .set("rate_gbps", mode.rate() == Rate{} ? Json{} : Json(raw(mode.rate()) / 1000.0));
}

std::size_t count_subnets(const Fabric& fabric) {
  std::size_t subnets = std::ranges::count_if(
      fabric.cables(), [&](PortId lower_end) { return !fabric.node_of(lower_end).is_switch(); });
  std::vector<bool> seen(fabric.switches().size());
  for (const NodeId start : fabric.switches()) {
    subnets += seen[raw(start)] ? 0 : 1;
    for (std::vector<NodeId> waiting{start}; !waiting.empty();) {
      const NodeId node = waiting.back();
      waiting.pop_back();
      if (!fabric.is_switch(node) || seen[raw(node)]) continue;
      seen[raw(node)] = true;
      for (const PortId id : fabric.external_ports(node)) {
        if (fabric[id].is_cabled()) waiting.push_back(fabric[fabric[id].peer].node);
      }
    }
  }
  return subnets;
}

std::string summary_of(const Fabric& fabric) {
  std::size_t routers = 0;
  for (const NodeId id : fabric.adapters())
    routers += fabric[id].info.kind == NodeKind::router ? 1 : 0;
  return fmt::format("{}, {}{}, {}", counted(fabric.adapters().size() - routers, "host adapter"),
                     routers > 0 ? counted(routers, "router") + ", " : "",
                     counted(fabric.switches().size(), "switch"),
                     counted(fabric.cables().size(), "cable"));
}

std::string subnets_remark(const Fabric& fabric) {
  const std::size_t subnets = count_subnets(fabric);
  if (subnets < 2) return {};
  return fmt::format(
      "These are {} subnets, each with its own LIDs. Hosts do not forward, so only {} "
      "have an RDMA path.",
      subnets, fabric.switches().empty() ? "neighbours" : "ports of one subnet");
}

void print_summary(const Fabric& fabric, Console& console) {
  console.line({summary_of(fabric), Style::faint});
  if (const std::string remark = subnets_remark(fabric); !remark.empty()) console.line(remark);
}

}  // namespace weft
