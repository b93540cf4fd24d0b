#include "sm/plan/drains.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"

namespace weft::plan {
namespace {

bool is_whole_switch(const Fabric& fabric, PortId place) {
  return fabric[place].number == management_port;
}

bool is_cabled_host(const Fabric& fabric, PortId port) {
  return port != no_port && fabric[port].is_cabled() && !fabric.node_of(port).is_switch() &&
         !is_part_of_switch(fabric.node_of(port));
}

// Both ends of each cable of the place.
std::vector<PortId> cable_ends_of(const Fabric& fabric, PortId place) {
  std::vector<PortId> ends;
  for (const PortId end : is_whole_switch(fabric, place) ? fabric.cabled_ports(fabric[place].node)
                                                         : std::vector{place}) {
    if (fabric[end].is_cabled()) ends.insert(ends.end(), {end, fabric[end].peer});
  }
  return ends;
}

// One end port on each switch that has hosts. All hosts of a switch take the same routes.
std::vector<PortId> route_sources(const Fabric& fabric, NodeId except) {
  std::vector<PortId> sources;
  for (const NodeId at : fabric.switches()) {
    if (at != except && !own_hosts(fabric, fabric[at].first_port).empty()) {
      sources.push_back(fabric[at].first_port);
    }
  }
  return sources;
}

CrossingRoutes routes_through(const Fabric& fabric, const Addresses& addresses, const Lfts& tables,
                              PortId place, bool with_own_hosts) {
  const std::vector<PortId> entrances = entrances_of(fabric, place);
  const std::vector<PortId> own = with_own_hosts ? std::vector<PortId>{} : own_hosts(fabric, place);
  const std::vector<PortId> sources =
      route_sources(fabric, is_whole_switch(fabric, place) ? fabric[place].node : NodeId{~0U});
  CrossingRoutes found;
  const auto follow = [&](PortId source, PortId host, Lid lid) {
    std::size_t hops = 0;
    walk_route(fabric, tables, source, host, lid, [&](PortId exit) {
      if (!std::ranges::binary_search(entrances, exit)) return ++hops <= fabric.switches().size();
      ++found.count;
      found.entrances.insert(exit);
      return false;
    });
  };
  for (const PortId host : fabric.end_ports()) {
    if (!is_cabled_host(fabric, host) || std::ranges::binary_search(own, host)) continue;
    const std::size_t before = found.count;
    const LidRange lids = addresses[host];
    for (unsigned offset = 0; lids.base != no_lid && offset < lids.size(); ++offset) {
      const Lid lid = lids.base + offset;
      const auto takes = [&](PortId in) {
        return tables.exit(fabric[in].node, lid) == fabric[in].number;
      };
      if (std::ranges::none_of(entrances, takes)) continue;
      for (const PortId source : sources) follow(source, host, lid);
    }
    if (found.count > before) found.destinations.push_back(host);
  }
  return found;
}

// How much the plan uses these places: the cables into them, and the routes on those.
std::pair<std::size_t, std::size_t> use_of(const LftPlan& plan, const std::set<PortKey>& places) {
  std::pair<std::size_t, std::size_t> use;
  for (const PortKey key : places) {
    const auto place = plan.fabric->find_port(key);
    if (!place) continue;
    const auto routes = routes_through(*plan.fabric, *plan.addresses, plan.tables, *place, true);
    use.first += routes.entrances.size();
    use.second += routes.count;
  }
  return use;
}

// Whether the switches hold just what the drains in force would make of these routes.
bool drains_into_cached(const LftPlan& routes, LftInputs inputs) {
  if (inputs.previous == nullptr || !same_wiring(*inputs.previous->fabric, *inputs.fabric))
    return false;
  inputs.avoided = inputs.previous->avoided;
  inputs.previous = &routes;
  inputs.rebalance = false;
  return plan_lfts(inputs).changed_entries == 0;
}

}  // namespace

std::string drained_name(const Fabric& fabric, PortId place) { return cable_name(fabric, place); }

std::string drained_argument(const Fabric& fabric, PortId place) {
  const Node& node = fabric.node_of(place);
  std::string name = name_of(node);
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  };
  if (!std::ranges::all_of(name, is_plain) || name.starts_with('-')) name = to_string(node.guid());
  return is_whole_switch(fabric, place) ? name : fmt::format("{}:{}", name, fabric[place].number);
}

std::vector<PortId> own_hosts(const Fabric& fabric, PortId place) {
  std::vector<PortId> hosts = cable_ends_of(fabric, place);
  std::erase_if(hosts, [&](PortId end) { return !is_cabled_host(fabric, end); });
  std::ranges::sort(hosts);
  return hosts;
}

