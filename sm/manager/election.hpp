// The SM state machine, which decides who is the master. It does no I/O: each call is told the time
// and what is known of the subnet, and returns actions, which ElectionDriver carries out.
//
// It departs from the standard twice. A master keeps the subnet against a standby of equal
// priority, whatever their GUIDs. And when there is no master, a better standby is given only a
// moment to take over: OpenSM needs a minute to notice, and is handed the subnet meanwhile.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "mad/attributes.hpp"
#include "sm/manager/remote_sms.hpp"

namespace weft::sm {

class Election {
 public:
  struct Inputs {
    Time now;
    const config::Config& config;
    const RemoteSmMap& remote_sms;
    Guid local_port{};
    bool link_is_up{};
    std::size_t end_ports{};
    std::size_t silent_ports{};  // these have a link, and nothing answers behind it
  };

  // Start a heavy sweep, and call on_sweep_done() at its end.
  struct Sweep {
    bool waits_for_silent_ports{};
  };
  // Cancel any sweep, and start the work of this state. A master can enter its state anew.
  struct Enter {
    SmState state{};
    bool sweep_is_fresh{};  // a new master need not sweep again
  };
  // Send Set(SMInfo). The reply to a HANDOVER goes to on_handover_reply().
  struct SetSmInfo {
    Guid to{};
    mad::SmCommand command{};
    SmInfo info;
  };
  // Trap 144 makes a master read our SMInfo. Not every port sends one of its own accord.
  struct SendTrap144 {
    Lid master{};
  };
  // A handover has changed this SM's state since it was last polled.
  struct AssumeState {
    Guid sm{};
    SmState state{};
  };
  struct RecheckSms {};  // poll every SM again before the next decision
  struct Proceed {};     // this is the only master, so its round may go on
  // The master's pause was long enough for a takeover. It must sweep before it writes again.
  struct LookForMaster {};
  // A Finding is to be reported. If it has no place, it is about the local port.
  using Action = std::variant<Finding, Sweep, Enter, SetSmInfo, SendTrap144, AssumeState,
                              RecheckSms, Proceed, LookForMaster>;
  using Actions = std::vector<Action>;

  explicit Election(Time now) : started_{now}, state_{Discovering{.since = now}} {}

  // Call this after each poll's result, each poll interval, and each sweep.
  Actions decide(const Inputs& in);
  Actions discover(Time now);
  Actions stop();
  // A Set(SMInfo) from another SM. Returns nothing if it is refused.
  std::optional<Actions> on_command(const Inputs& in, mad::SmCommand command, const SmInfo& sender);
  // Hands over on request, to this SM or the best standby. Returns nothing if that is not ready.
  std::optional<Actions> hand_over(const Inputs& in, std::optional<Guid> to);
  Actions on_handover_reply(Time now, bool accepted);
  // This process did not run for a while, so another SM may have taken over.
  Actions on_pause(const Inputs& in, Duration pause);
  Actions on_local_port(Time now, bool set_by_another_sm);
  void on_sweep_done(Time now);
  // The sweep that LookForMaster asked for has ended.
  void on_looked();
  void on_polled(Time now) { last_polled_ = now; }
  // A master hands over to a better SM only while it has no round under way.
  void set_idle(bool is_idle);
  // A reload puts this SM's own priority and partitions in force.
  void on_reload();
  void stand_aside(bool aside) { shows_priority_0_ = aside && state() != SmState::master; }

  [[nodiscard]] SmState state() const;
  [[nodiscard]] SmInfo info(const Inputs& in) const;
  [[nodiscard]] bool may_write() const;
  [[nodiscard]] bool must_look() const;
  [[nodiscard]] bool delays_answer_to(const Inputs& in, Guid poller) const;
  [[nodiscard]] bool is_sweeping() const;
  // The SM that a standby follows, or the second master that a master waits for; else 0.
  [[nodiscard]] Guid leader() const;
  [[nodiscard]] bool has_met_master() const { return has_met_master_; }
  // Whether a standby may yet turn up for hand_over().
  [[nodiscard]] bool may_find_standby(const Inputs& in) const;

 private:
  struct NotActive {
    bool stopped{};  // for good, whereas another SM's DISABLE can be undone
  };
  struct Discovering {
    Time since, sweep_started, sweep_ended;
    bool is_sweeping{};
    unsigned stale_sweeps{};
  };
  struct Standby {
    Guid leader{};  // 0 if this SM may not be master, and knows of none that may
  };
  struct Master {
    // After a pause, a master writes nothing until it has read its own port and polled the SMs.
    enum class Check { none, local_port, remote_sms };
    Check after_pause{};
    bool must_look{};        // after a long one, it has to sweep as well
    bool may_be_replaced{};  // and until that has shown no other master
    std::optional<Time> outranked_since;
    Guid rival{};  // a second master; nothing is written until one of the two has handed over
    bool is_idle{};
  };

  Actions decide(const Inputs& in, Discovering& self);
  Actions decide(const Inputs& in, Standby& self);
  Actions decide(const Inputs& in, Master& self);
  [[nodiscard]] bool is_polled_by_hidden_sm(const Inputs& in, const Discovering& self) const;
  [[nodiscard]] bool is_sweep_stale(const Inputs& in, const Discovering& self) const;
  [[nodiscard]] const RemoteSm* better_candidate(const Inputs& in) const;

  [[nodiscard]] Duration patience_with(const Inputs& in, const RemoteSm& sm) const;
  [[nodiscard]] const RemoteSm* remote_master(const Inputs& in) const;
  [[nodiscard]] bool any_just_went_silent(const Inputs& in) const;
  [[nodiscard]] Duration longest_harmless_pause(const Inputs& in, Duration pause) const;

  Actions hold_back(const Inputs& in);
  Actions become_master(bool sweep_is_fresh);
  Actions become_standby(const Inputs& in, const RemoteSm& leader);
  Actions send_handover(const Inputs& in, const RemoteSm& to);
  Actions request_handover(Time now, const RemoteSm& master);
  Actions accept_handover(const Inputs& in, Guid sender);

  Time started_;
  std::variant<NotActive, Discovering, Standby, Master> state_;  // in the order of SmState

  // These outlast a change of state.
  std::optional<Guid> handing_over_to_;  // nothing is decided until it has replied
  std::optional<Time> masterless_since_, last_polled_;
  Time next_trap_144_{}, next_handover_{}, last_handed_over_to_us_{};
  bool shows_priority_0_{};  // so that a handover by request is not undone at once
  bool has_met_master_{};

  // An SM that lost the subnet through a pause does not ask for it back until it has run steadily.
  bool was_paused_as_master_{};
  unsigned losses_by_pause_{};
  Time holds_back_until_{};
};

// The problem of an SM that its master has sent DISABLE. It has no place yet.
Problem sm_disabled();

}  // namespace weft::sm
