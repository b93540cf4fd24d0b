#include "sm/manager/drain_queue.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "sm/manager/drain_checks.hpp"

namespace weft::sm {

void DrainQueue::add(DrainOrder order, std::string asker, OutcomeHandler done) {
  jobs_.push_back({std::move(order), std::move(asker), std::move(done), context_.now()});
  if (jobs_.size() == 1) start();
}

// The switches that will need new tables are read first, as one of them may have gone silent.
void DrainQueue::start() {
  const DrainOrder& order = jobs_.front().order;
  const Fabric& fabric = *context_.fabric();
  SweepRequest round;
  for (const PortId place : places_in(fabric, order)) {
    for (const PortId port : plan::entrances_of(fabric, place)) {
      round.suspects.end_ports.insert(fabric.key(fabric.end_port_of(port)));
    }
  }
  if (StateManager* master = role_.master(); master != nullptr && !order.dry_run) {
    master->retry_all();
  }
  after_round(std::move(round), &DrainQueue::plan_trial);
}

void DrainQueue::after_round(SweepRequest round, Step next) {
  const auto go_on = [this, next](const Outcome& outcome) {
    StateManager* master = role_.master();
    if (master == nullptr || outcome.refusal) return refuse(role_.why_not_master());
    Job& job = jobs_.front();
    job.outcome.writes += outcome.writes;
    job.outcome.problems = outcome.problems;
    (this->*next)(*master);
  };
  StateManager* master = role_.master();
  if (master == nullptr) return refuse(role_.why_not_master());
  round.waiters = {lifetime_.guard(go_on)};
  master->request(round);
}

void DrainQueue::plan_trial(StateManager& master) {
  Job& job = jobs_.front();
  const Fabric& fabric = *context_.fabric();
  job.outcome.writes = 0;
  job.before = context_.stored().drained;
  job.after = drained_after(fabric, job.before, job.order);
  if (job.order.undrains && !job.order.dry_run) return write(master);
  if (const auto why = why_hosts_need(fabric, job.before, job.order)) return refuse(*why);

  RoundPlanner::Job trial = master.next_job();
  trial.is_dry_run = true;
  trial.drained = job.after;
  if (job.order.undrains)
    trial.inputs.undrained = {job.order.places.begin(), job.order.places.end()};
  trial_.emplace(context_).start_from(master.planner());
  trial_->make_plan(std::move(trial), std::make_shared<const DeviceCache>(master.cache()),
                    [this](const std::shared_ptr<RoundPlanner::Result>& result) {
                      StateManager* still = role_.master();
                      if (still == nullptr) return refuse(role_.why_not_master());
                      // Mastership was lost and regained meanwhile.
                      if (still->plan() == nullptr) return start();
                      judge_trial(*still, *trial_->plan(), *result);
                    });
}

void DrainQueue::judge_trial(StateManager& master, const plan::Plan& trial,
                             RoundPlanner::Result& result) {
  Job& job = jobs_.front();
  if (const auto why = why_plan_keeps_traffic(*master.plan(), trial, result.changes, job.order)) {
    return refuse(*why);
  }
  if (!job.order.dry_run) {
    trial_.reset();
    return write(master);
  }
  job.outcome.writes = result.changes.size();
  job.outcome.changes = drain_in_words(*trial.fabric, job.before, job.order, plan::Mood::would);
  std::ranges::move(result.description, std::back_inserter(job.outcome.changes));
  finish();
}

// It is stored first, so that no crash leaves a switch without routes and yet not drained.
void DrainQueue::write(StateManager& master) {
  Job& job = jobs_.front();
  // Another SM's drains may have been merged in while the trial was planned.
  job.before = context_.stored().drained;
  job.after = drained_after(*context_.fabric(), job.before, job.order);
  context_.store(&StoredState::drained, job.after);
  job.is_stored = true;
  SweepRequest round;
  if (job.order.undrains) {
    round.undrained = {job.order.places.begin(), job.order.places.end()};
  } else {
    master.undo_rounds_if(std::bind_front(&DrainQueue::must_undo, this, master.plan()->faults));
  }
  after_round(std::move(round), &DrainQueue::check_tables);
}

// Planning around a switch that refuses its new tables would cost its hosts bandwidth or multicast.
// So the drain is given up at the first failure, when that switch still has its old ones.
bool DrainQueue::must_undo(const plan::Faults& known, const SmpWriter::Result& result) {
  Job& job = jobs_.front();
  const Fabric& fabric = *context_.fabric();
  std::vector<PortId> failed;
  for (const auto& [fault, failure] : result.failures) {
    const bool is_forwarding =
        fault.setting == plan::Setting::lft || fault.setting == plan::Setting::mft;
    const auto port = fabric.find_port(fault.port);
    if (!is_forwarding || !port || known.contains(fault) || job.after.contains(fault.port))
      continue;
    if (std::ranges::count(failed, *port) == 0) failed.push_back(*port);
  }
  if (failed.empty()) return false;
  job.outcome.refusal = tables_not_taken(fabric, job.order, failed);
  unstore();
  return true;
}

void DrainQueue::check_tables(StateManager& master) {
  Job& job = jobs_.front();
  master.undo_rounds_if({});
  if (job.outcome.refusal) return refuse_when_stored(master);
  if (!job.order.undrains) {
    const auto why = why_tables_keep_traffic(*master.plan(), master.cache().tables, job.order);
    if (why) return take_back(*why);
  }
  await_storing();
}

// A standby that cannot store it is reported, but must not keep anyone from servicing a switch.
void DrainQueue::await_storing() {
  context_.when_stored(lifetime_.guard([this](const std::optional<Problem>& failure) {
    if (!failure) return acknowledge();
    jobs_.front().outcome.problems.push_back(*failure);
    context_.when_on_disk(lifetime_.guard([this](const std::optional<Problem>& own_failure) {
      const Job& job = jobs_.front();
      if (!own_failure || job.order.undrains || role_.master() == nullptr) return acknowledge();
      take_back(drain_refused(
          *context_.fabric(), job.order,
          fmt::format("that could not be stored ({}: {})", own_failure->place, own_failure->fault),
          own_failure->cure));
    }));
  }));
}

// Only this job's places, as the others may have changed since.
void DrainQueue::unstore() {
  const Job& job = jobs_.front();
  std::set<PortKey> drained = context_.stored().drained;
  std::erase_if(drained,
                [&](PortKey key) { return job.after.contains(key) && !job.before.contains(key); });
  context_.store(&StoredState::drained, drained);
}

void DrainQueue::take_back(Problem why) {
  Job& job = jobs_.front();
  job.outcome.refusal = std::move(why);
  unstore();
  SweepRequest round;
  std::ranges::set_difference(job.after, job.before,
                              std::inserter(round.undrained, round.undrained.end()));
  after_round(std::move(round), &DrainQueue::refuse_when_stored);
}

void DrainQueue::refuse_when_stored(StateManager&) {
  jobs_.front().is_stored = false;
  context_.when_stored(lifetime_.guard([this](const std::optional<Problem>&) {
    const Job& job = jobs_.front();
    context_.report(Severity::warning, with_asker(*job.outcome.refusal, job.asker));
    refuse(*job.outcome.refusal);
  }));
}

void DrainQueue::acknowledge() {
  Job& job = jobs_.front();
  job.outcome.changes = drain_in_words(*context_.fabric(), job.before, job.order, plan::Mood::did);
  for (const Problem& change : job.outcome.changes) {
    if (job.before == job.after || change.code == "not-drained") continue;
    context_.report(Severity::info, with_asker(change, job.asker));
  }
  finish();
}

void DrainQueue::refuse(Problem why) {
  Job& job = jobs_.front();
  if (job.is_stored && !job.outcome.refusal) {
    why = {"outcome-unknown", context_.local_name(),
           "stopped being the master before it had checked the switches' tables",
           "Give the command again."};
  }
  job.outcome = {.refusal = job.outcome.refusal.value_or(std::move(why))};
  finish();
}

void DrainQueue::finish() {
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  trial_.reset();
  job.outcome.took = context_.now() - job.started;
  if (!jobs_.empty()) context_.executor.at(context_.now(), lifetime_.guard([this] { start(); }));
  job.done(job.outcome);
}

}  // namespace weft::sm
