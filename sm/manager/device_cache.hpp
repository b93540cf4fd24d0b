// What the master knows of each device beyond the Fabric: the table blocks that it has, and the
// settings that it ignores. Only what differs from this is written.
#pragma once

#include <set>
#include <vector>

#include "sm/plan/diff.hpp"

namespace weft::sm {

// Devices are named by port GUID.
class DeviceCache {
 public:
  // The device may have restarted, or someone else has written to it.
  void invalidate(Guid device) {
    tables.forget(device);
    read_again(device);
    plan_is_written = false;
  }

  void invalidate_all(const Fabric& fabric) {
    for (const PortId port : fabric.end_ports()) tables.forget(fabric[port].guid);
    read_all_again();
    plan_is_written = false;
  }

  // A switch's LFT and MFT are read once. These have the unknown blocks read in the next round.
  void read_again(Guid device) { switches_read_.erase(device); }
  void read_all_again() { switches_read_.clear(); }

  // What to read before planning. From now on these switches count as read.
  std::vector<BlockPlace> blocks_to_read(const Fabric& fabric, const config::Config& config) {
    std::vector<NodeId> unread;
    for (const NodeId id : fabric.switches()) {
      const Guid device = fabric[fabric[id].first_port].guid;
      if (!fabric[id].silent && switches_read_.insert(device).second) unread.push_back(id);
    }
    return plan::blocks_to_read({fabric, config, tables, unread});
  }

  TableCache tables;
  plan::IgnoredWrites ignored;
  // The devices have all of the last plan, except for the faults that it allows for.
  bool plan_is_written{};

 private:
  std::set<Guid> switches_read_;
};

}  // namespace weft::sm
