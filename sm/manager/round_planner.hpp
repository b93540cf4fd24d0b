// Gathers the inputs of a plan, and computes the plan and its writes on the worker thread. A real
// round and a dry run both plan here.
#pragma once

#include "base/lifetime.hpp"
#include "sm/manager/device_cache.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class RoundPlanner {
 public:
  struct Job {
    plan::Inputs inputs;  // make_plan() adds what the context, the cache and the last plan say
    std::set<Guid> to_reregister;
    bool is_dry_run{};                         // nothing is stored or logged
    bool describes{};                          // as a dry run always does
    std::optional<std::set<PortKey>> drained;  // in place of what is stored
  };

  struct Result {
    plan::Changes changes;
    std::vector<Problem> description;  // of the changes
  };

  explicit RoundPlanner(SmContext& context)
      : context_{context}, leases_{std::make_shared<const plan::Leases>(context.stored().leases)} {}

  // The worker reads the cache, so nothing may change that until `done` runs.
  void make_plan(Job job, std::shared_ptr<const DeviceCache> cache,
                 std::function<void(std::shared_ptr<Result>)> done);
  // The next plan follows on from the other planner's last one.
  void start_from(const RoundPlanner& other) { go_back_to(other.plan_); }
  void go_back_to(std::shared_ptr<const plan::Plan> earlier) { plan_ = std::move(earlier); }
  [[nodiscard]] const std::shared_ptr<const plan::Plan>& shared_plan() const { return plan_; }
  // Null until the first plan has been made.
  [[nodiscard]] const plan::Plan* plan() const { return plan_.get(); }

 private:
  void store_and_report(const plan::Plan& next);

  SmContext& context_;
  std::shared_ptr<const plan::Leases> leases_;
  std::uint64_t changes_taken_ = context_.changes_taken();  // when the leases were read
  bool must_renew_{};
  std::shared_ptr<const plan::Plan> plan_;
  Lifetime lifetime_;  // the worker's job may outlast this object
};

}  // namespace weft::sm