std::vector<PortId> hosts_cut_off(const Fabric& fabric, const std::set<PortKey>& places) {
  std::set<PortId> dead;
  for (const PortKey key : places) {
    if (const auto place = fabric.find_port(key)) {
      for (const PortId end : cable_ends_of(fabric, *place)) dead.insert(end);
    }
  }
  std::vector<std::vector<PortId>> islands;
  std::vector<bool> seen(fabric.switches().size());
  for (const NodeId start : fabric.switches()) {
    if (seen[raw(start)]) continue;
    seen[raw(start)] = true;
    std::vector<PortId>& hosts = islands.emplace_back();
    std::vector<NodeId> queue{start};
    for (std::size_t head = 0; head < queue.size(); ++head) {
      for (const PortId port : fabric.cabled_ports(queue[head])) {
        if (dead.contains(port)) continue;
        const NodeId next = fabric.far_node(port);
        if (is_cabled_host(fabric, fabric[port].peer)) hosts.push_back(fabric[port].peer);
        if (!fabric.is_switch(next) || seen[raw(next)]) continue;
        seen[raw(next)] = true;
        queue.push_back(next);
      }
    }
  }
  // Of two parts of one size, the one with the SM stays in service.
  const auto main = std::ranges::max_element(islands, {}, [&](const std::vector<PortId>& hosts) {
    return std::pair{hosts.size(), std::ranges::count(hosts, fabric.origin())};
  });
  if (main != islands.end()) islands.erase(main);
  std::vector<PortId> cut_off;
  for (const auto& hosts : islands) cut_off.insert(cut_off.end(), hosts.begin(), hosts.end());
  std::ranges::sort(cut_off);
  return cut_off;
}

// A switch that is drained with its hosts needs one of its cables, but none that another drain has.
void put_drained_last(const Fabric& fabric, const std::set<PortKey>& drained,
                      std::vector<PortId>& avoided) {
  std::map<PortId, int> turns;
  for (const PortKey key : drained) {
    const auto place = fabric.find_port(key);
    if (!place) continue;
    const int turn = own_hosts(fabric, *place).empty() ? 2 : 1;
    for (const PortId end : cable_ends_of(fabric, *place)) turns[end] = std::max(turns[end], turn);
  }
  if (turns.empty()) return;
  std::ranges::stable_sort(avoided, {}, [&](PortId end) {
    const auto found = turns.find(end);
    return found == turns.end() ? 0 : found->second;
  });
}

std::vector<PortId> entrances_of(const Fabric& fabric, PortId place) {
  std::vector<PortId> ports = cable_ends_of(fabric, place);
  std::erase_if(ports, [&](PortId end) {
    return !fabric.node_of(end).is_switch() || !fabric.is_switch(fabric.far_node(end)) ||
           (is_whole_switch(fabric, place) && fabric[end].node == fabric[place].node);
  });
  std::ranges::sort(ports);
  return ports;
}

CrossingRoutes routes_across(const Fabric& fabric, const Addresses& addresses, const Lfts& tables,
                             PortId place) {
  return routes_through(fabric, addresses, tables, place, false);
}

bool tree_crosses(const Fabric& fabric, const routing::MulticastTree& tree, PortId place) {
  const auto ways_in = std::ranges::count_if(entrances_of(fabric, place), [&](PortId port) {
    return std::ranges::binary_search(tree, port);
  });
  // One branch may end at its own hosts.
  return ways_in > 1 || (ways_in == 1 && own_hosts(fabric, place).empty());
}

std::string traffic_in_words(const Fabric& fabric, const CrossingRoutes& routes,
                             std::size_t groups) {
  std::string words;
  if (routes.count > 0) words = "the routes to " + names_of(fabric, routes.destinations, 4);
  if (groups > 0) words += (words.empty() ? "" : ", and ") + counted(groups, "multicast group");
  return words;
}

LftPlan plan_lfts_undraining(LftInputs inputs, const std::set<PortKey>& undrained) {
  LftPlan restored = plan_lfts(inputs);
  if (undrained.empty() || inputs.rebalance) return restored;
  const bool remembers =
      inputs.previous != nullptr && inputs.previous->baseline.covers(*restored.wiring);
  if (restored.revisit) {
    LftInputs later = inputs;
    later.previous = &restored;
    later.now = *restored.revisit;
    restored = plan_lfts(later);
  }
  const auto [cables, routes] = use_of(restored, undrained);
  if (remembers && routes > 0) return restored;

  // The displaced routes were forgotten at a restart, or another kind of SM moved them. Most often
  // they were fresh ones, and then fresh routes move no more entries than it takes to use the
  // place.
  inputs.rebalance = true;
  LftPlan fresh = plan_lfts(inputs);
  if (drains_into_cached(fresh, inputs)) return fresh;
  const auto [fresh_cables, fresh_routes] = use_of(fresh, undrained);
  const bool is_better = fresh_cables > cables || 3 * fresh_routes > 4 * routes;
  const bool is_as_cheap = fresh.changed_entries <= 2 * restored.changed_entries;
  return is_better || (is_as_cheap && !remembers) ? std::move(fresh) : std::move(restored);
}

}  // namespace weft::plan
