#include "sm/manager/reload_reporter.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "config/policy.hpp"
#include "sm/manager/election_status.hpp"
#include "sm/manager/reload_effects.hpp"
#include "sm/manager/state_sharing.hpp"

namespace weft::sm {
namespace {

constexpr Duration longest_move = 10s;

Problem writes_nothing(const SmContext& context, const KnownSm& master, plan::Mood mood) {
  return at_local_port(
      *context.fabric(),
      {"config-not-in-force", "",
       fmt::format("stands by for {}, so a reload here {} nothing to the subnet", master.name,
                   mood == plan::Mood::would ? "would write" : "writes"),
       "To change the subnet, edit the master's config and reload there."});
}

// The SMs that this config would no longer take part in an election with.
std::vector<Problem> newly_ignored(const RemoteSmMap& sms, const config::Config& config,
                                   plan::Mood mood) {
  std::vector<Problem> problems;
  for (const auto& [guid, sm] : sms) {
    const auto why =
        sm.has_answered && !sm.why_ignored ? why_ignored(config, sm.info) : std::nullopt;
    if (!why) continue;
    // An SM with another key ignores this one in turn.
    const bool are_rivals = sm.info.state == SmState::master || why->code == "sm-key-differs";
    const std::string effect = are_rivals ? "ignored, so that both SMs may act as the master"
                                          : "ignored, and no longer handed the subnet";
    problems.push_back(
        sm.problem(why->code, plan::Verb{"be", "is now"}.with(mood, effect), why->cure));
  }
  return problems;
}

bool has_change(const Outcome& outcome, Code code) {
  return std::ranges::count(outcome.changes, code, &Problem::code) > 0;
}

// A standby's reload may have the master put a policy in force, or say itself why it has not.
Outcome as_standbys(Outcome outcome, const Problem& writes_nothing) {
  if (!has_change(outcome, "policy-changed") && !has_change(outcome, "policy-differs")) {
    outcome.changes.push_back(writes_nothing);
  }
  return outcome;
}

// What would come of each section of the file that is not in force.
Outcome foretell_policy(const SmContext& context, const ConfigFile& file, bool force,
                        bool is_master) {
  PolicySections differing;
  for (const config::PolicySection section : config::policy_sections) {
    differing[raw(section)] = overrides_file(file, context.stored(), section);
  }
  const PolicySections left = differing & ~context.sharing->taken_by_reload(file, force);
  const PolicySections pending = left & context.sharing->edits_in(file);
  Outcome outcome;
  const auto add = [&](std::vector<Problem>& to, PolicySections sections, Code code,
                       std::string_view verb, std::string_view why, std::string cure) {
    if (sections.none()) return;
    const std::string fault =
        fmt::format("{} the {} of its config in force{}", verb, names_of(sections), why);
    to.push_back(at_local_port(*context.fabric(), {code, "", fault, std::move(cure)}));
  };
  if (!is_master) add(outcome.changes, differing & ~left, "policy-changed", "would put", "", "");
  add(outcome.changes, pending, "policy-differs", "would not put", ", as it is not the master",
      "Reload the same edit on the master, or add --force.");
  add(outcome.problems, left & ~pending, "policy-superseded", "would not put",
      ", because an edit on another SM has replaced that since",
      "Bring the file up to date with `weft policy`, or add --force to go back to it.");
  return outcome;
}

// The master takes only the policy. The rest of its config is not known here.
ConfigPointer with_policy_of(const config::Config& config, const config::Config& rest) {
  auto masters = std::make_shared<config::Config>(rest);
  for (const config::PolicySection section : config::policy_sections) {
    if (is_shared(config, section)) config::copy_section(section, config, *masters);
  }
  return masters;
}

}  // namespace

std::optional<KnownSm> ReloadReporter::successor_with(const config::Config& config) const {
  std::vector<KnownSm> managers = known_sms(context_, election_);
  for (KnownSm& known : managers) {
    if (priorities_.contains(known.guid)) known.priority = priorities_.at(known.guid);
  }
  return master_after_reload(managers, config);
}

void ReloadReporter::run_dry(ConfigPointer config, DryRun::Basis basis, OutcomeHandler done) {
  basis.master = master_;
  if (election_.state() == SmState::master || election_.state() == SmState::standby) {
    basis.in_force = context_.config();
  }
  const auto run =
      dry_runs_.emplace(dry_runs_.end(), context_, std::move(config), std::move(basis));
  run->start([this, run, done = std::move(done)](const Outcome& outcome) {
    dry_runs_.erase(run);
    done(outcome);
  });
}

void ReloadReporter::preview(const ConfigPointer& file, OutcomeHandler done, bool force) {
  ConfigPointer config = context_.config_after_reload(file, force);
  const auto successor = successor_with(*config);
  const bool is_master = election_.state() == SmState::master;
  const bool is_standby = election_.state() == SmState::standby;
  const Outcome of_policy = is_master || is_standby
                                ? foretell_policy(context_, ConfigFile{file}, force, is_master)
                                : Outcome{};
  const OutcomeHandler finish = [this, successor, of_policy, done = std::move(done),
                                 ignored = newly_ignored(election_.remote_sms().all(), *config,
                                                         plan::Mood::would)](Outcome outcome) {
    if (outcome.refusal) return done(outcome);
    std::ranges::copy(ignored, std::back_inserter(outcome.problems));
    std::ranges::copy(of_policy.problems, std::back_inserter(outcome.problems));
    std::vector<Problem> lines;
    if (successor) lines = master_moves(*context_.fabric(), *successor, plan::Mood::would);
    std::ranges::copy(of_policy.changes, std::back_inserter(lines));
    outcome.changes.insert(outcome.changes.begin(), lines.begin(), lines.end());
    outcome.new_master = successor;
    done(outcome);
  };
  DryRun::Basis basis;
  const auto master = known_master(context_, election_);
  if (successor && successor->local) {
    basis.may_withhold = !context_.sharing->master_may_share() ||
                         !is_shared(*config, config::PolicySection::partitions);
  } else if (successor) {
    basis.for_master = successor->guid;
  } else if (is_standby && master) {
    if (!has_change(of_policy, "policy-changed")) {
      if (has_change(of_policy, "policy-differs")) return finish({});
      return finish({.changes = {writes_nothing(context_, *master, plan::Mood::would)}});
    }
    config = with_policy_of(*config, *context_.config());
    basis.for_master = master->guid;
  }
  run_dry(std::move(config), std::move(basis), finish);
}

OutcomeHandler ReloadReporter::with_mastership(const ConfigPointer& file, OutcomeHandler done) {
  const auto successor = successor_with(*file);
  expects_takeover_ = successor && successor->local;
  const auto ignored = newly_ignored(election_.remote_sms().all(), *file, plan::Mood::did);
  return [=, this, asked = context_.now(), done = std::move(done)](Outcome outcome) {
    std::ranges::copy(ignored, std::back_inserter(outcome.problems));
    if (!successor) return report_no_move(outcome, done);
    // The handover may come before the reload's own round, which is then refused.
    outcome.refusal.reset();
    await_move({asked, *successor, std::move(outcome), done});
  };
}

void ReloadReporter::report_no_move(const Outcome& outcome, const OutcomeHandler& done) const {
  const auto master = known_master(context_, election_);
  if (outcome.refusal || !master || master->local) return done(outcome);
  done(as_standbys(outcome, writes_nothing(context_, *master, plan::Mood::did)));
}

void ReloadReporter::await_move(const Move& move) {
  constexpr Duration between_checks = 20ms;
  const bool is_master = master_() != nullptr;
  if (!is_master && !move.successor.local) {
    return await_new_master_(move.asked, [this, move](const Outcome&) { report_move(move); });
  }
  if (is_master && move.successor.local) {
    return report_last_change([this, move = move](const Outcome& takeover) mutable {
      move.outcome.writes += takeover.writes;
      std::ranges::copy(takeover.changes, std::back_inserter(move.outcome.changes));
      std::ranges::copy(takeover.problems, std::back_inserter(move.outcome.problems));
      report_move(move);
    });
  }
  // The other SM may have had its priority changed a moment ago, before this one last polled it.
  const auto master = known_master(context_, election_);
  if (master && master->guid != move.successor.guid && !successor_with(*context_.config())) {
    expects_takeover_ = false;
    return report_no_move(move.outcome, move.done);
  }
  if (context_.now() - move.asked >= longest_move) return report_move(move);
  context_.executor.at(context_.now() + between_checks,
                       lifetime_.guard([this, move] { await_move(move); }));
}

void ReloadReporter::report_move(const Move& move) {
  Outcome outcome = move.outcome;
  outcome.took = context_.now() - move.asked;
  const auto master = known_master(context_, election_);
  if (!master || master->guid != move.successor.guid) {
    outcome.problems.push_back({"handover-refused", move.successor.name,
                                "has the highest priority now, but has not become the master yet",
                                "`weft sms` shows when it has."});
    return move.done(outcome);
  }
  const auto lines = master_moves(*context_.fabric(), *master, plan::Mood::did);
  for (const Problem& line : lines) context_.report(Severity::info, line);
  outcome.changes.insert(outcome.changes.begin(), lines.begin(), lines.end());
  outcome.new_master = master;
  move.done(outcome);
}

void ReloadReporter::report_last_change(OutcomeHandler done) {
  if (master_() == nullptr) return done({.refusal = why_not_master(context_, election_)});
  const auto report = [this, done = std::move(done)](const Outcome& round) {
    done(round.refusal || master_() == nullptr ? round : master_()->last_change());
  };
  master_()->request({.waiters = {report}});
}

void ReloadReporter::on_master() {
  if (std::exchange(expects_takeover_, false)) master_()->request({.describes = true});
}

}  // namespace weft::sm
