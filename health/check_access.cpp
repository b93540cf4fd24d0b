// Checks the P_Key tables, the IPoIB broadcast groups, and the members in the config.
#include <algorithm>

#include <fmt/ranges.h>

#include "discovery/master_work.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "health/active_subgraph.hpp"
#include "health/checks.hpp"
#include "partitions/member_finder.hpp"

namespace weft::health {
namespace {

bool is_member(const PKeyTable& table, PKey partition) {
  return std::ranges::count(table, partition_of(partition), partition_of) > 0;
}

bool has_access_fault(const DiagnosisContext& context, PortId port) {
  constexpr std::array<Code, 5> codes{"partition-blocked", "partition-no-full-member",
                                      "partition-no-default", "partition-isolated",
                                      "partition-index0"};
  return context.is_explained(port) &&
         std::ranges::any_of(codes, [&](Code code) { return context.has(code, port); });
}

void report_each(DiagnosisContext& context, const std::vector<PortId>& ports, const Problem& what) {
  for (const PortId port : ports) {
    if (context.is_broken(port) || has_access_fault(context, port)) continue;
    context.add({what.code, name_of(context.fabric, port), what.fault, what.cure}, {port});
  }
}

void check_switch_ports(DiagnosisContext& context, const KeyClasses& classes) {
  const Fabric& fabric = context.fabric;
  for (const auto& [usable, ports] : classes) {
    for (const PortId port : ports) {
      PKeyTable dropped = cached_pkeys(fabric, port, context.subnet.tables).value_or(PKeyTable{});
      std::erase_if(dropped, [&](PKey key) { return !is_valid(key) || is_member(usable, key); });
      if (dropped.empty()) continue;
      context.add({"partition-blocked", cable_name(fabric, port),
                   fmt::format("drops P_Key {}: the host has it, but its switch port does not",
                               fmt::join(dropped, ", ")),
                   "Let the subnet manager sweep again, and see its log."},
                  {port, fabric[port].peer});
    }
  }
}

void check_full_members(DiagnosisContext& context, const KeyClasses& classes) {
  std::map<PKey, std::vector<PortId>> limited;
  std::set<PKey> has_full{default_partition};  // the SM's port is one, be it a switch's
  for (const auto& [table, ports] : classes) {
    for (const PKey key : table) {
      if (is_full_member(key)) has_full.insert(partition_of(key));
      if (is_valid(key)) std::ranges::copy(ports, std::back_inserter(limited[partition_of(key)]));
    }
  }
  for (const auto& [partition, ports] : limited) {
    if (has_full.contains(partition)) continue;
    report_each(context, ports,
                {.code = "partition-no-full-member",
                 .fault = fmt::format("is a limited member of partition {}, which has no full "
                                      "member, so nobody can talk on it",
                                      as_full_member(partition)),
                 .cure = "Make at least one a full member. In partitions.conf a member is limited "
                         "unless it says =full."});
  }
}

void check_class(DiagnosisContext& context, const KeyClasses& classes, const PKeyTable& table,
                 const std::vector<PortId>& ports) {
  // With only two hosts, the SM's host counts as a partner.
  const bool is_pair = classes.size() == 2 && ports.size() == 1;
  bool has_others = false;
  bool has_partner = false;
  std::optional<PKey> beyond_index0;
  for (const auto& [other, members] : classes) {
    if (&members == &ports && ports.size() == 1) continue;
    has_others = true;
    const std::vector<PKey> common = common_partitions(table, other);
    if (common.empty()) continue;
    has_partner = has_partner || members != std::vector{context.master()} || is_pair;
    if (!can_talk(table.front(), other.front())) beyond_index0 = common.front();
  }
  if (!is_member(table, default_partition)) {
    report_each(context, ports,
                {.code = "partition-no-default",
                 .fault = "is not in the default partition, so it cannot ask the SA for paths or "
                          "join a group",
                 .cure = "Make every port at least a limited member of 0x7fff."});
  } else if (has_others && !has_partner) {
    report_each(context, ports,
                {.code = "partition-isolated",
                 .fault = "shares no partition with any other host, except the SM's, in which one "
                          "of the two is a full member",
                 .cure = "Add it to a partition, or make it a full member of the default one."});
  } else if (beyond_index0) {
    const auto index = std::ranges::find(table, partition_of(*beyond_index0), partition_of);
    report_each(context, ports,
                {.code = "partition-index0",
                 .fault = fmt::format("talks to some hosts only on {}, at P_Key index {}; programs "
                                      "that assume index 0 ({}) get no traffic through",
                                      *beyond_index0, index - table.begin(), table.front()),
                 .cure = "Tell them the P_Key or its index, or have the SM put that partition at "
                         "index 0 (indx0 in partitions.conf)."});
  }
}

// A port that protects its M_Key may show 0 in its place, but then shows the protection.
void check_tenants_have_keys(DiagnosisContext& context, const KeyClasses& classes) {
  bool has_tenants = false;
  for (const auto& [table, ports] : classes) {
    const PortSettings& settings = context.fabric[ports.front()].info.settings;
    if (settings.m_key != 0 || settings.m_key_protection != 0) return;
    const auto is_own = [](PKey key) {
      return is_valid(key) && partition_of(key) != default_partition;
    };
    if (has_tenants || std::ranges::none_of(table, is_own)) continue;
    has_tenants = std::ranges::any_of(classes, [&table = table](const auto& other) {
      return other.first != table && common_partitions(table, other.first).empty();
    });
  }
  if (!has_tenants) return;
  context.add(
      {"partitions-unprotected", context.subnet.source,
       "has partitions that keep hosts apart, but no M_Key, so root on any host can rewrite "
       "the P_Key tables, become the master, or read and change what Weft's SMs share",
       "If you do not trust every host's root, give all SMs the same keys.m_key, "
       "keys.sm_key and keys.secret, and list them in election.allowed_masters."});
}

std::optional<Problem> why_cannot_join(const Fabric& fabric, PortId port, PKey partition,
                                       BroadcastGroup group) {
  const Rate rate = running_mode(fabric, port).rate();
  const Mtu mtu =
      std::min(fabric[port].info.mtu_capacity, fabric[fabric[port].peer].info.mtu_capacity);
  const std::string lead =
      fmt::format("cannot join the IPoIB group of partition {}", as_full_member(partition));
  if (rate != Rate{} && rate < group.rate) {
    return Problem{
        "ipoib-group-too-fast", name_of(fabric, port),
        fmt::format("{}, which needs {} where its link has {}", lead, group.rate, rate),
        "Repair the link, or lower the partition's rate in the subnet manager's config."};
  }
  if (mtu == Mtu::unknown || mtu >= group.mtu) return std::nullopt;
  return Problem{
      "ipoib-group-mtu", name_of(fabric, port),
      fmt::format("{}, which needs an MTU of {} where its link takes {}", lead, group.mtu, mtu),
      "Lower the partition's MTU in the subnet manager's config."};
}

// `told` has the cables whose findings name a group already. Both ends of one may be hosts.
void check_joining(DiagnosisContext& context, PortId port, PKey partition, BroadcastGroup group,
                   std::set<std::pair<PortId, PKey>>& told) {
  const auto problem = why_cannot_join(context.fabric, port, partition, group);
  if (!problem) return;
  Finding* slow = problem->code == "ipoib-group-too-fast" ? context.find_slow_link(port) : nullptr;
  if (slow == nullptr) return context.add(*problem, {port});
  const PortId cable = std::min(port, context.fabric[port].peer);
  if (!told.emplace(cable, partition_of(partition)).second) return;
  slow->what.fault += ". So the host " + problem->fault;
}

}  // namespace

void check_partitions(DiagnosisContext& context) {
  const KeyClasses classes = key_classes(context.fabric, context.subnet.tables);
  check_switch_ports(context, classes);
  check_full_members(context, classes);
  for (const auto& [table, ports] : classes) check_class(context, classes, table, ports);
  check_tenants_have_keys(context, classes);
}

void check_broadcast_groups(DiagnosisContext& context) {
  const SubnetEvidence& subnet = context.subnet;
  if (subnet.sa_is_silent && context.master() != no_port && !context.has("unreachable")) {
    Problem silent = discovery::silent_sa(name_of(context.fabric, context.master()));
    silent.ports = {context.fabric.key(context.master())};
    context.add_unless_explained(finding_of(std::move(silent)));
  }
  if (subnet.groups.empty()) return;
  if (std::ranges::none_of(subnet.groups, [](const auto& one) { return one.second.has_value(); })) {
    return context.add(Severity::info,
                       {"ipoib-no-group", subnet.source,
                        "is in no partition that has an IPoIB group, so IPoIB cannot come up",
                        "If it is wanted, turn on ipoib for a partition in the SM's config."});
  }
  std::set<std::pair<PortId, PKey>> told;
  for (const auto& [table, ports] : key_classes(context.fabric, subnet.tables)) {
    bool may_have_one = false;
    for (const PKey key : table) {
      const auto known = subnet.groups.find(partition_of(key));
      const bool is_unknown = known == subnet.groups.end();
      may_have_one = may_have_one || (is_valid(key) && (is_unknown || known->second));
      if (is_unknown || !known->second) continue;
      for (const PortId port : ports) check_joining(context, port, key, *known->second, told);
    }
    if (may_have_one) continue;
    report_each(context, ports,
                {.code = "ipoib-not-member",
                 .fault = "cannot join an IPoIB group: it is in no partition that has one",
                 .cure = "Make it a member of one in the subnet manager's config."});
  }
}

void check_members(const Evidence& evidence, std::vector<Finding>& findings) {
  if (evidence.subnets.empty()) return;
  std::vector<const Fabric*> fabrics;
  for (const SubnetEvidence& subnet : evidence.subnets) fabrics.push_back(&subnet.fabric);
  for (Problem& problem : partitions::unmatched_members(fabrics, evidence.partitions)) {
    findings.push_back(finding_of(std::move(problem)));
  }
}

}  // namespace weft::health
