#include "sm/manager/round_planner.hpp"

#include <utility>

#include "sm/manager/bad_links.hpp"

namespace weft::sm {

void RoundPlanner::make_plan(Job job, std::shared_ptr<const DeviceCache> cache,
                             std::function<void(std::shared_ptr<Result>)> done) {
  plan::Inputs& inputs = job.inputs;
  inputs.cache = {cache, &cache->tables};
  // Leases are forgotten, expire, and come from other SMs outside the rounds.
  must_renew_ |=
      std::exchange(changes_taken_, context_.changes_taken()) != context_.changes_taken();
  if (must_renew_ || leases_->size() != context_.stored().leases.size()) {
    leases_ = std::make_shared<const plan::Leases>(context_.stored().leases);
  }
  inputs.leases = leases_;
  if (!job.is_dry_run) review_bad_links(context_);
  inputs.avoided = context_.flapping_links.avoided(context_.now());
  inputs.drained = job.drained.value_or(context_.stored().drained);
  inputs.previous = plan_;
  inputs.previous_is_written = cache->plan_is_written;
  inputs.now = context_.now();

  const bool is_dry_run = job.is_dry_run;
  const auto next = std::make_shared<plan::Plan>();
  const auto result = std::make_shared<Result>();
  context_.executor.offload(
      [=, job = std::move(job)]() mutable {
        const plan::Inputs given = std::move(job.inputs);
        *next = plan::make_plan(given);
        result->changes =
            plan::diff({.plan = *next,
                        .cache = cache->tables,
                        .written = given.previous_is_written ? given.previous.get() : nullptr,
                        .ignored = cache->ignored,
                        .to_reregister = job.to_reregister,
                        .for_dry_run = is_dry_run});
        if (!is_dry_run && !job.describes) return;
        result->description = plan::describe(*next, cache->tables, result->changes,
                                             is_dry_run ? plan::Mood::would : plan::Mood::did);
      },
      lifetime_.guard([=, this, done = std::move(done)] {
        if (!is_dry_run) store_and_report(*next);
        plan_ = next;
        done(result);
      }));
}

void RoundPlanner::store_and_report(const plan::Plan& next) {
  if (std::exchange(must_renew_, false) || !plan_ || plan_->addresses != next.addresses) {
    leases_ = std::make_shared<const plan::Leases>(
        plan::renewed(context_.stored().leases, *next.fabric, *next.addresses));
    context_.store(&StoredState::leases, *leases_);
  }
  for (const Finding& note : next.notes) context_.report(note.severity, note.what);
}

}  // namespace weft::sm
