#include "sm/manager/round_reporter.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.hpp"
#include "discovery/gaps.hpp"
#include "fabric/names.hpp"
#include "sm/manager/fault_report.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {

void RoundReporter::begin_round(const SweepRequest& round) {
  if (!started_) started_ = context_.now();
  has_changed_ |= !round.only_retries;
}

void RoundReporter::note_changes(std::vector<Problem> changes) {
  has_new_config_ = true;
  std::ranges::move(changes, std::back_inserter(changes_));
}

void RoundReporter::update_problems(const plan::Plan& plan, const RetryTracker& retries,
                                    const plan::IgnoredWrites& ignored, bool will_retry) {
  // A subnet that does not settle has its problems reported after this long all the same.
  constexpr Duration longest_delay = 2s;
  if (will_retry && context_.now() - *started_ <= longest_delay) return;
  auto problems = discovery::gaps_in(*context_.fabric(), context_.discovery.silent_ports());
  is_down_ =
      plan.outage.pairs_lost == plan.outage.pairs() && plan.outage.hosts + problems.size() > 1;
  std::ranges::move(plan.shortfalls(), std::back_inserter(problems));
  std::ranges::move(describe_faults(plan, retries.to_report(), ignored),
                    std::back_inserter(problems));
  has_changed_ |= problems != problems_;
  context_.report_new(problems_, std::move(problems));
}

std::optional<Outcome> RoundReporter::outcome_if_overdue(const SweepRequest& round) {
  constexpr Duration longest_wait = 30s;
  if (round.waiters.empty() || !has_settled_ || problems_.empty()) return std::nullopt;
  if (!awaited_since_) awaited_since_ = context_.now();
  if (context_.now() - *awaited_since_ < longest_wait) return std::nullopt;
  const Duration took = context_.now() - *std::exchange(awaited_since_, std::nullopt);
  return Outcome{.writes = writes_, .changes = changes_, .problems = problems_, .took = took};
}

std::optional<Outcome> RoundReporter::settle(const plan::Plan& plan, SweepRequest& round) {
  awaited_since_.reset();
  const bool is_probing = !context_.discovery.silent_ports().are_all_settled();
  if (is_probing && (!has_settled_ || round.suspects.everything)) {
    std::ranges::move(std::exchange(round.waiters, {}), std::back_inserter(awaiting_probes_));
    if (!has_settled_ && problems_.empty()) return std::nullopt;
  }
  Outcome outcome{.writes = std::exchange(writes_, 0),
                  .changes = std::exchange(changes_, {}),
                  .problems = problems_,
                  .took = context_.now() - *std::exchange(started_, std::nullopt)};
  for (Problem& change : plan::collapsed(outcome.changes)) {
    context_.report(Severity::info, std::move(change));
  }
  if (std::exchange(has_new_config_, false) || !has_settled_) last_change_ = outcome;
  log(outcome, plan.only_groups_changed);
  if (!is_probing) release_waiters(round.waiters);
  if (!awaiting_probes_.empty()) {
    while_awaiting_.writes += outcome.writes;
    while_awaiting_.took += outcome.took;
    std::ranges::copy(outcome.changes, std::back_inserter(while_awaiting_.changes));
  }
  return outcome;
}

void RoundReporter::log(const Outcome& outcome, bool only_groups_changed) {
  const bool is_first = !std::exchange(has_settled_, true);
  const bool was_down = std::exchange(reported_down_, is_down_);
  const bool has_changed = std::exchange(has_changed_, false);
  const Fabric& fabric = *context_.fabric();
  std::vector<PortId> lost;
  for (const PortKey key : std::exchange(lost_links_, {})) {
    const auto port = fabric.find_port(key);
    if (port && !fabric[*port].is_cabled()) lost.push_back(*port);
  }
  const std::string effort =
      fmt::format("{} in {} ms", counted(outcome.writes, "write"), outcome.took / 1ms);
  const std::string_view but = problems_.empty() ? "" : ", but degraded";
  if (is_down_) {
    if (was_down) return;
    context_.report(Severity::error, {"subnet-down", "subnet", "is down: no two hosts can talk",
                                      "`weft status` lists the causes."});
  } else if (is_first || was_down) {
    context_.report(Severity::info,
                    {"subnet-up", "subnet", fmt::format("is up{}, after {}", but, effort)});
  } else if (has_changed && outcome.writes > 0 && !only_groups_changed) {
    const std::string what =
        lost.empty() ? "reconfigured" : "rerouted around " + names_of(fabric, lost);
    context_.report(Severity::info,
                    {"subnet-updated", "subnet", fmt::format("{}{}: {}", what, but, effort), "",
                     fabric.keys(lost)});
  }
}

void RoundReporter::release_waiters(std::vector<OutcomeHandler>& to) {
  const Outcome earlier = std::exchange(while_awaiting_, {});
  for (OutcomeHandler& waiter : std::exchange(awaiting_probes_, {})) {
    to.emplace_back([earlier, waiter = std::move(waiter)](Outcome outcome) {
      outcome.writes += earlier.writes;
      outcome.took += earlier.took;
      outcome.changes.insert(outcome.changes.begin(), earlier.changes.begin(),
                             earlier.changes.end());
      waiter(outcome);
    });
  }
}

Health RoundReporter::health() const {
  if (!has_settled_) return Health::starting;
  if (is_down_) return Health::down;
  return problems_.empty() ? Health::up : Health::degraded;
}

}  // namespace weft::sm
