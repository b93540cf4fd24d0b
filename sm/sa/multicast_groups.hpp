// The multicast groups and their members. McMemberRecords checks the requests that change them.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "base/executor.hpp"
#include "ib/problem.hpp"
#include "sm/sa/mlid_table.hpp"
#include "sm/sa/status.hpp"
#include "sm/sa/subnet_view.hpp"

namespace weft::sa {

// What all members of a group must agree on.
struct GroupParams : config::Group {
  PKey key{};  // with the membership bit
  std::uint8_t hop_limit{};
  std::uint8_t life{};

  bool operator==(const GroupParams&) const = default;
};

struct Member {
  Guid port{};
  Guid sponsor{};  // the port whose limit this counts against
  bool proxy{};
  std::uint8_t state{};
  bool limited{};  // counts against groups_per_port
};

struct Group : GroupParams {
  Lid mlid{};
  bool configured{};
  std::map<Guid, Member> members;  // by the GUID or alias that joined
  std::size_t full_members{};      // including send-only full members

  [[nodiscard]] const GroupParams& params() const { return *this; }
  [[nodiscard]] bool has(Guid name, Guid sponsor) const {
    const auto member = members.find(name);
    return member != members.end() && member->second.sponsor == sponsor;
  }
};

// The default partition's come first, and so get the first MLIDs.
std::vector<GroupParams> configured_groups(const SubnetView& subnet);
// The groups that IPoIB created with a broadcast group's parameters change with it.
bool follows_broadcast_group(const Group& group, const Gid& broadcast);

class MulticastGroups {
 public:
  struct Listener {
    Task changed;  // MlidTable::members() has changed
    std::function<void(const Group&, SaTrap)> created_or_deleted;
    std::function<void(Guid port)> must_rejoin;  // the parameters of one of its groups changed
    EventSink report;
    std::function<void(Guid port)> membership_changed = [](Guid) {};
  };

  using Membership = std::pair<Gid, Guid>;  // a group, and the GUID or alias that joined it

  MulticastGroups(MlidTable mlids, Listener listener);

  [[nodiscard]] const std::map<Gid, Group>& all() const { return groups_; }
  [[nodiscard]] const Group* find(const Gid& mgid) const;
  [[nodiscard]] const MlidTable& mlids() const { return mlids_; }
  void end_inheritance() { mlids_.end_inheritance(); }

  // Creates the configured groups, and drops members that have gone or lost their partition.
  void reconcile(const SubnetView& subnet);

  // Returns null if no MLID is free. A full member must join at once, unless it is configured.
  const Group* create(const GroupParams& params, bool configured = false);
  // Whether the sponsor's limits allow it one more membership of such a group.
  [[nodiscard]] bool has_room(Guid sponsor, const Gid& mgid, const config::SaLimits& allowed) const;
  // Adds the member's state to any that it has, and ends the rights of any earlier sponsor.
  const Member& join(const Gid& mgid, Guid name, const Member& member);
  // Clears these bits. The group goes with its last full member, unless it is configured.
  void leave(Gid mgid, Guid name, std::uint8_t state);
  // Ends the port's own and sponsored memberships, or only those of one of its GUIDs.
  void forget(Guid port, std::optional<Guid> name = {});
  // Removes the groups that are not configured and have no full member.
  void remove_abandoned();
  // The port's own, and those that it sponsors.
  [[nodiscard]] const std::set<Membership>& memberships_of(Guid port) const;

 private:
  struct PortUsage {
    std::set<Membership> memberships;
    unsigned limited{};
  };

  void add_usage(const Membership& membership, const Member& member);
  void remove_usage(const Membership& membership, const Member& member);
  void set_state(Group& group, std::map<Guid, Member>::iterator member, std::uint8_t state);
  void remove_if_abandoned(const Gid& mgid);
  void configure(const GroupParams& params);
  void change_params(Group& group, const GroupParams& params);

  std::map<Gid, Group> groups_;
  std::unordered_map<Guid, PortUsage> usage_;  // by port
  std::size_t memberships_{};
  std::set<Gid> without_mlid_;  // configured, and reported
  MlidTable mlids_;
  Listener listener_;
};

}  // namespace weft::sa
