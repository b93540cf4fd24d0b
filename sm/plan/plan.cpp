#include "sm/plan/plan.hpp"

#include <algorithm>

namespace weft::plan {
namespace {

template <typename T>
std::shared_ptr<const T> shared(T value) {
  return std::make_shared<const T>(std::move(value));
}

template <typename T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

std::vector<PortId> avoided_cables(const Fabric& fabric, std::set<PortKey> places,
                                   const ExcludedDevices& exclusions) {
  for (const auto* switches : {&exclusions.frozen_lfts, &exclusions.low_tops}) {
    for (const NodeId at : *switches) places.insert({fabric[at].guid(), management_port});
  }
  std::set<PortId> ends;
  const auto avoid = [&](PortId port) {
    if (!fabric[port].is_cabled() || exclusions.unrouted.contains(port)) return;
    ends.insert(std::min(port, fabric[port].peer));
  };
  for (const PortKey place : places) {
    const auto port = fabric.find_port(place);
    if (!port) continue;
    avoid(*port);
    if (place.number != management_port) continue;
    for (const PortId external : fabric.external_ports(fabric[*port].node)) avoid(external);
  }
  return {ends.begin(), ends.end()};
}

// Even a drained cable is a better way than a switch that may not know the way.
void put_unprogrammable_last(const Fabric& fabric, const ExcludedDevices& exclusions,
                             std::vector<PortId>& avoided) {
  const auto takes_routes = [&](NodeId at) {
    return std::ranges::count(exclusions.frozen_lfts, at) == 0 &&
           std::ranges::count(exclusions.low_tops, at) == 0;
  };
  std::ranges::stable_partition(avoided, [&](PortId end) {
    return takes_routes(fabric[end].node) && takes_routes(fabric.far_node(end));
  });
}

void plan_addresses(Plan& plan, const Inputs& inputs) {
  const Fabric& fabric = *inputs.fabric;
  const config::SubnetSettings& subnet = inputs.config->subnet;
  const Plan* previous = inputs.previous.get();
  LidPlan lids = plan_lids(fabric, subnet.lmc, *inputs.leases,
                           subnet.reassign_lids && previous == nullptr && !inputs.inherited);
  const bool unchanged = previous != nullptr && same_wiring(*previous->fabric, fabric) &&
                         *previous->addresses == lids.addresses;
  if (unchanged) {
    plan.addresses = previous->addresses;
  } else {
    plan.addresses = shared(std::move(lids.addresses));
  }
  plan.address_shortfalls = std::move(lids.shortfalls);
  plan.prefix = plan_prefix(fabric, subnet.prefix);
  append(plan.notes, lids.notes);
}

// Whether a port in service would gain a partition, or full membership of one.
bool widens_access(const Fabric& fabric, const TableCache& cache, const PartitionPlan& access) {
  const Memberships found = plan_partitions(fabric, {}, cache).memberships;
  return std::ranges::any_of(fabric.end_ports(), [&](PortId port) {
    if (port == fabric.origin() || !in_service(fabric, port)) return false;
    return std::ranges::any_of(access.memberships.table(port), [&](PKey key) {
      const auto before = found.key_in(port, key);
      return is_valid(key) && (!before || (is_full_member(key) && !is_full_member(*before)));
    });
  });
}

bool may_withhold(const Inputs& inputs) { return inputs.inherited && !inputs.knows_partitions; }

void plan_partitions_and_ports(Plan& plan, const Inputs& inputs) {
  const Fabric& fabric = *inputs.fabric;
  const config::Config& config = *inputs.config;
  PartitionPlan access = plan_partitions(fabric, config.access, *inputs.cache, plan.faults);
  // Decided once, by what the last master left: later changes are this master's own.
  plan.partitions_withheld = may_withhold(inputs) && config.access.configured &&
                             (inputs.previous ? inputs.previous->partitions_withheld
                                              : widens_access(fabric, *inputs.cache, access));
  if (plan.partitions_withheld) {
    access =
        plan_partitions_as_found(fabric, config.access, *inputs.cache, plan.faults,
                                 inputs.previous ? inputs.previous->partitions.get() : nullptr);
  }
  plan.ports =
      shared(plan_ports({fabric, config, *plan.addresses, plan.prefix, access, plan.faults}));
  plan.partitions = shared(std::move(access));
  plan.exclusions = shared(plan_exclusions(plan, *inputs.cache));
}

bool can_reuse_lfts(const Plan& plan, const Inputs& inputs) {
  const Plan* previous = inputs.previous.get();
  return inputs.previous_is_written && !inputs.rebalance && inputs.undrained.empty() &&
         plan.addresses == previous->addresses && plan.faults == previous->faults &&
         *plan.exclusions == *previous->exclusions && plan.avoided == previous->avoided &&
         plan.config->routing == previous->config->routing &&
         inputs.now < previous->unicast->revisit.value_or(Time::max());
}

void plan_routes(Plan& plan, const Inputs& inputs, bool must_fit_order) {
  const Plan* previous = inputs.previous.get();
  if (!must_fit_order && can_reuse_lfts(plan, inputs)) {
    plan.unicast = previous->unicast;
    plan.frozen = previous->frozen;
    plan.outage = previous->outage;
  } else {
    plan.unicast =
        shared(plan_lfts_undraining({.fabric = routed_part(plan.fabric, *plan.exclusions),
                                     .addresses = plan.addresses,
                                     .cache = *inputs.cache,
                                     .config = plan.config->routing,
                                     .previous = previous ? previous->unicast.get() : nullptr,
                                     .avoided = plan.avoided,
                                     .rebalance = inputs.rebalance,
                                     .must_fit_order = must_fit_order,
                                     .now = inputs.now,
                                     .inherited = inputs.inherited_routes},
                                    inputs.undrained));
    append(plan.notes, plan.unicast->notes);
    const std::vector<NodeId>& frozen = plan.exclusions->frozen_lfts;
    plan.frozen = frozen.empty()
                      ? nullptr
                      : shared(freeze_lfts(*plan.fabric, *plan.unicast, *inputs.cache, frozen));
    plan.outage =
        count_outage(*plan.unicast->fabric, *plan.addresses, *plan.lfts(), *plan.exclusions);
  }
  plan.multicast = shared(plan_mfts({.unicast = plan.unicast,
                                     .groups = inputs.groups,
                                     .cache = *inputs.cache,
                                     .previous = previous ? previous->multicast.get() : nullptr,
                                     .faults = &plan.faults}));
}

void find_routes_across_drained(Plan& plan, const Inputs& inputs) {
  const Plan* previous = inputs.previous.get();
  const bool same_routes = previous != nullptr && previous->unicast == plan.unicast;
  plan.drained.clear();
  for (const PortKey key : inputs.drained) {
    const auto place = plan.fabric->find_port(key);
    if (!place) continue;
    plan.drained[key] = same_routes && previous->drained.contains(key)
                            ? previous->drained.at(key)
                            : routes_across(*plan.fabric, *plan.addresses, *plan.lfts(), *place);
  }
}

}  // namespace

std::vector<Problem> Plan::shortfalls() const {
  std::vector<Problem> all = address_shortfalls;
  for (const auto* part : {&unicast->shortfalls, &multicast->shortfalls, &partitions->shortfalls,
                           &ports->shortfalls}) {
    append(all, *part);
  }
  for (const auto& [key, routes] : drained) {
    const std::string traffic = traffic_across(key);
    if (traffic.empty()) continue;
    all.push_back({"drained-in-use",
                   drained_name(*fabric, *fabric->find_port(key)),
                   "is drained, but carries " + traffic,
                   "Do not switch it off. No other way is in service: `weft doctor` may show why.",
                   {key}});
  }
  // The cables are there, and why they are out of use is reported with the device that is the
  // cause.
  if (!exclusions->unrouted.empty()) {
    std::erase_if(all, [](const Problem& problem) { return problem.code == "cut-off"; });
  }
  if (partitions_withheld) {
    all.push_back({.code = "partitions-withheld",
                   .place = "partitions",
                   .fault = "are kept as the last master left them, since this config would give "
                            "some hosts more access",
                   .cure = "See the difference with `weft reload --dry-run`, and apply it with "
                           "`weft reload`."});
  }
  return all;
}

std::string Plan::traffic_across(PortKey drained_place) const {
  const auto found = drained.find(drained_place);
  if (found == drained.end()) return {};
  const PortId place = *fabric->find_port(drained_place);
  const std::size_t groups = std::ranges::count_if(multicast->groups, [&](const auto& group) {
    return tree_crosses(*fabric, group.second->tree, place);
  });
  return traffic_in_words(*fabric, found->second, groups);
}

std::shared_ptr<const Lfts> Plan::lfts() const {
  if (frozen) return {frozen, &frozen->tables};
  return {unicast, &unicast->tables};
}

Plan make_plan(const Inputs& inputs) {
  const Plan* previous = inputs.previous.get();
  const bool same_view = inputs.previous_is_written && previous->fabric == inputs.fabric &&
                         previous->config == inputs.config && previous->faults == inputs.faults &&
                         (!previous->partitions_withheld || may_withhold(inputs));
  Plan plan = same_view ? *previous : Plan{inputs.fabric, inputs.config, inputs.faults};
  plan.timeout_changed = previous != nullptr &&
                         (previous->timeout_changed || previous->config->subnet.subnet_timeout !=
                                                           plan.config->subnet.subnet_timeout);
  plan.notes.clear();
  plan.aliases = inputs.aliases;
  if (!same_view) {
    plan_addresses(plan, inputs);
    plan_partitions_and_ports(plan, inputs);
  }
  if (previous != nullptr) plan.leaking = previous->leaking;
  std::erase_if(plan.leaking,
                [&](PortKey at) { return !plan.faults.contains({at, Setting::mft}); });
  for (bool is_complete = false; !is_complete;) {
    std::set<PortKey> avoided = inputs.avoided;
    avoided.insert(inputs.drained.begin(), inputs.drained.end());
    avoided.insert(plan.leaking.begin(), plan.leaking.end());
    plan.avoided = avoided_cables(*inputs.fabric, std::move(avoided), *plan.exclusions);
    put_drained_last(*inputs.fabric, inputs.drained, plan.avoided);
    put_unprogrammable_last(*inputs.fabric, *plan.exclusions, plan.avoided);
    plan_routes(plan, inputs, false);
    if (plan.multicast->clashes_with_unicast) plan_routes(plan, inputs, true);
    is_complete = true;
    for (const NodeId at : plan.multicast->leaking) {
      is_complete &= !plan.leaking.insert({(*plan.fabric)[at].guid(), management_port}).second;
    }
  }
  find_routes_across_drained(plan, inputs);
  plan.only_groups_changed =
      previous != nullptr && plan.unicast == previous->unicast && plan.config == previous->config;
  return plan;
}

bool is_sa_cut_off(const Plan& plan) {
  const PortId own = plan.fabric->origin();
  return plan.outage.hosts > 1 &&
         (plan.exclusions->unrouted.contains(own) || plan.exclusions->to_shut.contains(own));
}

}  // namespace weft::plan
