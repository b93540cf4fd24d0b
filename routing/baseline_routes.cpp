#include "routing/baseline_routes.hpp"

#include <algorithm>
#include <cstring>

#include "routing/id_remap.hpp"
#include "routing/lft_balancer.hpp"
#include "routing/up_down_ranking.hpp"

namespace weft::routing {
namespace {

Wiring lacking_in(const Wiring& wiring, const Wiring& other) {
  Wiring lacking;
  std::ranges::set_difference(wiring, other, std::back_inserter(lacking));
  return lacking;
}

Routes spread_over(const Wiring& cables, Routes routes, const RoutesView& now,
                   std::span<const PortId> avoided) {
  Traffic traffic = *routes.traffic;
  ByPort<Mark> marked(traffic.graph.ports().size());
  for (const Cable& cable : cables) {
    for (const PortKey end : {cable.near, cable.far})
      marked[*now.fabric.find_port(end)] = Mark::yes;
  }
  LftBalancer{traffic, &routes.order, routes.tables}.even_out(marked);
  // The balancer ignores LinearFDBCap.
  routes.traffic.reset();
  return repair(now.fabric, now.addresses, std::move(routes), avoided);
}

}  // namespace

Wiring wiring_of(const Fabric& fabric, std::span<const PortId> avoided) {
  std::vector<PortId> ends = usable_cables(fabric, avoided);
  std::ranges::sort(ends);
  Wiring wiring;
  wiring.reserve(ends.size());
  for (const PortId end : ends) {
    wiring.push_back({fabric.key(end), fabric.key(fabric[end].peer), cable_rate(fabric, end)});
  }
  return wiring;
}

BaselineRoutes::BaselineRoutes(const RoutesView& routes, std::shared_ptr<const Wiring> wiring)
    : end_port_count_{routes.fabric.end_ports().size()} {
  set_baseline(routes.fabric, routes.order, std::move(wiring));
}

void BaselineRoutes::set_baseline(const Fabric& fabric, const UpDownOrder& order,
                                  std::shared_ptr<const Wiring> wiring) {
  switches_ = std::make_shared<const std::vector<Guid>>(switch_guids(fabric));
  order_ = order;
  wiring_ = std::move(wiring);
}

BaselineRoutes::Place BaselineRoutes::place_of(const Fabric& fabric,
                                               const Destination& destination) {
  return {{fabric[destination.last_switch].guid(), destination.exit}, destination.offset};
}

void BaselineRoutes::note_moves(const RoutesView& before, const RoutesView& now) {
  const auto switches = std::make_shared<const std::vector<Guid>>(switch_guids(before.fabric));
  const IdRemap back{switch_guids(now.fabric), *switches};
  std::vector<PortNumber> current(switches->size());
  const Graph graph{before.fabric, before.addresses};
  for (const Destination& destination : graph.destinations()) {
    const ConstExits old = before.tables.toward(destination.lid);
    std::ranges::fill(current, no_route);
    if (destination.lid <= now.tables.top()) back.copy(now.tables.toward(destination.lid), current);
    if (std::memcmp(old.data(), current.data(), old.size()) == 0) continue;
    auto& column = displaced_[place_of(before.fabric, destination)];
    if (!column) column = std::make_shared<Column>(Column{switches, {old.begin(), old.end()}});
  }
}

SecondChoice BaselineRoutes::as_second_choice(const Fabric& fabric) const {
  return [this, &fabric, switches = switch_guids(fabric)](const Destination& destination) {
    std::vector<PortNumber> exits;
    const auto found = displaced_.find(place_of(fabric, destination));
    if (found == displaced_.end()) return exits;
    exits.resize(switches.size(), no_route);
    IdRemap{*found->second->switches, switches}.copy(found->second->exits, exits);
    return exits;
  };
}

bool BaselineRoutes::is_outgrown(const Fabric& fabric, const Wiring& wiring) const {
  constexpr std::size_t few = 8;
  return 2 * fabric.end_ports().size() > 3 * (end_port_count_ + few) ||
         4 * wiring.size() > 5 * (wiring_->size() + few);
}

bool BaselineRoutes::covers(const Wiring& wiring) const {
  return std::ranges::includes(*wiring_, wiring);
}

Routes BaselineRoutes::restore(const RoutesView& now, const std::shared_ptr<const Wiring>& wiring,
                               std::span<const PortId> avoided) {
  const Graph graph{now.fabric, now.addresses, avoided};
  const std::vector<Guid> switches = switch_guids(now.fabric);
  const auto sequence = IdRemap{*switches_, switches}.translate(order_.sequence());
  Routes routes{now.tables, fitted_order(graph, sequence)};
  for (const Destination& destination : graph.destinations()) {
    const auto found = displaced_.find(place_of(now.fabric, destination));
    if (found == displaced_.end()) continue;
    const Column& column = *found->second;
    IdRemap{*column.switches, switches}.copy(column.exits, routes.tables.toward(destination.lid));
  }
  // A route whose baseline path is still broken keeps its detour.
  routes = repair(now.fabric, now.addresses, std::move(routes), avoided,
                  [&](const Destination& destination) {
                    const ConstExits exits = now.tables.toward(destination.lid);
                    return std::vector<PortNumber>{exits.begin(), exits.end()};
                  });
  if (const Wiring added = lacking_in(*wiring, *wiring_); !added.empty()) {
    routes = spread_over(added, std::move(routes), now, avoided);
  }

  if (lacking_in(*wiring_, *wiring).empty()) {
    set_baseline(now.fabric, routes.order, wiring);
    for (const Destination& present : graph.destinations()) {
      displaced_.erase(place_of(now.fabric, present));
    }
  } else {
    note_moves(now, {now.fabric, now.addresses, routes.tables, routes.order});
  }
  return routes;
}

}  // namespace weft::routing
