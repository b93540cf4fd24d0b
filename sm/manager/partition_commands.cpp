#include "sm/manager/partition_commands.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "config/trust.hpp"
#include "partitions/member_finder.hpp"
#include "sm/plan/grouped_problems.hpp"
#include "sm/plan/partition_changes.hpp"

namespace weft::sm {
namespace {

using partitions::Order;

std::set<PKey> keys_held_in(const sa::Snapshot& snapshot) {
  std::set<PKey> held;
  for (const PortId port : snapshot.fabric->end_ports()) {
    std::ranges::copy_if(snapshot.memberships->table(port), std::inserter(held, held.end()),
                         is_valid);
  }
  return held;
}

std::string what_order_does(const Order& order) {
  constexpr std::size_t longest = 300;
  std::string members = some_of(order.members, 8);
  if (members.size() > longest) members = members.substr(0, longest) + "...";
  const std::string is = order.dry_run ? "would be" : "was";
  switch (order.action) {
    case Order::Action::add:
      return fmt::format("{} given {} with {} membership", is, members,
                         order.limited ? "limited" : "full");
    case Order::Action::remove:
      return fmt::format("{} {}", order.dry_run ? "would lose" : "lost", members);
    case Order::Action::create: return is + " created";
    case Order::Action::erase: return is + " deleted";
    case Order::Action::reset: break;
  }
  return is + " put back as the config has it";
}

Problem order_summary(const Order& order, const partitions::OrderResult& result, bool changes) {
  const std::string place = is_valid(result.key)
                                ? fmt::format("partition {} ({})", result.name, result.key)
                                : "partition " + result.name;
  if (changes) {
    std::string fault = what_order_does(order);
    for (const Problem& problem : result.unmatched) {
      if (problem.code == "partition-member-unknown") fault += ", except for " + problem.place;
    }
    return {"partition-edited", place, fault};
  }
  return {"partition-unchanged", place,
          is_valid(result.key) ? "needs no change" : "does not exist"};
}

template <typename Item>
void move_to_end(std::vector<Item>& to, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(to));
}

}  // namespace

void PartitionCommands::carry_out(const Order& order, const std::string& asker,
                                  OutcomeHandler done) {
  forget_open_fabric();
  const auto fabric = context_.fabric();
  const config::Access& policy = context_.unedited_config()->access;
  const config::PartitionEdits& edits = context_.stored().partition_edits;
  partitions::OrderResult result;
  try {
    result = apply_order(order, {*fabric, policy, edits, keys_held_in(*master_.snapshot())});
  } catch (const Error& error) {
    return done({.refusal = error.problem()});
  }

  const bool changes = result.edits != edits;
  Outcome outcome{.changes = {order_summary(order, result, changes)},
                  .problems = std::move(result.unmatched)};
  plan::PartitionChanges effect = plan::partition_changes(
      *fabric, context_.config()->access, with_edits(policy, result.edits), result.key);
  Problem event = outcome.changes.front();
  move_to_end(outcome.changes, std::move(effect.changes));
  if (order.dry_run) {
    outcome.writes = effect.tables;
    move_to_end(outcome.problems, std::move(effect.shortfalls));
    return done(outcome);
  }
  if (changes) {
    context_.store(&StoredState::partition_edits, result.edits);
    context_.update_config();
    if (!asker.empty()) event.fault += fmt::format(", as {} asked", asker);
    event.ports = fabric->keys(effect.ports);
    context_.report(Severity::info, std::move(event));
  }
  for (const Problem& problem : outcome.problems) {
    if (problem.code == "partition-member-unknown") context_.report(Severity::warning, problem);
  }
  // Even with no change: an earlier command may still be under way, or may have failed to write.
  master_.run_round([this, key = result.key, outcome, done = std::move(done)](
                        const Outcome& round) { finish(key, outcome, round, done); });
}

void PartitionCommands::finish(PKey key, Outcome outcome, const Outcome& round,
                               const OutcomeHandler& done) {
  const auto snapshot = master_.snapshot();
  if (round.refusal || !snapshot) {
    return done({.refusal = Problem{"partition-not-written", outcome.changes.front().place,
                                    "may not be as asked, since this SM lost the subnet meanwhile",
                                    "Run the command again."}});
  }
  outcome.writes = round.writes;
  outcome.took = round.took;
  const Fabric& fabric = *snapshot->fabric;
  const std::vector<PortId> ports =
      plan::ports_out_of_step(fabric, snapshot->config->access, *snapshot->tables, key);
  if (!ports.empty()) {
    const Problem& unwritten = outcome.problems.emplace_back(plan::at_ports(
        fabric, ports,
        {"partition-not-written", "",
         fmt::format("did not get the P_Key table that {} needs", outcome.changes.front().place),
         "The change is kept, and weftd writes it when it can. `weft status` gives the cause."}));
    const std::set<PortKey> keys{unwritten.ports.begin(), unwritten.ports.end()};
    std::ranges::copy_if(round.problems, std::back_inserter(outcome.problems),
                         [&](const Problem& cause) {
                           return std::ranges::any_of(
                               cause.ports, [&](PortKey port) { return keys.contains(port); });
                         });
  }
  if (config::trust_of(context_.config()->keys) == config::Trust::keys &&
      snapshot->managers.size() > 1) {
    outcome.problems.push_back({"partition-edit-unshared", outcome.changes.front().place,
                                "is edited on this SM only, so a takeover would lose the edit",
                                "Set the same keys.secret on every SM."});
  }
  context_.when_stored(lifetime_.guard([outcome, done](const std::optional<Problem>& failure) {
    Outcome whole = outcome;
    if (failure) whole.problems.push_back(*failure);
    done(whole);
  }));
}

// Once the config has had partitions, one that loses them again must not open the fabric.
void PartitionCommands::forget_open_fabric() {
  if (!context_.stored().partition_edits.over_open_fabric ||
      !context_.unedited_config()->access.configured)
    return;
  config::PartitionEdits edits = context_.stored().partition_edits;
  edits.over_open_fabric = false;
  context_.store(&StoredState::partition_edits, edits);
}

// A new config is checked at once. A change of the fabric must show twice, a minute apart, so that
// a host that reboots causes no event.
void PartitionCommands::on_poll_tick() {
  forget_open_fabric();
  const ConfigPointer& config = context_.config();
  const auto fabric = context_.fabric();
  const bool is_new = checked_config_.lock() != config;
  if (!is_new && (context_.now() < next_check_ ||
                  (checked_fabric_.lock() == fabric && found_.size() == reported_.size() &&
                   std::ranges::is_permutation(found_, reported_))))
    return;
  checked_config_ = config;
  checked_fabric_ = fabric;
  next_check_ = context_.now() + 1min;
  const Fabric* one = fabric.get();
  std::vector<Problem> problems =
      partitions::unmatched_members(std::span{&one, 1}, config->access.partitions);
  move_to_end(problems, partitions::unused_edits(context_.unedited_config()->access,
                                                 context_.stored().partition_edits));
  if (is_new || problems == found_) context_.report_new(reported_, problems);
  found_ = std::move(problems);
}

}  // namespace weft::sm
