// The routing fallback chain: first the engine that the config names, then a repair of the last
// plan or of the LFTs in the switches, and then routing from scratch. The first whose tables pass
// the verifier is used.
#include "sm/plan/lft_plan.hpp"

#include <algorithm>

#include "fabric/formats/lft_dump.hpp"
#include "verify/switch_routes.hpp"

namespace weft::plan {
namespace {

routing::RoutesView view_of(const LftPlan& plan) {
  return {*plan.fabric, *plan.addresses, plan.tables, plan.order, plan.traffic};
}

std::size_t count_changed_entries(const LftPlan& plan, const TableCache& cache) {
  const Fabric& fabric = *plan.fabric;
  std::vector<CachedLft> blocks;
  for (const NodeId at : fabric.switches()) {
    blocks.push_back(cache.lft(fabric[fabric[at].first_port].guid));
  }
  Block empty;
  empty.fill(raw(no_route));
  std::size_t count = 0;
  for (unsigned index = 0; index < blocks_up_to(plan.tables.top()); ++index) {
    for (const NodeId at : fabric.switches()) {
      const Block* cached = blocks[raw(at)][index];
      const Block& old = cached != nullptr ? *cached : empty;
      const Block wanted = plan.tables.block(at, index);
      for (unsigned offset = 0; offset < lids_per_block; ++offset) {
        count += old[offset] != wanted[offset] ? 1 : 0;
      }
    }
  }
  return count;
}

class LftPlanner {
 public:
  LftPlanner(const LftInputs& inputs, const RoutingEngines& engines)
      : inputs_{inputs},
        engines_{engines},
        fabric_{*inputs.fabric},
        addresses_{*inputs.addresses},
        previous_{inputs.previous},
        plan_{.fabric = inputs.fabric, .addresses = inputs.addresses, .avoided = inputs.avoided} {
    plan_.wiring = std::make_shared<routing::Wiring>(routing::wiring_of(fabric_, inputs.avoided));
    if (previous_ != nullptr && *previous_->wiring == *plan_.wiring) {
      plan_.wiring = previous_->wiring;
    }
  }

  LftPlan plan() && {
    if (!by_named_engine() && !from_old_tables() && !from_scratch()) give_up();
    plan_.shortfalls.insert(plan_.shortfalls.end(), plan_.verdict.shortfalls.begin(),
                            plan_.verdict.shortfalls.end());
    plan_.changed_entries = count_changed_entries(plan_, inputs_.cache);
    return std::move(plan_);
  }

 private:
  bool by_named_engine();
  bool from_old_tables();
  bool adopt(Lfts tables);
  bool from_previous();
  bool repair(routing::Routes old, const routing::SecondChoice& second_choice = {});
  bool restore_baseline(const routing::RoutesView& routes);
  bool from_scratch();
  void give_up();

  void propose(routing::Routes routes);
  void propose_unordered(Lfts tables);
  routing::Routes withdraw();
  [[nodiscard]] std::optional<Problem> find_defect(bool credit_loops_allowed = false) const;
  bool passes(std::string_view step, std::string_view next_step);
  void set_baseline() { plan_.baseline = {view_of(plan_), plan_.wiring}; }
  void report_imbalance();

  [[nodiscard]] bool has_small_tables() const;
  [[nodiscard]] bool uses_avoided_cable() const;
  [[nodiscard]] bool delivers_most_lids(const Lfts& tables) const;
  void note(Severity severity, Code code, std::string fault, std::string cure = {}) {
    plan_.notes.push_back({severity, {code, "routing", std::move(fault), std::move(cure)}});
  }

