#include "sm/manager/drain_checks.hpp"

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "fabric/names.hpp"

namespace weft::sm {
namespace {

std::string place_in_words(const Fabric& fabric, PortKey key) {
  if (const auto place = fabric.find_port(key)) return plan::drained_name(fabric, *place);
  return key.number == management_port ? fmt::format("switch {}", key.node)
                                       : fmt::format("{} port {}", key.node, key.number);
}

std::string places_in_words(const Fabric& fabric, const std::vector<PortKey>& keys) {
  std::vector<std::string> names;
  for (const PortKey key : keys) names.push_back(place_in_words(fabric, key));
  return some_of(names);
}

std::vector<PortKey> keys_of_place(const Fabric& fabric, PortKey key) {
  const auto place = fabric.find_port(key);
  if (!place || !fabric[*place].is_cabled()) return {key};
  return {key, fabric.key(fabric[*place].peer)};
}

Problem cutting_off(const Fabric& fabric, const DrainOrder& order, const std::vector<PortId>& hosts,
                    std::string cure) {
  Problem why =
      drain_refused(fabric, order,
                    fmt::format("{} would be cut off without it: {}",
                                counted(hosts.size(), "host port"), names_of(fabric, hosts)),
                    std::move(cure));
  std::ranges::copy(fabric.keys(hosts), std::back_inserter(why.ports));
  return why;
}

// The cure names the other drains that the hosts would not be cut off without.
std::string cure_for_cut_off(const Fabric& fabric, const std::set<PortKey>& others,
                             const std::set<PortKey>& all, std::size_t cut_off) {
  for (const PortKey other : others) {
    const auto place = fabric.find_port(other);
    std::set<PortKey> rest = all;
    rest.erase(other);
    if (place && plan::own_hosts(fabric, *place).empty() &&
        plan::hosts_cut_off(fabric, rest).size() < cut_off) {
      return fmt::format("Their other way is drained. Run `weft undrain {}` first.",
                         plan::drained_argument(fabric, *place));
    }
  }
  return "They have no other way to the rest of the subnet.";
}

bool knows_forwarding(const plan::Plan& plan, const TableCache& tables, NodeId at) {
  const Fabric& fabric = *plan.fabric;
  const SwitchInfo& info = fabric[at].switch_info;
  const auto blocks = tables.lft(fabric[fabric[at].first_port].guid);
  for (unsigned index = 0; index < blocks_up_to(plan.addresses->top()); ++index) {
    if (blocks[index] == nullptr && index * lids_per_block < info.linear_capacity) return false;
  }
  return std::ranges::all_of(plan.multicast->groups, [&](const auto& group) {
    return mlid_index(group.first) >= info.multicast_capacity ||
           plan::cached_mft_ports(fabric, tables, at, group.first);
  });
}

Problem undrain_in_words(const Fabric& fabric, const std::set<PortKey>& before,
                         const std::set<PortKey>& after, PortKey key, plan::Mood mood) {
  const std::vector<PortKey> ends = keys_of_place(fabric, key);
  Problem line{"undrained",
               place_in_words(fabric, key),
               mood == plan::Mood::did ? "is no longer drained" : "would no longer be drained",
               "",
               {key}};
  if (std::ranges::none_of(ends, [&](PortKey end) { return before.contains(end); })) {
    line.code = "not-drained";
    line.fault = "was not drained";
  }
  // A cable of a drained switch stays out of use, and so does a drained cable of a switch.
  std::vector<PortKey> overlapping;
  for (const PortKey other : after) {
    const auto overlaps = [](PortKey whole, const std::vector<PortKey>& cable) {
      return whole.number == management_port &&
             std::ranges::count(cable, whole.node, &PortKey::node) > 0;
    };
    if (overlaps(other, ends) || overlaps(key, keys_of_place(fabric, other))) {
      overlapping.push_back(other);
    }
  }
  if (!overlapping.empty()) {
    line.cure = fmt::format("Still drained: {}.", places_in_words(fabric, overlapping));
  } else if (!fabric.find_port(key)) {
    line.cure = "It is not in the subnet now, and gets its routes when it returns.";
  }
  return line;
}

}  // namespace

std::vector<PortId> places_in(const Fabric& fabric, const DrainOrder& order) {
  std::vector<PortId> places;
  for (const PortKey key : order.places) {
    if (const auto place = fabric.find_port(key)) places.push_back(*place);
  }
  return places;
}

std::set<PortKey> drained_after(const Fabric& fabric, std::set<PortKey> drained,
                                const DrainOrder& order) {
  for (const PortKey key : order.places) {
    // A cable may have been drained by its other end.
    const std::vector<PortKey> ends = keys_of_place(fabric, key);
    if (order.undrains) {
      for (const PortKey end : ends) drained.erase(end);
    } else if (!drained.contains(ends.back())) {
      drained.insert(key);
    }
  }
  return drained;
}

Problem drain_refused(const Fabric& fabric, const DrainOrder& order, std::string_view because,
                      std::string cure) {
  return {"drain-refused", places_in_words(fabric, order.places),
          fmt::format("cannot be drained, because {}", because), std::move(cure), order.places};
}

Problem tables_not_taken(const Fabric& fabric, const DrainOrder& order,
                         const std::vector<PortId>& switches) {
  Problem why = drain_refused(
      fabric, order,
      fmt::format("{} would go on sending traffic through it, taking no new forwarding tables",
                  names_of(fabric, switches)),
      "Nothing is drained. Look at that switch, and restart it if need be.");
  std::ranges::copy(fabric.keys(switches), std::back_inserter(why.ports));
  return why;
}

std::optional<Problem> why_hosts_need(const Fabric& fabric, const std::set<PortKey>& drained,
                                      const DrainOrder& order) {
  if (order.undrains) return std::nullopt;
  const std::set<PortKey> others = drained_after(fabric, drained, {order.places, true});
  const std::set<PortKey> all = drained_after(fabric, drained, order);
  const std::vector<PortId> cut_off = plan::hosts_cut_off(fabric, all);
  std::vector<PortId> newly;
  std::ranges::set_difference(cut_off, plan::hosts_cut_off(fabric, others),
                              std::back_inserter(newly));
  std::vector<PortId> own;
  for (const PortId place : places_in(fabric, order)) {
    std::ranges::copy(plan::own_hosts(fabric, place), std::back_inserter(own));
  }
  if (!newly.empty()) {
    newly.insert(newly.end(), own.begin(), own.end());
    return cutting_off(fabric, order, newly, cure_for_cut_off(fabric, others, all, cut_off.size()));
  }
  if (own.empty() || order.with_hosts) return std::nullopt;
  return cutting_off(fabric, order, own,
                     "If that is intended, add --with-hosts to move all other traffic.");
}

std::optional<Problem> why_plan_keeps_traffic(const plan::Plan& present, const plan::Plan& trial,
                                              const plan::Changes& changes,
                                              const DrainOrder& order) {
  if (order.undrains) return std::nullopt;
  const Fabric& fabric = *trial.fabric;
  for (const auto& [key, routes] : trial.drained) {
    const std::string traffic = trial.traffic_across(key);
    const auto is_ordered = [&](PortKey end) { return std::ranges::count(order.places, end) > 0; };
    const bool is_own = std::ranges::any_of(keys_of_place(fabric, key), is_ordered);
    if (traffic.empty() || (!is_own && !present.traffic_across(key).empty())) continue;
    const bool is_fixed =
        trial.config->routing.engine == config::Engine::file && !trial.unicast->engine_refusal;
    Problem why = drain_refused(
        fabric, order,
        is_own
            ? fmt::format("{} would still cross it", traffic)
            : fmt::format("{} would move to the drained {}", traffic, place_in_words(fabric, key)),
        is_fixed ? "The routes come from routing.tables_file. Change that, or use the engine auto."
                 : "`weft status` lists the other drains, and what is out of service.");
    std::ranges::copy(fabric.keys(routes.destinations), std::back_inserter(why.ports));
    return why;
  }
  // A silent switch is given up when its tables must change, and its hosts with it.
  std::set<PortId> silent;
  for (const plan::Step& step : changes.preparation) {
    for (const BlockWrite& write : step.blocks) {
      const PortId device = write.place.device;
      if (fabric.node_of(device).silent && !trial.drained.contains(fabric.key(device))) {
        silent.insert(device);
      }
    }
  }
  if (silent.empty()) return std::nullopt;
  return tables_not_taken(fabric, order, {silent.begin(), silent.end()});
}

std::optional<Problem> why_tables_keep_traffic(const plan::Plan& plan, const TableCache& tables,
                                               const DrainOrder& order) {
  const Fabric& fabric = *plan.fabric;
  const Lfts lfts = Lfts::from(fabric, tables, plan.addresses->top());
  const auto trees = plan::trees_found(fabric, tables);
  for (const PortId place : places_in(fabric, order)) {
    std::vector<PortId> unknown;
    for (const PortId port : plan::entrances_of(fabric, place)) {
      const bool is_new = std::ranges::count(unknown, fabric.end_port_of(port)) == 0;
      if (is_new && link_is_active(fabric, port) &&
          !knows_forwarding(plan, tables, fabric[port].node)) {
        unknown.push_back(fabric.end_port_of(port));
      }
    }
    if (!unknown.empty()) return tables_not_taken(fabric, order, unknown);
    const std::size_t groups = std::ranges::count_if(
        trees, [&](const auto& tree) { return plan::tree_crosses(fabric, tree.second, place); });
    const std::string traffic = plan::traffic_in_words(
        fabric, plan::routes_across(fabric, *plan.addresses, lfts, place), groups);
    if (traffic.empty()) continue;
    return drain_refused(fabric, order,
                         fmt::format("the switches' tables still send {} across it", traffic),
                         "`weft status` lists the switches that take no new tables.");
  }
  return std::nullopt;
}

std::vector<Problem> drain_in_words(const Fabric& fabric, const std::set<PortKey>& before,
                                    const DrainOrder& order, plan::Mood mood) {
  const std::set<PortKey> after = drained_after(fabric, before, order);
  const std::string_view drained =
      mood == plan::Mood::did ? "is drained, and carries" : "would be drained, and carry";
  std::vector<Problem> lines;
  for (const PortKey key : order.places) {
    if (order.undrains) {
      lines.push_back(undrain_in_words(fabric, before, after, key, mood));
      continue;
    }
    const auto place = fabric.find_port(key);
    const auto own = place ? plan::own_hosts(fabric, *place) : std::vector<PortId>{};
    Problem& line = lines.emplace_back(Problem{"drained",
                                               place_in_words(fabric, key),
                                               fmt::format("{} no traffic between hosts", drained),
                                               "",
                                               {key}});
    if (own.empty()) continue;
    line.code = "drained-with-hosts";
    line.fault = fmt::format("{} only the traffic of {}", drained, names_of(fabric, own));
    std::ranges::copy(fabric.keys(own), std::back_inserter(line.ports));
    if (std::ranges::count(own, fabric.origin()) > 0) {
      line.cure = "The master is one of them, so run `weft handover` before you switch it off.";
    }
  }
  return lines;
}

}  // namespace weft::sm
