#include "routing/graph.hpp"

#include <algorithm>

#include <boost/pending/disjoint_sets.hpp>

#include "fabric/outline.hpp"

namespace weft::routing {

std::vector<PortId> usable_cables(const Fabric& fabric, std::span<const PortId> avoided) {
  ByPort<Mark> shunned(fabric.ports().size());
  for (const PortId end : avoided) {
    if (fabric[end].is_cabled()) shunned[std::min(end, fabric[end].peer)] = Mark::yes;
  }
  std::vector<PortId> cables;
  boost::disjoint_sets_with_storage<> components{fabric.switches().size()};
  const auto component = [&](PortId port) { return components.find_set(raw(fabric[port].node)); };
  const auto joins_components = [&](PortId end) {
    const bool were_apart = component(end) != component(fabric[end].peer);
    if (were_apart) components.link(component(end), component(fabric[end].peer));
    return were_apart;
  };
  for (const NodeId at : fabric.switches()) {
    for (const PortId end : fabric.external_ports(at)) {
      const PortId peer = fabric[end].peer;
      if (peer == no_port || peer < end) continue;
      const NodeId to = fabric[peer].node;
      if (to == at || !fabric.is_switch(to)) continue;
      if (shunned[end] == Mark::yes) continue;
      cables.push_back(end);
      joins_components(end);
    }
  }
  // Where some are needed, those that come first are taken.
  for (const PortId end : avoided) {
    const bool joins_switches = fabric[end].is_cabled() && fabric.node_of(end).is_switch() &&
                                fabric.is_switch(fabric.far_node(end));
    if (joins_switches && joins_components(end)) cables.push_back(std::min(end, fabric[end].peer));
  }
  return cables;
}

Graph::Graph(const Fabric& fabric, const Addresses& addresses, std::span<const PortId> avoided)
    : switches_(fabric.switches().size()) {
  std::size_t port_count = 0;
  for (const NodeId at : switches()) {
    switches_[at] = {.first_port = fabric[at].first_port,
                     .capacity = fabric[at].switch_info.linear_capacity,
                     .port_count = fabric[at].info.port_count};
    port_count += fabric[at].info.port_count + 1U;
    add_destinations(fabric, addresses, at);
  }
  ports_ = ByPort<Link>(port_count);
  add_cables(fabric, avoided);
  for (const NodeId at : switches()) {
    switches_[at].first_link = static_cast<std::uint32_t>(live_.size());
    for (const PortId id : fabric.external_ports(at)) {
      if (!ports_[id].is_live()) continue;
      live_.push_back(ports_[id]);
      ++switches_[at].link_count;
    }
  }
}

void Graph::add_cables(const Fabric& fabric, std::span<const PortId> avoided) {
  const std::vector<PortId> cables = usable_cables(fabric, avoided);
  live_.reserve(2 * cables.size());
  Rate fastest{};
  for (const PortId end : cables) fastest = std::max(fastest, cable_rate(fabric, end));
  for (const PortId end : cables) {
    const Rate rate = cable_rate(fabric, end);
    const float slowness =
        rate == Rate{} ? 1 : static_cast<float>(raw(fastest)) / static_cast<float>(raw(rate));
    for (const PortId id : {end, fabric[end].peer}) {
      const Port& port = fabric[id];
      ports_[id] = {fabric[port.peer].node, id, port.peer, port.number, slowness};
    }
  }
}

void Graph::add_destinations(const Fabric& fabric, const Addresses& addresses, NodeId at) {
  const auto add = [&](PortId port, PortNumber exit, bool is_host) {
    const LidRange lids = addresses[port];
    for (unsigned offset = 0; offset < lids.size(); ++offset) {
      destinations_.push_back({lids.base + offset, port, at, exit,
                               static_cast<std::uint8_t>(offset), lids.lmc, is_host});
    }
  };
  add(fabric[at].first_port, management_port, false);
  for (const PortId id : fabric.external_ports(at)) {
    const Port& port = fabric[id];
    if (!port.is_cabled() || fabric.is_switch(fabric[port.peer].node)) continue;
    const bool is_host = !is_part_of_switch(fabric.node_of(port.peer));
    add(port.peer, port.number, is_host);
    switches_[at].host_count += is_host ? 1 : 0;
  }
  total_hosts_ += host_count(at);
  if (host_count(at) > 0) with_hosts_.push_back(at);
}

std::span<const Destination> Graph::destinations(NodeId last_switch) const {
  return std::ranges::equal_range(destinations_, last_switch, {}, &Destination::last_switch);
}

bool Graph::all_can_hold(Lid lid) const {
  return std::ranges::all_of(switches_, [&](const Switch& own) { return raw(lid) < own.capacity; });
}

Rate cable_rate(const Fabric& fabric, PortId either_end) {
  const Port& near = fabric[either_end];
  const auto [low, high] = std::minmax({near.info.mode.rate(), fabric[near.peer].info.mode.rate()});
  return low == Rate{} ? high : low;
}

BySwitch<std::uint32_t> distances_from(const Graph& graph, std::span<const NodeId> starts) {
  BySwitch<std::uint32_t> distances(graph.size(), unreached);
  std::vector<NodeId> queue{starts.begin(), starts.end()};
  for (const NodeId start : starts) distances[start] = 0;
  for (std::size_t head = 0; head < queue.size(); ++head) {
    for (const Link& link : graph.links(queue[head])) {
      if (distances[link.to] != unreached) continue;
      distances[link.to] = distances[queue[head]] + 1;
      queue.push_back(link.to);
    }
  }
  return distances;
}

}  // namespace weft::routing
