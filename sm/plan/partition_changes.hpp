// What a change of one partition means for the ports, and whether they have taken it.
#pragma once

#include <cstddef>
#include <vector>

#include "config/config.hpp"
#include "fabric/table_cache.hpp"
#include "ib/problem.hpp"

namespace weft::plan {

struct PartitionChanges {
  std::vector<PortId> ports;        // whose membership changes
  std::size_t tables{};             // theirs, and those of the switch ports that face them
  std::vector<Problem> changes;     // who gains or loses what
  std::vector<Problem> shortfalls;  // whose table has no room
};

PartitionChanges partition_changes(const Fabric& fabric, const config::Access& before,
                                   const config::Access& after, PKey partition);

// The end ports whose tables are not known to hold what the config gives them of this partition,
// and the switch ports that enforce anything else.
std::vector<PortId> ports_out_of_step(const Fabric& fabric, const config::Access& access,
                                      const TableCache& cache, PKey partition);

}  // namespace weft::plan
