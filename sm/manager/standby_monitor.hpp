// The work of a standby SM. It sweeps the fabric and stores the LIDs and MLIDs, so that a takeover
// changes none of them. It warns if its partitions differ from the fabric's, and feeds
// IdleMasterCheck. A copy of a Weft master's view stands in for the periodic sweeps.
#pragma once

#include "discovery/table_reader.hpp"
#include "sm/manager/election_driver.hpp"
#include "sm/manager/idle_master_check.hpp"
#include "sm/manager/view_receiver.hpp"

namespace weft::sm {

class StandbyMonitor {
 public:
  StandbyMonitor(SmContext& context, ElectionDriver& election, ViewReceiver& views);

  void sweep_soon(Duration delay = {});
  void on_new_view();
  [[nodiscard]] std::vector<Problem> problems() const;
  [[nodiscard]] Health health() const;

 private:
  void look_again(Duration delay);
  void sweep();
  void check_subnet();
  [[nodiscard]] bool compares_partitions() const;
  [[nodiscard]] std::vector<Problem> partition_problems() const;
  void ask_sa();

  SmContext& context_;
  ElectionDriver& election_;
  ViewReceiver& views_;
  discovery::TableReader reader_;
  mad::Batch queries_;
  IdleMasterCheck idle_check_;
  Alarm sweep_alarm_, sa_alarm_;
  std::optional<view::Stamp> swept_version_;
  Time sweep_started_{};
  bool is_busy_{}, must_sweep_{}, has_new_view_{};
  Time next_view_{}, next_own_look_{};
  std::shared_ptr<const Fabric> fabric_;
  TableCache pkey_tables_;
  std::vector<Problem> last_differences_, problems_;
};

}  // namespace weft::sm