  const LftInputs& inputs_;
  const RoutingEngines& engines_;
  const Fabric& fabric_;
  const Addresses& addresses_;
  const LftPlan* previous_;
  LftPlan plan_;
};

constexpr std::string_view ask_for_report =
    "This is a fault in Weft. Please report it, with the output of `weft topology`.";

std::string as_reason(const Problem& problem) {
  return fmt::format("{}: {}", problem.place, problem.fault);
}

void LftPlanner::propose(routing::Routes routes) {
  plan_.tables = std::move(routes.tables);
  plan_.order = std::move(routes.order);
  plan_.traffic = std::move(routes.traffic);
  plan_.obeys_order = true;
  const verify::Routes proposed{fabric_, addresses_, plan_.tables};
  plan_.verdict =
      previous_ == nullptr
          ? verify::verify_unicast(proposed)
          : verify::verify_change(proposed,
                                  {*previous_->fabric, *previous_->addresses, previous_->tables},
                                  previous_->verdict);
}

// Proposes LFTs that were made without an Up*/Down* order, less the entries for LIDs that are gone
// or that a switch has no room for.
void LftPlanner::propose_unordered(Lfts tables) {
  const bool may_overflow = has_small_tables();
  for (unsigned number = 0; number <= raw(tables.top()); ++number) {
    const auto lid = static_cast<Lid>(number);
    if (addresses_.owner(lid) == no_port) std::ranges::fill(tables.toward(lid), no_route);
    if (!may_overflow) continue;
    for (const NodeId at : fabric_.switches()) {
      if (number >= fabric_[at].switch_info.linear_capacity) tables.toward(lid)[raw(at)] = no_route;
    }
  }
  propose(routing::with_order(fabric_, addresses_, std::move(tables)));
  plan_.obeys_order = routing::obeys_order(view_of(plan_));
}

routing::Routes LftPlanner::withdraw() {
  return {std::exchange(plan_.tables, {}), plan_.order, std::move(plan_.traffic)};
}

bool LftPlanner::has_small_tables() const {
  for (const NodeId at : fabric_.switches()) {
    if (fabric_[at].switch_info.linear_capacity <= raw(addresses_.top())) return true;
  }
  return false;
}

// Why the proposed LFTs cannot be used. Missing routes count only if other tables could do without
// them.
std::optional<Problem> LftPlanner::find_defect(bool credit_loops_allowed) const {
  const verify::Verdict& verdict = plan_.verdict;
  if (verdict.forwarding_loop || (verdict.credit_loop && !credit_loops_allowed)) {
    return verdict.hazards.front();
  }
  // A way around a switch with too small a table may exist and yet break the order.
  if (verdict.unreachable == verdict.cut_off || (plan_.traffic && has_small_tables())) return {};
  if (verdict.shortfalls.empty()) return {};  // they have been excused
  const auto hole = std::ranges::find(verdict.shortfalls, "unreachable", &Problem::code);
  return hole == verdict.shortfalls.end() ? verdict.shortfalls.front() : *hole;
}

bool LftPlanner::passes(std::string_view step, std::string_view next_step) {
  const auto problem = find_defect();
  if (!problem) return true;
  note(Severity::error, "routes-stepped-down",
       fmt::format("{} failed the verifier ({}), so {}", step, as_reason(*problem), next_step),
       std::string{ask_for_report});
  return false;
}

bool LftPlanner::by_named_engine() {
  const config::Routing& config = inputs_.config;
  if (config.engine == config::Engine::automatic) return false;
  const bool is_file = config.engine == config::Engine::file;
  std::optional<Problem> refusal;
  std::optional<Problem> excused;
  try {
    propose_unordered(
        is_file ? parse_lft_dump(config.tables_text, config.tables_file, fabric_, addresses_)
                : engines_.minhop(fabric_, addresses_, inputs_.avoided));
    if (is_file) {
      excused = verify::excuse_switch_routes({fabric_, addresses_, plan_.tables}, plan_.verdict);
    }
    refusal = find_defect(config.allow_credit_loops);
  } catch (const Error& error) {
    refusal = error.problem();
  }
  if (!refusal && inputs_.must_fit_order && !plan_.obeys_order && !config.allow_credit_loops) {
    refusal = {"credit-loop", "multicast", "no tree is free of credit loops beside these routes"};
  }

  const bool was_refused = previous_ != nullptr && previous_->engine_refusal;
  const std::string_view name = is_file ? "file" : "minhop";
  if (!refusal) {
    if (was_refused)
      note(Severity::info, "engine-resumed", fmt::format("{} is in use again", name));
    if (excused && (previous_ == nullptr || previous_->verdict.unreachable == 0)) {
      plan_.notes.push_back({Severity::info, *excused});
    }
    if (previous_ == nullptr || !previous_->verdict.credit_loop) {
      for (const Problem& loop : plan_.verdict.hazards)
        plan_.notes.push_back({Severity::warning, loop});
    }
    set_baseline();
    return true;
  }
  plan_.engine_refusal = {
      "engine-refused", "routing",
      fmt::format("cannot use the LFTs of {} ({}), so auto takes over", name, as_reason(*refusal)),
      refusal->code == "credit-loop"
          ? "Choose the engine auto, or allow credit loops in the config and risk a deadlock."
          : "Choose the engine auto, or correct the tables."};
  if (!was_refused) plan_.notes.push_back({Severity::warning, *plan_.engine_refusal});
  withdraw();
  return false;
}

bool LftPlanner::from_old_tables() {
  if (inputs_.rebalance) return false;
  if (previous_ == nullptr) {
    return adopt(Lfts::from(fabric_, inputs_.cache, addresses_.top()));
  }
  if (previous_->obeys_order) return from_previous();
  return adopt(routing::remap_routes(view_of(*previous_), fabric_, addresses_).tables);
}

// Tables that deliver few LIDs are empty, or were made for other LIDs: there is nothing to keep.
bool LftPlanner::delivers_most_lids(const Lfts& tables) const {
  std::size_t delivered = 0;
  for (const PortId port : fabric_.end_ports()) {
    const PortId last = fabric_.attachment(port);
    if (last == no_port) continue;
    const Lid lid = addresses_[port].base;
    delivered += tables.exit(fabric_[last].node, lid) == fabric_[last].number ? 1 : 0;
  }
  return 2 * delivered > fabric_.end_ports().size();
}

bool LftPlanner::uses_avoided_cable() const {
  const auto is_used = [&](PortId end) {
    if (!fabric_.is_switch(fabric_[end].node)) return false;
    for (unsigned lid = 1; lid <= raw(plan_.tables.top()); ++lid) {
      const PortNumber exit = plan_.tables.exit(fabric_[end].node, static_cast<Lid>(lid));
      if (exit == fabric_[end].number) return true;
    }
    return false;
  };
  // A drained switch is still reached by one of its cables.
  const auto is_needed = [&](PortId end) {
    return std::ranges::count(*plan_.wiring, fabric_.key(end), &routing::Cable::near) > 0;
  };
  return std::ranges::any_of(inputs_.avoided, [&](PortId end) {
    const PortId peer = fabric_[end].peer;
    return peer != no_port && fabric_.node_of(end).is_switch() &&
           fabric_.node_of(peer).is_switch() && (is_used(end) || is_used(peer)) &&
           !is_needed(std::min(end, peer));
  });
}

bool LftPlanner::adopt(Lfts tables) {
  if (!delivers_most_lids(tables)) return false;
  propose_unordered(std::move(tables));
  std::optional<Problem> defect = find_defect();
  if (!defect && uses_avoided_cable())
    defect = {.place = "a drained, flapping or faulty link", .fault = "carries routes"};
  if (!defect && inputs_.must_fit_order && !plan_.obeys_order) {
    defect = {.place = "multicast", .fault = "no tree is free of credit loops beside them"};
  }
  if (defect) {
    note(Severity::info, "routes-repaired",
         fmt::format("kept the switches' routes, except those that had to move ({})",
                     as_reason(*defect)));
    if (!repair(withdraw())) return false;
  } else if (previous_ == nullptr) {
    note(Severity::info, "routes-adopted", "kept the switches' LFTs, which pass the verifier");
  }
  set_baseline();
  if (defect || previous_ == nullptr) report_imbalance();
  return true;
}

void LftPlanner::report_imbalance() {
  const auto imbalance =
      routing::find_imbalance(fabric_, addresses_, plan_.tables, inputs_.avoided);
  if (!imbalance) return;
  note(Severity::warning, "routes-unbalanced",
       fmt::format(
           "the busiest link carries {} pairs of host ports, where fresh routes would put {}",
           imbalance->busiest, imbalance->busiest_if_fresh),
       "Run `weft sweep --rebalance` at a quiet time: it moves routes that are in use.");
}

bool LftPlanner::repair(routing::Routes old, const routing::SecondChoice& second_choice) {
  propose(engines_.repair(fabric_, addresses_, std::move(old), inputs_.avoided, second_choice));
  return passes("the repaired LFTs", "all routes are computed again");
}

bool LftPlanner::from_previous() {
  plan_.baseline = previous_->baseline;
  // Usually nothing has changed during the hold-down, and then a copy of the tables is spared.
  if (previous_->revisit && inputs_.now >= *previous_->revisit &&
      plan_.wiring == previous_->wiring && same_wiring(*previous_->fabric, fabric_) &&
      *previous_->addresses == addresses_) {
    return restore_baseline({fabric_, addresses_, previous_->tables, previous_->order});
  }
  if (!repair(routing::remap_routes(view_of(*previous_), fabric_, addresses_),
              previous_->baseline.as_second_choice(fabric_))) {
    return false;
  }
  plan_.baseline.note_moves(view_of(*previous_), view_of(plan_));

  const bool has_gained = !std::ranges::includes(*previous_->wiring, *plan_.wiring) ||
                          (fabric_.end_ports().size() > previous_->fabric->end_ports().size() &&
                           plan_.baseline.is_outgrown(fabric_, *plan_.wiring));
  plan_.revisit = has_gained ? inputs_.now + hold_down : previous_->revisit;
  return !plan_.revisit || inputs_.now < *plan_.revisit || restore_baseline(view_of(plan_));
}

bool LftPlanner::restore_baseline(const routing::RoutesView& routes) {
  plan_.revisit.reset();
  const bool is_outgrown = plan_.baseline.is_outgrown(fabric_, *plan_.wiring);
  propose(plan_.baseline.restore(routes, plan_.wiring, inputs_.avoided));
  if (!passes("the restored LFTs", "all routes are computed again")) return false;
  if (!is_outgrown) return true;
  if (!routing::find_imbalance(fabric_, addresses_, plan_.tables, inputs_.avoided)) {
    set_baseline();
    return true;
  }
  note(Severity::info, "routes-rebalanced",
       "the fabric has outgrown its routes, so all are computed again");
  return false;
}

bool LftPlanner::from_scratch() {
  withdraw();
  plan_.revisit.reset();
  propose(engines_.fresh(fabric_, addresses_, inputs_.avoided));
  set_baseline();
  // This is the end of the fallback chain, so missing routes are accepted.
  return passes("newly computed LFTs",
                plan_.verdict.is_safe() ? "some ports are unreachable" : "no route is written") ||
         plan_.verdict.is_safe();
}

// What the switches hold, if that is safe; otherwise no routes at all.
void LftPlanner::give_up() {
  withdraw();
  propose_unordered(Lfts::from(fabric_, inputs_.cache, addresses_.top()));
  if (!plan_.verdict.is_safe()) propose_unordered({fabric_, addresses_.top()});
  set_baseline();
  plan_.shortfalls.push_back({"routing-failed", "routing", "found no safe tables for this fabric",
                              std::string{ask_for_report}});
}

}  // namespace

LftPlan plan_lfts(const LftInputs& inputs, const RoutingEngines& engines) {
  if (inputs.previous == nullptr && inputs.inherited.plan) {
    return plan_inherited_lfts(inputs, engines);
  }
  return LftPlanner{inputs, engines}.plan();
}

}  // namespace weft::plan
