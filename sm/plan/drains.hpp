// What a drain means for a plan: which hosts depend on a drained switch or cable, whether traffic
// still crosses it, and how the routes return to it.
//
// A place is port 0 for a whole switch, or either end of a cable. Its own hosts are those that are
// cabled to it, whose traffic cannot go any other way.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sm/plan/lft_plan.hpp"
#include "sm/plan/mft_plan.hpp"

namespace weft::plan {

// "spine2", or "leaf1 port 3 <-> spine2 port 1".
std::string drained_name(const Fabric& fabric, PortId place);
// As `weft drain` takes it: "spine2", or "leaf1:3".
std::string drained_argument(const Fabric& fabric, PortId place);

std::vector<PortId> own_hosts(const Fabric& fabric, PortId place);
// The hosts that would lose their way to most others if these places were switched off, apart from
// the places' own hosts.
std::vector<PortId> hosts_cut_off(const Fabric& fabric, const std::set<PortKey>& places);

// Puts the drained cables last, since routing falls back on avoided cables in their order.
void put_drained_last(const Fabric& fabric, const std::set<PortKey>& drained,
                      std::vector<PortId>& avoided);

// The routes between hosts that cross a place.
struct CrossingRoutes {
  std::vector<PortId> destinations;
  std::set<PortId> entrances;  // the switch ports that send them in
  std::size_t count{};
};

// The switch ports whose cables lead into the place.
std::vector<PortId> entrances_of(const Fabric& fabric, PortId place);
// Leaves out the routes of its own hosts, and those to the LIDs of switches.
CrossingRoutes routes_across(const Fabric& fabric, const Addresses& addresses, const Lfts& tables,
                             PortId place);
bool tree_crosses(const Fabric& fabric, const routing::MulticastTree& tree, PortId place);
// "the routes to node01 and node02, and 1 multicast group"; empty if there is neither.
std::string traffic_in_words(const Fabric& fabric, const CrossingRoutes& routes,
                             std::size_t groups);

// Plans as plan_lfts() does, and puts routes back on these places without a hold-down.
LftPlan plan_lfts_undraining(LftInputs inputs, const std::set<PortKey>& undrained);

}  // namespace weft::plan
