#include "tools/route/assessment.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "verify/islands.hpp"
#include "verify/switch_routes.hpp"

namespace weft::route {
namespace {

// Route repair is tried for as many failures as this many table entries allow: a few seconds' work.
constexpr std::size_t entries_to_try = 40'000'000;
constexpr std::size_t fewest_to_try = 10;
constexpr std::size_t most_to_try = 1'000;

// The load that a failure would add to each link that stays beside it, as a guess at its cost.
double likely_cost(const Fabric& fabric, const verify::Load& load, PortId failure) {
  const auto share_at = [&](PortId exit) {
    const NodeId lost = fabric.far_node(exit);
    const bool whole = fabric[failure].number == management_port;
    double displaced = 0;
    double others = 0;
    for (const PortId port : fabric.external_ports(fabric[exit].node)) {
      if (load.pairs[raw(port)] == 0) continue;
      if (port == exit || (whole && fabric.far_node(port) == lost)) {
        displaced += static_cast<double>(load.pairs[raw(port)]);
      } else {
        ++others;
      }
    }
    return displaced / std::max(others, 1.0);
  };
  if (fabric[failure].is_cabled()) return share_at(failure) + share_at(fabric[failure].peer);
  double cost = 0;
  for (const PortId port : fabric.external_ports(fabric[failure].node)) {
    if (load.pairs[raw(port)] != 0) cost += share_at(fabric[port].peer);
  }
  return cost;
}

// Switches and cables by turns, the likeliest of each kind first.
std::vector<PortId> by_likely_cost(const Fabric& fabric, const verify::Load& load,
                                   const std::set<PortId>& left_out) {
  std::vector<PortId> switches;
  for (const NodeId at : fabric.switches()) switches.push_back(fabric[at].first_port);
  std::vector<PortId> cables = fabric.cables();
  std::erase_if(cables, [&](PortId end) { return !fabric.node_of(fabric[end].peer).is_switch(); });

  std::vector<std::pair<std::size_t, PortId>> places;
  for (const auto* kind : {&switches, &cables}) {
    std::vector<std::pair<double, PortId>> costs;
    for (const PortId failure : *kind) {
      if (!left_out.contains(failure))
        costs.emplace_back(-likely_cost(fabric, load, failure), failure);
    }
    std::ranges::sort(costs);
    for (std::size_t place = 0; place < costs.size(); ++place) {
      places.emplace_back(place, costs[place].second);
    }
  }
  std::ranges::sort(places);
  std::vector<PortId> failures;
  for (const auto& [place, failure] : places) failures.push_back(failure);
  return failures;
}

WeakPoint weak_point(const Fabric& fabric, PortId failure) {
  return {.failure = cable_name(fabric, failure), .is_switch = !fabric[failure].is_cabled()};
}

CutOff cut_off_from(const Fabric& fabric, std::span<const NodeId> adapters) {
  CutOff cut_off{.hosts = count_hosts(fabric, adapters)};
  for (const NodeId node : adapters) {
    cut_off.names.push_back(name_of(fabric, node));
    cut_off.host_adapters += is_host_adapter(fabric[node]) ? 1 : 0;
  }
  return cut_off;
}

}  // namespace

Assessment assess(const Routed& routed) {
  const Fabric& fabric = routed.fabric;
  Assessment assessment{.engine = std::array{"auto", "minhop", "file"}.at(raw(routed.origin)),
                        .switches = fabric.switches().size(),
                        .verdict = verify::verify_unicast(routed.view()),
                        .load = verify::measure_load(routed.view()),
                        .bisection = verify::measure_bisection(routed.view()),
                        .shift = verify::measure_shift(routed.view(), routing::host_order(fabric))};
  if (routed.origin == Origin::file) {
    verify::excuse_switch_routes(routed.view(), assessment.verdict);
    std::ranges::move(verify::duplicate_lids(fabric),
                      std::back_inserter(assessment.verdict.hazards));
  }
  // The load has only the ports on switches, and a pair of hosts needs no switch.
  assessment.load.hosts = 0;
  for (const PortId port : fabric.end_ports()) {
    assessment.lids += routed.addresses[port].size();
    const bool is_routed = fabric[port].is_cabled() && routed.addresses[port].base != no_lid;
    assessment.load.hosts += is_routed && is_host_adapter(fabric.node_of(port)) ? 1 : 0;
  }
  if (assessment.load.busiest_exit != no_port) {
    assessment.busiest_cable = cable_name(fabric, assessment.load.busiest_exit);
  }
  return assessment;
}

Assessment combined(std::span<const Assessment> subnets) {
  const auto append = [](auto& to, const auto& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  Assessment all = subnets.front();
  all.subnet.clear();
  std::set<std::string> listed;
  if (all.host_order) listed.insert(all.host_order->begin(), all.host_order->end());
  for (const Assessment& one : subnets.subspan(1)) {
    all.switches += one.switches;
    all.lids += one.lids;
    all.load.hosts += one.load.hosts;
    all.load.credit_loop = all.load.credit_loop || one.load.credit_loop;
    all.verdict.unreachable += one.verdict.unreachable;
    all.verdict.forwarding_loop = all.verdict.forwarding_loop || one.verdict.forwarding_loop;
    all.verdict.credit_loop = all.verdict.credit_loop || one.verdict.credit_loop;
    append(all.verdict.hazards, one.verdict.hazards);
    append(all.verdict.shortfalls, one.verdict.shortfalls);
    if (one.what_if && all.what_if) {
      append(all.what_if->failures, one.what_if->failures);
      append(all.what_if->cut_off.names, one.what_if->cut_off.names);
      all.what_if->churn.broken += one.what_if->churn.broken;
      all.what_if->churn.moved += one.what_if->churn.moved;
    } else if (one.what_if) {
      all.what_if = one.what_if;
    }
    if (!one.host_order || !all.host_order) continue;
    for (const std::string& host : *one.host_order) {
      if (listed.insert(host).second) all.host_order->push_back(host);
    }
  }
  return all;
}

WhatIf compare(const Routed& intact, std::span<const PortId> failures, const Aftermath& after) {
  WhatIf what_if{.cut_off = cut_off_from(intact.fabric, after.cut_off),
                 .churn = verify::measure_churn(after.routed.view(), intact.view()),
                 .busiest_link_before = verify::measure_load(intact.view()).busiest_link,
                 .bisection_before = verify::measure_bisection(intact.view())};
  for (const PortId failure : failures) {
    what_if.failures.push_back(cable_name(intact.fabric, failure));
  }
  return what_if;
}

WeakPoints find_weak_points(const Routed& routed, const verify::Load& load) {
  const Fabric& fabric = routed.fabric;
  WeakPoints points;
  std::set<PortId> cutting;
  for (const auto& [failure, hosts] : verify::disconnections(fabric, routing::host_order(fabric))) {
    cutting.insert(failure);
    points.cutting.push_back(weak_point(fabric, failure));
    points.cutting.back().cut_off = cut_off_from(fabric, hosts);
  }

  const auto failures = by_likely_cost(fabric, load, cutting);
  const std::size_t entries = fabric.switches().size() * raw(routed.addresses.top()) + 1;
  const std::size_t tried =
      std::min(failures.size(), std::clamp(entries_to_try / entries, fewest_to_try, most_to_try));
  points.untried = failures.size() - tried;
  for (const PortId& failure : std::span{failures}.first(tried)) {
    const Aftermath after = after_failures(routed, {&failure, 1});
    WeakPoint& point = points.costly.emplace_back(weak_point(fabric, failure));
    const verify::Damage damage = verify::measure_damage(after.routed.view(), routed.view(), load);
    point.broken = damage.broken;
    point.busiest_link = damage.busiest_link;
    point.bisection = verify::measure_bisection(after.routed.view());
  }
  std::ranges::stable_sort(points.costly, std::greater{}, [](const WeakPoint& point) {
    return std::tuple{point.busiest_link, -point.bisection, point.broken};
  });
  return points;
}

std::vector<std::string> names_in_host_order(const Fabric& fabric, std::vector<Problem>& problems) {
  std::vector<std::string> names;
  std::vector<PortId> ports = routing::host_order(fabric);
  for (const PortId port : fabric.end_ports()) {
    if (fabric.attachment(port) == no_port && fabric[port].is_cabled()) ports.push_back(port);
  }
  const Hosts hosts{fabric};
  std::set<const Host*> met;
  std::set<std::string> listed;  // twins go by one name
  std::vector<NodeId> unnamed;
  for (const PortId port : ports) {
    const Host* host = hosts.of(fabric[port].node);
    if (host == nullptr || !met.insert(host).second) continue;
    if (host->name.empty()) {
      unnamed.insert(unnamed.end(), host->adapters.begin(), host->adapters.end());
    } else if (listed.insert(host->name).second) {
      names.push_back(host->name);
    }
  }
  if (!unnamed.empty()) problems.push_back(left_out_for_no_name(fabric, unnamed));
  return names;
}

}  // namespace weft::route
