#include "sm/sa/multicast_groups.hpp"

#include <utility>

#include "ib/mgids.hpp"
#include "sm/sa/limits.hpp"

namespace weft::sa {
namespace {

constexpr std::uint8_t every_join_state = 0xF;

// Partitions that an earlier SM set up, in which some port is a full member.
std::set<PKey> partitions_found(const SubnetView& subnet) {
  std::set<PKey> found;
  for (const PortId port : subnet.fabric().end_ports()) {
    for (const PKey key : subnet.memberships().table(port)) {
      if (is_valid(key) && is_full_member(key) && found.size() < limits::found_partitions) {
        found.insert(key);
      }
    }
  }
  return found;
}

}  // namespace

std::vector<GroupParams> configured_groups(const SubnetView& subnet) {
  const config::Config& config = subnet.config();
  std::vector<GroupParams> groups;
  std::set<Gid> named;
  const auto add = [&](const config::Group& group, PKey key) {
    if (!named.insert(group.mgid).second) return;
    groups.push_back({group, as_full_member(key), 0, config.subnet.packet_life});
    groups.back().rate = subnet.capped(group.rate);
  };
  for (const bool first : {true, false}) {
    for (const config::Partition& partition : config.access.partitions) {
      if ((partition.key == default_partition) != first) continue;
      for (const config::Group& group : partition.groups) add(group, partition.key);
    }
  }
  if (!config.access.configured) {
    for (const PKey key : partitions_found(subnet)) add({.mgid = mgids::broadcast(key)}, key);
  }
  return groups;
}

bool follows_broadcast_group(const Group& group, const Gid& broadcast) {
  return !group.configured && mgids::is_ipoib(group.mgid) &&
         mgids::broadcast(mgids::partition(group.mgid), mgids::scope(group.mgid)) == broadcast;
}

MulticastGroups::MulticastGroups(MlidTable mlids, Listener listener)
    : mlids_{std::move(mlids)}, listener_{std::move(listener)} {}

const Group* MulticastGroups::find(const Gid& mgid) const {
  const auto found = groups_.find(mgid);
  return found == groups_.end() ? nullptr : &found->second;
}

void MulticastGroups::reconcile(const SubnetView& subnet) {
  mlids_.set_capacity(subnet.mlid_capacity());
  const std::vector<GroupParams> wanted = configured_groups(subnet);
  std::vector<Gid> were_configured;
  for (auto& [mgid, group] : groups_) {
    if (std::exchange(group.configured, false)) were_configured.push_back(mgid);
  }
  for (const GroupParams& params : wanted) {
    if (const auto found = groups_.find(params.mgid); found != groups_.end()) {
      found->second.configured = true;
    }
  }
  for (const Gid& mgid : were_configured) remove_if_abandoned(mgid);
  for (const GroupParams& params : wanted) configure(params);

  std::vector<Membership> lost;
  for (const auto& [mgid, group] : groups_) {
    for (const auto& [name, member] : group.members) {
      const PortId port = subnet.port_of(member.port);
      if (port == no_port || !subnet.is_member(port, group.key)) lost.emplace_back(mgid, name);
    }
  }
  for (const auto& [mgid, name] : lost) leave(mgid, name, every_join_state);
}

void MulticastGroups::configure(const GroupParams& params) {
  if (const auto found = groups_.find(params.mgid); found != groups_.end()) {
    if (found->second.params() != params) change_params(found->second, params);
  } else if (create(params, true) != nullptr) {
    without_mlid_.erase(params.mgid);
  } else if (without_mlid_.insert(params.mgid).second) {
    listener_.report(
        {Severity::error,
         {.code = "group-no-mlid",
          .place = fmt::format("group {}", params.mgid),
          .fault = "is configured, but the smallest switch's multicast forwarding table is full",
          .cure =
              "Configure fewer groups, or lower sa.groups_per_port. `weft groups` lists them."}});
  }
}

void MulticastGroups::change_params(Group& group, const GroupParams& params) {
  std::set<Guid> ports;
  for (auto& [mgid, other] : groups_) {
    if (&other != &group && !follows_broadcast_group(other, params.mgid)) continue;
    static_cast<GroupParams&>(other) = params;
    other.mgid = mgid;
    for (const auto& [name, member] : other.members) ports.insert(member.port);
  }
  for (const Guid port : ports) {
    listener_.membership_changed(port);
    listener_.must_rejoin(port);
  }
}

const Group* MulticastGroups::create(const GroupParams& params, bool configured) {
  const Gid family = mgids::family(params.mgid);
  const auto relative = groups_.lower_bound(family);
  const bool has_sibling = relative != groups_.end() && mgids::family(relative->first) == family;
  const auto mlid = mlids_.acquire(
      params.mgid, has_sibling ? std::optional{relative->second.mlid} : std::nullopt, configured);
  if (!mlid) return nullptr;
  const Group& group = groups_[params.mgid] = {params, *mlid, configured};
  listener_.created_or_deleted(group, SaTrap::group_created);
  return &group;
}

bool MulticastGroups::has_room(Guid sponsor, const Gid& mgid,
                               const config::SaLimits& allowed) const {
  if (const Group* group = find(mgid); group != nullptr && group->configured) return true;
  if (memberships_ >= limits::memberships) return false;
  static const PortUsage unused;
  const auto found = usage_.find(sponsor);
  const PortUsage& usage = found == usage_.end() ? unused : found->second;
  return mgids::is_solicited_node(mgid)
             ? usage.memberships.size() - usage.limited < limits::shared_groups_per_port
             : usage.limited < allowed.groups_per_port;
}

const Member& MulticastGroups::join(const Gid& mgid, Guid name, const Member& member) {
  Group& group = groups_.at(mgid);
  const auto [entry, is_new] = group.members.try_emplace(name, member);
  if (is_new) {
    entry->second.state = 0;
    entry->second.limited = !group.configured && !mgids::is_solicited_node(mgid);
    add_usage({mgid, name}, entry->second);
  } else if (entry->second.sponsor != member.sponsor) {
    remove_usage({mgid, name}, entry->second);
    entry->second.sponsor = member.sponsor;
    entry->second.proxy = member.proxy;
    add_usage({mgid, name}, entry->second);
  }
  set_state(group, entry, entry->second.state | member.state);
  return entry->second;
}

void MulticastGroups::leave(Gid mgid, Guid name, std::uint8_t state) {
  const auto group = groups_.find(mgid);
  if (group == groups_.end()) return;
  const auto member = group->second.members.find(name);
  if (member == group->second.members.end()) return;
  set_state(group->second, member, member->second.state & ~state);
  remove_if_abandoned(mgid);
}

void MulticastGroups::forget(Guid port, std::optional<Guid> name) {
  const auto usage = usage_.find(port);
  if (usage == usage_.end()) return;
  const std::set<Membership> memberships = usage->second.memberships;
  for (const auto& [mgid, joined_as] : memberships) {
    if (!name || name == joined_as) leave(mgid, joined_as, every_join_state);
  }
}

void MulticastGroups::remove_abandoned() {
  for (auto at = groups_.begin(); at != groups_.end();) remove_if_abandoned(Gid{(at++)->first});
}

const std::set<MulticastGroups::Membership>& MulticastGroups::memberships_of(Guid port) const {
  static const std::set<Membership> none;
  const auto usage = usage_.find(port);
  return usage == usage_.end() ? none : usage->second.memberships;
}

void MulticastGroups::add_usage(const Membership& membership, const Member& member) {
  PortUsage& sponsor = usage_[member.sponsor];
  sponsor.memberships.insert(membership);
  if (member.limited) ++sponsor.limited;
  if (member.port != member.sponsor) usage_[member.port].memberships.insert(membership);
  ++memberships_;
}

void MulticastGroups::remove_usage(const Membership& membership, const Member& member) {
  if (member.limited) --usage_[member.sponsor].limited;
  for (const Guid port : {member.port, member.sponsor}) {
    auto& memberships = usage_[port].memberships;
    memberships.erase(membership);
    if (memberships.empty()) usage_.erase(port);
  }
  --memberships_;
}

void MulticastGroups::set_state(Group& group, std::map<Guid, Member>::iterator member,
                                std::uint8_t state) {
  const Member before = member->second;
  member->second.state = state;
  if ((state & join_state::any_full) != 0) ++group.full_members;
  if ((before.state & join_state::any_full) != 0) --group.full_members;
  if (state == 0) {
    remove_usage({group.mgid, member->first}, before);
    group.members.erase(member);
  }
  listener_.membership_changed(before.port);
  if (mlids_.update(group.mlid, before.port, before.state, state)) listener_.changed();
}

void MulticastGroups::remove_if_abandoned(const Gid& mgid) {
  Group& group = groups_.at(mgid);
  if (group.configured || group.full_members != 0) return;
  while (!group.members.empty()) set_state(group, group.members.begin(), 0);
  mlids_.release(group.mlid);
  listener_.created_or_deleted(group, SaTrap::group_deleted);
  groups_.erase(mgid);
}

}  // namespace weft::sa
