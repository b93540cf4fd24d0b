#include "sm/manager/reload_reporter.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "config/policy.hpp"
#include "sm/manager/election_status.hpp"
#include "sm/manager/reload_effects.hpp"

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
std::vector<Problem> newly_ignored(const RemoteSmMap& sms, const config::Config& config) {
  std::vector<Problem> problems;
  for (const auto& [guid, sm] : sms) {
    const auto why =
        sm.has_answered && !sm.why_ignored ? why_ignored(config, sm.info) : std::nullopt;
    if (!why) continue;
    problems.push_back(
        sm.problem(why->code,
                   sm.info.state == SmState::master
                       ? "would be ignored, so this SM would become a second master"
                       : "would be ignored, and would no longer be handed the subnet",
                   why->cure));
  }
  return problems;
}

// Whether a standby that goes by this config has the master put another policy in force.
bool reaches_master(const SmContext& context, const ConfigPointer& config) {
  if (context.stored().own.last_master_shared_nothing) return false;
  if (!context.stored().partition_edits.partitions.empty()) return false;
  const ConfigFile wanted{config};
  return std::ranges::any_of(config::policy_sections, [&](config::PolicySection section) {
    const SectionInForce& present = in_force(context.stored(), section);
    return is_shared(*config, section) && present.source &&
           present.digest != wanted.digest(section);
  });
}

}  // namespace

std::optional<KnownSm> ReloadReporter::successor_with(const config::Config& config) const {
  std::vector<KnownSm> managers = known_sms(context_, election_);
  for (KnownSm& known : managers) {
    if (priorities_.contains(known.guid)) known.priority = priorities_.at(known.guid);
  }
  return master_after_reload(managers, config);
}

void ReloadReporter::run_dry(ConfigPointer config, std::optional<Guid> for_master,
                             OutcomeHandler done) {
  const bool has_role =
      election_.state() == SmState::master || election_.state() == SmState::standby;
  const auto run =
      dry_runs_.emplace(dry_runs_.end(), context_, std::move(config),
                        DryRun::Basis{master_, has_role ? context_.config() : nullptr, for_master});
  run->start([this, run, done = std::move(done)](const Outcome& outcome) {
    dry_runs_.erase(run);
    done(outcome);
  });
}

void ReloadReporter::preview(ConfigPointer file, OutcomeHandler done, bool force) {
  const ConfigPointer config = context_.config_after_reload(std::move(file), force);
  const auto successor = successor_with(*config);
  OutcomeHandler with_election =
      [this, successor, done = std::move(done),
       ignored = newly_ignored(election_.remote_sms().all(), *config)](Outcome outcome) {
        if (outcome.refusal) return done(outcome);
        std::ranges::copy(ignored, std::back_inserter(outcome.problems));
        outcome.new_master = successor;
        if (successor) {
          const auto lines = master_moves(*context_.fabric(), *successor, plan::Mood::would);
          outcome.changes.insert(outcome.changes.begin(), lines.begin(), lines.end());
        }
        done(outcome);
      };
  const auto master = known_master(context_, election_);
  if (election_.state() == SmState::standby && master && !successor) {
    return preview_on_standby(config, *master, std::move(with_election));
  }
  run_dry(config, std::nullopt, std::move(with_election));
}

void ReloadReporter::preview_on_standby(const ConfigPointer& config, const KnownSm& master,
                                        OutcomeHandler done) {
  if (!reaches_master(context_, config)) {
    return done({.changes = {writes_nothing(context_, master, plan::Mood::would)}});
  }
  // The master takes only the policy. The rest of its config is not known here.
  auto masters = std::make_shared<config::Config>(*context_.config());
  for (const config::PolicySection section : config::policy_sections) {
    config::copy_section(section, *config, *masters);
  }
  run_dry(masters, master.guid, std::move(done));
}

OutcomeHandler ReloadReporter::with_mastership(const ConfigPointer& file, OutcomeHandler done,
                                               bool force) {
  const auto successor = successor_with(*file);
  if (!successor) {
    const auto master = known_master(context_, election_);
    if (!master || master->local) return done;
    const Problem line =
        reaches_master(context_, context_.config_after_reload(file, force))
            ? Problem{"reloaded", master->name, "is the master, and now puts this policy in force",
                      "`weft events` shows what that does to hosts."}
            : writes_nothing(context_, *master, plan::Mood::did);
    return [line, done = std::move(done)](Outcome outcome) {
      if (!outcome.refusal) outcome.changes.push_back(line);
      done(outcome);
    };
  }
  const Time asked = context_.now();
  const OutcomeHandler report = [this, asked, successor, done = std::move(done)](Outcome outcome) {
    outcome.took = context_.now() - asked;
    const auto master = known_master(context_, election_);
    if (!master || master->guid != successor->guid) {
      outcome.problems.push_back({"handover-refused", successor->name,
                                  "has the highest priority now, but has not become the master yet",
                                  "`weft sms` shows when it has."});
      return done(outcome);
    }
    const auto lines = master_moves(*context_.fabric(), *master, plan::Mood::did);
    for (const Problem& line : lines) context_.report(Severity::info, line);
    outcome.changes.insert(outcome.changes.begin(), lines.begin(), lines.end());
    outcome.new_master = master;
    done(outcome);
  };
  if (!successor->local) {
    // The handover may come before the reload's own round, which is then refused.
    return [this, asked, report](Outcome outcome) {
      outcome.refusal.reset();
      await_move(asked, outcome, report);
    };
  }
  return [this, report](const Outcome& own) {
    const auto once = [report, own, called = std::make_shared<bool>()](Outcome outcome) {
      if (std::exchange(*called, true)) return;
      outcome.refusal.reset();
      outcome.problems.insert(outcome.problems.end(), own.problems.begin(), own.problems.end());
      report(outcome);
    };
    awaiting_takeover_.emplace_back(once);
    if (master_() != nullptr) return on_master();
    context_.executor.at(context_.now() + longest_move, lifetime_.guard([this, once] {
      if (master_() != nullptr) return;
      awaiting_takeover_.clear();
      once({});
    }));
  };
}

void ReloadReporter::on_master() {
  if (awaiting_takeover_.empty()) return;
  master_()->request({.waiters = std::exchange(awaiting_takeover_, {}), .describes = true});
}

void ReloadReporter::await_move(Time asked, const Outcome& outcome, const OutcomeHandler& done) {
  constexpr Duration between_checks = 20ms;
  context_.executor.at(context_.now() + between_checks, lifetime_.guard([=, this] {
    if (master_() != nullptr && context_.now() - asked < longest_move) {
      return await_move(asked, outcome, done);
    }
    await_new_master_(asked, [outcome, done](const Outcome&) { done(outcome); });
  }));
}

}  // namespace weft::sm
