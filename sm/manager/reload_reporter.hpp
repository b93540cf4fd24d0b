// Makes the outcome of a reload, and of its dry run, true of the whole subnet: a standby's reload
// writes nothing, unless it moves mastership or completes an edit of the policy.
#pragma once

#include <list>
#include <map>

#include "sm/manager/dry_run.hpp"

namespace weft::sm {

class ReloadReporter {
 public:
  // Calls the handler when the new master works, or after a time limit.
  using AwaitNewMaster = std::function<void(Time asked, const OutcomeHandler&)>;

  ReloadReporter(SmContext& context, const ElectionDriver& election,
                 std::function<StateManager*()> master, AwaitNewMaster await_new_master)
      : context_{context},
        election_{election},
        master_{std::move(master)},
        await_new_master_{std::move(await_new_master)} {}

  void preview(const ConfigPointer& file, OutcomeHandler done, bool force = false);
  // For a real reload of this file, before it is applied. If it will move mastership, the handler
  // that is returned waits for that, and adds it to the outcome.
  OutcomeHandler with_mastership(const ConfigPointer& file, OutcomeHandler done);
  void report_last_change(OutcomeHandler done);
  void on_master();
  void expect_priorities(std::map<Guid, std::uint8_t> priorities) {
    priorities_ = std::move(priorities);
  }

 private:
  // A reload that waits for mastership to move.
  struct Move {
    Time asked;
    KnownSm successor;
    Outcome outcome;
    OutcomeHandler done;
  };

  [[nodiscard]] std::optional<KnownSm> successor_with(const config::Config& config) const;
  void run_dry(ConfigPointer config, DryRun::Basis basis, OutcomeHandler done);
  void report_no_move(const Outcome& outcome, const OutcomeHandler& done) const;
  void await_move(const Move& move);
  void report_move(const Move& move);

  SmContext& context_;
  const ElectionDriver& election_;
  std::function<StateManager*()> master_;
  AwaitNewMaster await_new_master_;
  std::map<Guid, std::uint8_t> priorities_;  // of SMs that are reloaded together with this one
  std::list<DryRun> dry_runs_;
  bool expects_takeover_{};  // which is then to be described as a part of the reload
  Lifetime lifetime_;
};

}  // namespace weft::sm
