// Carries out drains and undrains, one at a time, so that two cannot each count on the other's way.
//
// A drain is first planned on trial. It is then stored and written, and answered only when the
// switches' tables show no traffic across it. If any of that fails, it is taken back.
#pragma once

#include <deque>
#include <optional>

#include "sm/manager/drain_order.hpp"
#include "sm/manager/state_manager.hpp"

namespace weft::sm {

class DrainQueue {
 public:
  struct Role {
    std::function<StateManager*()> master;  // null unless this SM is the master
    std::function<Problem()> why_not_master;
  };

  DrainQueue(SmContext& context, Role role) : context_{context}, role_{std::move(role)} {}

  void add(DrainOrder order, std::string asker, OutcomeHandler done);

 private:
  struct Job {
    DrainOrder order;
    std::string asker;
    OutcomeHandler done;
    Time started;
    std::set<PortKey> before, after;  // what is drained
    bool is_stored{};                 // `after` is
    Outcome outcome;
  };

  using Step = void (DrainQueue::*)(StateManager&);

  void start();
  void after_round(SweepRequest round, Step next);
  void plan_trial(StateManager& master);
  void judge_trial(StateManager& master, const plan::Plan& trial, RoundPlanner::Result& result);
  void write(StateManager& master);
  bool must_undo(const plan::Faults& known, const SmpWriter::Result& result);
  void check_tables(StateManager& master);
  void await_storing();
  void unstore();
  void take_back(Problem why);
  void refuse_when_stored(StateManager& master);
  void acknowledge();
  void refuse(Problem why);
  void finish();

  SmContext& context_;
  Role role_;
  std::deque<Job> jobs_;
  std::optional<RoundPlanner> trial_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
