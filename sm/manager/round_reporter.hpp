// Says how the master's rounds ended: it keeps the subnet's health and problems, logs when the
// subnet has settled, and makes the Outcome for those who asked for a sweep.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "sm/manager/retry_tracker.hpp"
#include "sm/manager/sm_context.hpp"
#include "sm/manager/sweep_scheduler.hpp"

namespace weft::sm {

class RoundReporter {
 public:
  explicit RoundReporter(SmContext& context) : context_{context} {}

  void begin_round(const SweepRequest& round);
  void note_lost_links(std::set<PortKey> links) { lost_links_.merge(links); }
  void note_writes(std::size_t writes) { writes_ += writes; }
  // What a new config does to hosts. It is logged when the subnet has settled.
  void note_changes(std::vector<Problem> changes);
  // `will_retry` means that another round follows, whose plan may solve these problems.
  void update_problems(const plan::Plan& plan, const RetryTracker& retries,
                       const plan::IgnoredWrites& ignored, bool will_retry);
  // After the last of a series of rounds. It leaves in `round` the waiters that get the outcome
  // now. There is no outcome while it is not known whether the subnet is up or degraded.
  std::optional<Outcome> settle(const plan::Plan& plan, SweepRequest& round);
  // In place of settle(), while more rounds follow. Devices that keep failing may make them
  // endless, so commands that have waited long get the outcome so far, with those problems.
  std::optional<Outcome> outcome_if_overdue(const SweepRequest& round);
  void release_waiters(std::vector<OutcomeHandler>& to);

  [[nodiscard]] bool has_settled() const { return has_settled_; }
  [[nodiscard]] Health health() const;
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }
  // The outcome of the last new config, or else of the first rounds.
  [[nodiscard]] const Outcome& last_change() const { return last_change_; }

 private:
  void log(const Outcome& outcome, bool only_groups_changed);

  SmContext& context_;
  std::vector<Problem> problems_;
  bool has_settled_{}, is_down_{}, reported_down_{};
  Outcome last_change_;

  // Since the subnet last settled.
  std::optional<Time> started_, awaited_since_;
  std::size_t writes_{};
  std::vector<Problem> changes_;
  bool has_new_config_{};
  std::set<PortKey> lost_links_;
  bool has_changed_{};  // false if there were only retries, and they changed no problem

  // Rounds do not wait for silent ports, but a start or a heavy sweep does, since such a port may
  // only be slow. Its outcome includes the rounds that ran meanwhile.
  std::vector<OutcomeHandler> awaiting_probes_;
  Outcome while_awaiting_;
};

}  // namespace weft::sm
