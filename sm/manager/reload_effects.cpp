#include "sm/manager/reload_effects.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "sm/manager/remote_sms.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {
namespace {

using plan::Mood;
using plan::Verb;

constexpr Verb be_sent{"be sent", "got"};

std::string changed_params(const sa::GroupParams& from, const sa::GroupParams& to) {
  std::vector<std::string> parts;
  const auto compare = [&](std::string_view name, const auto& was, const auto& is) {
    if (was != is) parts.push_back(fmt::format("{} {} in place of {}", name, is, was));
  };
  compare("MTU", bytes_of(from.mtu), bytes_of(to.mtu));
  compare("rate", fmt::format("{} Gb/s", in_gbps(from.rate)),
          fmt::format("{} Gb/s", in_gbps(to.rate)));
  compare("SL", from.sl, to.sl);
  compare("Q_Key", fmt::format("{:#x}", from.q_key), fmt::format("{:#x}", to.q_key));
  compare("P_Key", from.key, to.key);
  compare("packet lifetime", from.life, to.life);
  compare("scope", from.scope, to.scope);
  compare("traffic class", from.traffic_class, to.traffic_class);
  compare("flow label", from.flow_label, to.flow_label);
  compare("hop limit", from.hop_limit, to.hop_limit);
  return some_of(parts, parts.size());
}

std::string group_in_words(const Gid& mgid) { return fmt::format("group {}", mgid); }

void add_group_changes(SaEffects& effects, const std::map<Gid, sa::Group>& groups,
                       const sa::SubnetView& subnet, Mood mood) {
  const Fabric& fabric = subnet.fabric();
  std::set<Gid> configured;
  std::set<PortId> rejoining;
  for (const sa::GroupParams& params : sa::configured_groups(subnet)) {
    configured.insert(params.mgid);
    const auto found = groups.find(params.mgid);
    if (found == groups.end()) {
      effects.changes.push_back({"group-added", group_in_words(params.mgid),
                                 Verb{"be", "was"}.with(mood, fmt::format("created, with MTU {}",
                                                                          bytes_of(params.mtu)))});
      continue;
    }
    if (found->second.params() == params) continue;
    std::set<PortId> members;
    for (const auto& [mgid, group] : groups) {
      if (mgid != params.mgid && !sa::follows_broadcast_group(group, params.mgid)) continue;
      for (const auto& [name, member] : group.members) {
        if (const auto port = fabric.find_port(member.port)) members.insert(*port);
      }
    }
    std::string fault = plan::verbs::get.with(mood, changed_params(found->second, params));
    fault += members.empty()
                 ? ", so any members must join again"
                 : fmt::format(", so {} must join again", counted(members.size(), "member"));
    effects.changes.push_back({"group-changed", group_in_words(params.mgid), fault, "",
                               fabric.keys({members.begin(), members.end()})});
    rejoining.merge(members);
  }
  for (const auto& [mgid, group] : groups) {
    if (!group.configured || configured.contains(mgid)) continue;
    effects.changes.push_back(
        {"group-removed", group_in_words(mgid),
         fmt::format("{} configured, and ends with its last full member",
                     mood == Mood::would ? "would no longer be" : "is no longer")});
  }
  plan::GroupedProblems lines;
  for (const PortId port : rejoining) {
    if (fabric[port].info.capabilities.has(Capability::client_reregister)) {
      ++effects.reregistrations;
      lines.add(port, "client-reregister",
                be_sent.with(mood, "ClientReregister, which interrupts IPoIB for a moment"));
    } else {
      lines.add(port, "client-reregister",
                "cannot be sent ClientReregister, so keeps the old group",
                "Take its IPoIB interface down and up.");
    }
  }
  std::ranges::move(lines.problems(fabric), std::back_inserter(effects.changes));
}

void add_path_changes(std::vector<Problem>& changes, const config::Config& before,
                      const config::Config& after, Mood mood) {
  const auto add = [&](std::string place, const std::string& what) {
    changes.push_back({"set-paths", std::move(place), plan::verbs::get.with(mood, what),
                       "Hosts keep the paths that they have, until they ask again."});
  };
  for (const config::Partition& partition : after.access.partitions) {
    const auto& old = before.access.partitions;
    const auto was = std::ranges::find(old, partition.key, &config::Partition::key);
    if (was == old.end() || was->sl == partition.sl || after.qos.policy) continue;
    add(fmt::format("paths in partition {}", partition.key),
        fmt::format("SL {} in place of {}", partition.sl, was->sl));
  }
  if (before.qos.policy != after.qos.policy) {
    add("paths",
        after.qos.policy ? "their SLs by a new QoS policy" : "the SLs of their partitions");
  }
  if (before.subnet.packet_life != after.subnet.packet_life) {
    add("paths", fmt::format("packet lifetime {}", after.subnet.packet_life));
  }
  if (before.sa.max_rate_code != after.sa.max_rate_code) {
    add("paths", fmt::format("rate codes of at most {}", after.sa.max_rate_code));
  }
}

// An alias GID is the subnet prefix and an alias GUID.
void add_alias_changes(std::vector<Problem>& changes, const Aliases& aliases,
                       const plan::Plan& plan, Mood mood) {
  const Fabric& fabric = *plan.fabric;
  plan::GroupedProblems lines;
  for (const auto& [guid, table] : aliases) {
    const auto port = fabric.find_port(guid);
    if (!port || table.empty() || fabric[*port].info.settings.prefix == plan.prefix) continue;
    lines.add(*port, "set-aliases",
              plan::verbs::get.with(mood, "new GIDs for its alias GUIDs too"));
  }
  std::ranges::move(lines.problems(fabric), std::back_inserter(changes));
}

}  // namespace

