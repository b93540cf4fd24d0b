// Decides when the master's next round starts. Rounds run one at a time, and all the requests that
// arrive before one starts are merged into it.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "discovery/discovery.hpp"
#include "sm/manager/hooks.hpp"

namespace weft::sm {

struct SweepRequest {
  discovery::Suspects suspects;  // what to read again; a heavy sweep if that is everything
  bool rebalance{};
  // Called when the subnet has settled, or when this SM is no longer the master.
  std::vector<OutcomeHandler> waiters;
  bool only_retries{};          // nothing has happened, but some failed write is due
  std::set<PortKey> undrained;  // routes are to return to these
  bool describes{};  // say what it does to hosts, even if the config is that of the last plan
};

class SweepScheduler {
 public:
  SweepScheduler(Executor& executor, Task start_round)
      : executor_{executor}, start_round_{std::move(start_round)}, alarm_{executor} {}

  void request(const SweepRequest& more, Duration delay) {
    const Time due = executor_.now() + delay;
    const bool is_sooner = !next_ || due < due_;
    if (!next_) next_ = SweepRequest{.only_retries = true};
    next_->only_retries &= more.only_retries;
    next_->suspects.merge(more.suspects);
    next_->rebalance |= more.rebalance;
    next_->describes |= more.describes;
    next_->undrained.insert(more.undrained.begin(), more.undrained.end());
    next_->waiters.insert(next_->waiters.end(), more.waiters.begin(), more.waiters.end());
    if (!is_sooner) return;
    due_ = due;
    if (!is_running_) set_alarm();
  }

  [[nodiscard]] const std::optional<SweepRequest>& pending() const { return next_; }
  SweepRequest take() { return std::exchange(next_, std::nullopt).value_or(SweepRequest{}); }

  [[nodiscard]] bool is_running() const { return is_running_; }
  void end_round() {
    is_running_ = false;
    if (next_) set_alarm();
  }

 private:
  void set_alarm() {
    alarm_.set(std::max(due_ - executor_.now(), Duration{}), [this] {
      is_running_ = true;
      start_round_();
    });
  }

  Executor& executor_;
  Task start_round_;
  Alarm alarm_;
  std::optional<SweepRequest> next_;
  Time due_{};
  bool is_running_{};
};

}  // namespace weft::sm
