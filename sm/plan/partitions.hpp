// Computes the P_Key table of each port, and where switches enforce partitions, as the P_Key
// manager of OpenSM does.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "config/config.hpp"
#include "fabric/memberships.hpp"
#include "fabric/table_cache.hpp"
#include "ib/problem.hpp"
#include "sm/plan/programmed_attributes.hpp"

namespace weft::plan {

struct Enforcement {
  bool inbound{};
  bool outbound{};

  bool operator==(const Enforcement&) const = default;
};

using PKeysByPort = std::map<Guid, std::vector<PKey>>;

struct PartitionPlan {
  Memberships memberships;
  std::vector<BlockWrite> blocks;        // all that is wanted, stale or not
  std::vector<Enforcement> enforcement;  // by PortId
  // End ports whose table could not be read. They are left alone, and must not go Active.
  std::vector<PortId> unknown;
  // End ports that take no new table, and may hold a key that they have no right to.
  std::vector<PortId> unsafe;
  std::vector<Problem> shortfalls;
  // While partitions are withheld: the tables of the ports in service, as the last master left
  // them.
  std::shared_ptr<const PKeysByPort> inherited;
};

// The blocks that must be read before planning, so that no key in use changes its index.
std::vector<BlockPlace> pkey_blocks_to_read(const Fabric& fabric, const config::Access& config,
                                            const TableCache& cache);

// Never gives a P_Key to a port that is no member. A port with a fault is planned for with the
// table that it has, though `blocks` still has the one that it should get.
PartitionPlan plan_partitions(const Fabric& fabric, const config::Access& config,
                              const TableCache& cache, const Faults& faults = {});

// For partitions that are withheld. The tables in the fabric stay, and a host that reboots gets its
// table back. But a port that is out of service, perhaps for that very reason, does not come back
// with a key that the config denies it.
PartitionPlan plan_partitions_as_found(const Fabric& fabric, const config::Access& withheld,
                                       const TableCache& cache, const Faults& faults,
                                       const PartitionPlan* previous);

// Who gains or loses which partition, for a dry run.
std::vector<Problem> membership_changes(const Fabric& fabric, const TableCache& cache,
                                        const PartitionPlan& plan);

}  // namespace weft::plan
