// Keeps the view of a subnet that another SM manages, by Gets alone.
//
// No trap comes here, and the master clears PortStateChange as soon as it is set. So a light sweep
// also reads the PortInfo of the ports themselves: all of a small fabric, and a large one in turns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "mad/feed.hpp"
#include "sm/manager/silent_port_prober.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class MonitorRole {
 public:
  explicit MonitorRole(SmContext& context);

  // Runs a heavy sweep.
  void sweep(OutcomeHandler done);
  // Fills in the health, the problems and the SMs.
  void describe(Status& status) const;
  // The answer to a command that only an SM can carry out.
  [[nodiscard]] Problem refusal() const;

 private:
  void suspect(const discovery::Suspects& suspects);
  void run_sweep();
  void end_sweep();
  void tick();
  void light_sweep();
  void read_switch(const Fabric& fabric, NodeId node);
  void read_port(const Fabric& fabric, PortId port);
  void read_sms();

  SmContext& context_;
  Alarm tick_, next_sweep_;
  mad::Feed reads_;
  mad::Batch polls_;
  SilentPortProber prober_;
  discovery::Suspects suspects_;
  std::vector<OutcomeHandler> waiters_, current_waiters_;
  std::map<Guid, KnownSm> sms_;
  std::map<Guid, unsigned> missed_polls_;
  std::vector<PortId> unsettled_;  // in Init or Armed
  std::size_t next_port_{};
  Time last_light_sweep_{}, next_heavy_sweep_{};
  bool is_sweeping_{}, is_reading_{}, has_swept_{}, joins_hosts_{};
};

}  // namespace weft::sm