SaEffects effects_on_sa(const sa::Server* sa, const config::Config& before, const plan::Plan& plan,
                        Mood mood, const MembersByMgid& members) {
  const auto subnet_with = [&](const config::Config& config) {
    return sa::SubnetView{std::make_shared<const sa::Snapshot>(sa::Snapshot{
                              .config = {plan.config, &config},
                              .fabric = plan.fabric,
                              .addresses = plan.addresses,
                              .memberships = {plan.partitions, &plan.partitions->memberships}}),
                          nullptr};
  };
  std::map<Gid, sa::Group> configured;
  if (sa == nullptr) {
    for (const sa::GroupParams& params : sa::configured_groups(subnet_with(before))) {
      sa::Group& group = configured[params.mgid] = {params, no_lid, true};
      if (!members.contains(params.mgid)) continue;
      for (const GroupMember& member : *members.at(params.mgid)) {
        if (member.receives) group.members[member.port] = {.port = member.port};
      }
    }
  }
  SaEffects effects;
  if (before.access.configured && !plan.config->access.configured) {
    effects.changes.push_back(
        {"partitions-not-configured", "partitions",
         "are no longer in the config, so every port keeps the P_Keys that it has",
         "To take them away, keep at least a [[partition]] table for 0x7fff."});
  }
  add_group_changes(effects, sa != nullptr ? sa->groups() : configured, subnet_with(*plan.config),
                    mood);
  add_path_changes(effects.changes, before, *plan.config, mood);
  if (sa != nullptr) add_alias_changes(effects.changes, sa->aliases(), plan, mood);
  return effects;
}

std::optional<KnownSm> master_after_reload(const std::vector<KnownSm>& managers,
                                           const config::Config& config) {
  std::optional<KnownSm> master;
  std::optional<KnownSm> best;
  for (KnownSm sm : managers) {
    if (sm.local) sm.priority = config.election.priority;
    if (sm.ignored || !sm.answers) continue;
    if (sm.state == SmState::master) master = sm;
    if (sm.state != SmState::standby || !is_allowed_master(config, sm.guid)) continue;
    if (!best || outranks({.port = sm.guid, .priority = sm.priority},
                          {.port = best->guid, .priority = best->priority})) {
      best = sm;
    }
  }
  const bool moves = master && best && best->priority > master->priority;
  return moves && (master->local || best->local) ? best : std::nullopt;
}

std::vector<Problem> master_moves(const Fabric& fabric, const KnownSm& successor, Mood mood) {
  Problem moves{
      "master-moves", successor.name,
      Verb{"become", "became"}.with(
          mood, fmt::format("the master, as its priority {} is the highest", successor.priority))};
  if (const auto port = fabric.find_port(successor.guid)) moves.ports = {fabric.key(*port)};
  std::vector<PortId> hosts;
  for (const PortId port : fabric.end_ports()) {
    const bool takes_it = fabric[port].info.capabilities.has(Capability::client_reregister);
    if (takes_it && !fabric.node_of(port).is_switch()) hosts.push_back(port);
  }
  if (hosts.empty()) return {moves};
  const std::string fault =
      be_sent.with(mood, "ClientReregister by the new master, so as to join all groups again");
  return {moves, plan::at_ports(fabric, hosts, {"client-reregister", "", fault})};
}

}  // namespace weft::sm
