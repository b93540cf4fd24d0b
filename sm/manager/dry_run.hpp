// A round that stops before the first Set. It discovers the fabric for itself, and plans as
// the running master would, or else as a master would that starts now.
#pragma once

#include <set>

#include "discovery/table_reader.hpp"
#include "sm/manager/reload_effects.hpp"
#include "sm/manager/state_manager.hpp"

namespace weft::sm {

class DryRun {
 public:
  struct Basis {
    std::function<StateManager*()> master;  // null unless this SM is the master
    ConfigPointer in_force;                 // null if this SM has not joined the election
    std::optional<Guid> for_master;         // plan as the master at this other port would
    bool may_withhold{};                    // that master is not sure of the partitions in force
  };

  DryRun(SmContext& context, ConfigPointer config, Basis basis);

  // This object may be destroyed in `done`.
  void start(OutcomeHandler done);

 private:
  [[nodiscard]] StateManager* running_master() const;
  void read_tables();
  void read_vendor_attributes();
  void plan();
  void finish(RoundPlanner::Result& result);

  SmContext& context_;
  ConfigPointer config_;
  Basis basis_;
  discovery::Discovery discovery_;
  discovery::TableReader reader_;
  std::shared_ptr<const Fabric> fabric_;
  std::shared_ptr<DeviceCache> cache_ = std::make_shared<DeviceCache>();
  RoundPlanner planner_;
  MembersByMgid members_found_;
  std::set<Guid> adaptive_switches_;
  std::set<PortId> fdr10_changes_;
  mad::Batch batch_;
  OutcomeHandler done_;
};

}  // namespace weft::sm
