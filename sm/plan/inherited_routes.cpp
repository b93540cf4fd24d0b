// Carries routes over a takeover. A standby verifies the master's LFTs ahead of time, so that its
// first plan costs no more than any later one would have cost the old master.
#include <algorithm>
#include <utility>

#include "routing/up_down_ranking.hpp"
#include "sm/plan/lft_plan.hpp"

namespace weft::plan {
namespace {

routing::RoutesView routes_of(const LftPlan& plan) {
  return {*plan.fabric, *plan.addresses, plan.tables, plan.order, plan.traffic};
}

bool needs_no_change(const LftPlan& plan, const LftInputs& inputs) {
  return !inputs.must_fit_order && !plan.revisit && plan.verdict.is_sound() &&
         same_wiring(*plan.fabric, *inputs.fabric) && *plan.addresses == *inputs.addresses &&
         plan.avoided == inputs.avoided;
}

bool was_adopted(const LftPlan& plan) {
  const auto has_note = [&](Code code) {
    return std::ranges::any_of(plan.notes,
                               [&](const Finding& note) { return note.what.code == code; });
  };
  return (has_note("routes-adopted") || has_note("routes-repaired")) &&
         !has_note("routes-stepped-down");
}

}  // namespace

LftPlan plan_inherited_lfts(LftInputs inputs, const RoutingEngines& engines) {
  const InheritedRoutes inherited = std::exchange(inputs.inherited, {});
  const LftPlan& earlier = *inherited.plan;
  if (!earlier.verdict.is_safe()) return plan_lfts(inputs, engines);

  if (inherited.are_written && !inputs.rebalance &&
      inputs.config.engine == config::Engine::automatic) {
    if (needs_no_change(earlier, inputs)) {
      LftPlan plan = earlier;
      plan.fabric = inputs.fabric;
      plan.addresses = inputs.addresses;
      plan.notes = {
          {Severity::info,
           {"routes-adopted", "routing", "kept the switches' LFTs, which pass the verifier"}}};
      return plan;
    }
    inputs.previous = &earlier;
    return plan_lfts(inputs, engines);
  }

  // The master may have moved routes after the copy. Those count as displaced too.
  LftPlan plan = plan_lfts(inputs, engines);
  if (!was_adopted(plan)) return plan;
  plan.baseline = earlier.baseline;
  plan.baseline.note_moves(routes_of(earlier), routes_of(plan));
  if (earlier.revisit || !std::ranges::includes(*earlier.wiring, *plan.wiring)) {
    plan.revisit = inputs.now + hold_down;
  }
  return plan;
}

LftPlan verified_copy(const LftInputs& inputs, std::span<const NodeId> sequence) {
  const Fabric& fabric = *inputs.fabric;
  const Addresses& addresses = *inputs.addresses;
  LftPlan plan{.fabric = inputs.fabric,
               .addresses = inputs.addresses,
               .tables = Lfts::from(fabric, inputs.cache, addresses.top()),
               .order = routing::fitted_order({fabric, addresses}, sequence),
               .avoided = inputs.avoided,
               .wiring = std::make_shared<const routing::Wiring>(
                   routing::wiring_of(fabric, inputs.avoided))};
  for (unsigned number = 0; number <= raw(addresses.top()); ++number) {
    const auto lid = static_cast<Lid>(number);
    if (addresses.owner(lid) == no_port) std::ranges::fill(plan.tables.toward(lid), no_route);
  }
  const verify::Routes copied{fabric, addresses, plan.tables};
  const LftPlan* before = inputs.previous;
  plan.verdict =
      before == nullptr || !before->verdict.is_safe()
          ? verify::verify_unicast(copied)
          : verify::verify_change(copied, {*before->fabric, *before->addresses, before->tables},
                                  before->verdict);
  plan.obeys_order = plan.verdict.is_safe() && routing::obeys_order(routes_of(plan));
  return plan;
}

}  // namespace weft::plan
