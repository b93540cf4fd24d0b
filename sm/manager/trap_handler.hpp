// Handles every trap that reaches the SM. The master sends TrapRepress, sweeps only the node that
// the trap concerns, logs the errors that it tells of, and passes it on to the SA's subscribers.
#pragma once

#include <map>
#include <set>

#include "sm/manager/light_sweep.hpp"
#include "sm/manager/state_manager.hpp"

namespace weft::sm {

// A cable's two ends report within moments of each other. After this delay, one round serves both.
inline constexpr Duration link_change_delay = 3ms;

class TrapHandler {
 public:
  TrapHandler(SmContext& context, StateManager& state_manager, LightSweep& light_sweep,
              RemoteSms& sms)
      : context_{context}, state_manager_{state_manager}, light_sweep_{light_sweep}, sms_{sms} {}

  void on_trap(const mad::Packet& packet);

 private:
  // The recent traps of one port.
  struct History {
    Time since{};
    unsigned traps{};
    bool is_storm{};
    std::set<mad::TrapNumber> logged;
  };

  Duration wait_for_link_changes();
  void count_trap(History& history, const Fabric& fabric, PortId issuer);

  SmContext& context_;
  StateManager& state_manager_;
  LightSweep& light_sweep_;
  RemoteSms& sms_;
  std::map<Lid, History> histories_;  // unknown ports share one
  Time round_due_{}, rounds_paid_at_{};
};

void on_trap_while_not_master(SmContext& context, const mad::Packet& packet);

}  // namespace weft::sm
