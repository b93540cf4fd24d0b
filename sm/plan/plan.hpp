// Computes how the subnet should be configured: LIDs, PortInfo, P_Keys, LFTs and MFTs. A plan is a
// pure function of its inputs. A part whose inputs have not changed is shared with the last plan.
#pragma once

#include <memory>
#include <set>

#include "fabric/aliases.hpp"
#include "sm/plan/drains.hpp"
#include "sm/plan/exclusions.hpp"
#include "sm/plan/lft_plan.hpp"
#include "sm/plan/lids.hpp"
#include "sm/plan/mft_plan.hpp"
#include "sm/plan/partitions.hpp"
#include "sm/plan/port_settings.hpp"

namespace weft::plan {

struct Plan {
  std::shared_ptr<const Fabric> fabric;
  std::shared_ptr<const config::Config> config;
  Faults faults;
  std::vector<PortId> avoided;

  std::uint64_t prefix{};
  std::shared_ptr<const Addresses> addresses;
  std::shared_ptr<const LftPlan> unicast;
  std::shared_ptr<const MftPlan> multicast;
  std::shared_ptr<const PartitionPlan> partitions;
  std::shared_ptr<const PortPlan> ports;
  std::shared_ptr<const ExcludedDevices> exclusions;
  std::shared_ptr<const FrozenLfts> frozen;  // null if every switch in service takes its LFT
  std::set<PortKey> leaking;  // switches that unicast avoids for as long as they take no MFT
  Aliases aliases;
  Outage outage;
  std::map<PortKey, CrossingRoutes> drained;  // those in the fabric, with what still crosses each

  bool timeout_changed{};  // subnet_timeout has been changed by a reload
  // The config would give hosts more access than they were found with, so it waits for a reload.
  bool partitions_withheld{};
  bool only_groups_changed{};
  std::vector<Problem> address_shortfalls;
  std::vector<Finding> notes;  // events to log, from the parts that were computed anew

  [[nodiscard]] std::vector<Problem> shortfalls() const;
  // What still crosses a drained place, in words; empty if nothing does.
  [[nodiscard]] std::string traffic_across(PortKey drained_place) const;
  // What the switches will forward by.
  [[nodiscard]] std::shared_ptr<const Lfts> lfts() const;
};

struct Inputs {
  std::shared_ptr<const Fabric> fabric;
  std::shared_ptr<const config::Config> config;
  std::shared_ptr<const TableCache> cache;
  std::shared_ptr<const Leases> leases;
  GroupMembers groups;
  Aliases aliases;
  std::set<PortKey> avoided;    // cables by either end; port 0 stands for all of a switch's
  std::set<PortKey> drained;    // likewise, and the last to be used if there is no other way
  std::set<PortKey> undrained;  // routes are to return to these now
  Faults faults;                // settings that ports keep failing to take
  std::shared_ptr<const Plan> previous;
  bool previous_is_written{};  // completely, and no device has lost anything since
  bool rebalance{};
  bool inherited{};         // the fabric was another master's, and no operator has reloaded since
  bool knows_partitions{};  // these are the partitions that the other master went by
  Time now{};
  InheritedRoutes inherited_routes;
};

Plan make_plan(const Inputs& inputs);

// Whether the SM's own port is out of service, while some other host is there to need the SA.
bool is_sa_cut_off(const Plan& plan);

}  // namespace weft::plan
