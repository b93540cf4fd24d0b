#include "sm/manager/dry_run.hpp"

#include <algorithm>
#include <iterator>

#include "discovery/adaptive_routing.hpp"
#include "discovery/gaps.hpp"
#include "fabric/draft.hpp"
#include "fabric/names.hpp"
#include "sm/manager/link_speeds.hpp"

namespace weft::sm {

DryRun::DryRun(SmContext& context, ConfigPointer config, Basis basis)
    : context_{context},
      config_{std::move(config)},
      basis_{std::move(basis)},
      discovery_{context.window, context.config()->keys.m_key},
      reader_{context.window, discovery_},
      planner_{context},
      batch_{context.window} {}

StateManager* DryRun::running_master() const {
  StateManager* master = basis_.master();
  return master != nullptr && master->snapshot() ? master : nullptr;
}

void DryRun::start(OutcomeHandler done) {
  done_ = std::move(done);
  discovery_.set_names(config_->subnet.node_names);
  discovery_.sweep([this] { read_tables(); });
}

void DryRun::read_tables() {
  fabric_ = std::make_shared<const Fabric>(discovery_.fabric());
  const PortId origin = fabric_->origin();
  if (origin == no_port || (fabric_->switches().empty() && !(*fabric_)[origin].info.link_is_up())) {
    return std::exchange(done_, {})({.refusal = local_link_down(*fabric_)});
  }
  if (const auto master = fabric_->find_port(basis_.for_master.value_or(Guid{}))) {
    Draft draft{*fabric_};
    draft.origin = fabric_->key(*master);
    fabric_ = std::make_shared<const Fabric>(draft.build());
  }
  reader_.read(*fabric_, cache_->blocks_to_read(*fabric_, *config_), cache_->tables,
               [this] { read_vendor_attributes(); });
}

void DryRun::read_vendor_attributes() {
  discovery::find_adaptive_switches(batch_, discovery_, *fabric_, adaptive_switches_);
  const plan::LinkRules rules{*fabric_, config_->links};
  for (const PortId port : fabric_->ports()) {
    if (!rules.applies_to(port) || !rules.depends_on_fdr10(port)) continue;
    const auto agent = discovery_.agent(fabric_->key(port));
    if (!agent) continue;
    batch_.ask(mad::set_apart(get_fdr10(*agent, (*fabric_)[port].number)),
               [this, port, rule = rules.of(port)](const mad::Reply& reply) {
                 if (reply.ok() && must_change(mad::decode_fdr10(mad::smp_data(reply.bytes)), rule))
                   fdr10_changes_.insert(port);
               });
  }
  batch_.then([this] { plan(); });
}

void DryRun::plan() {
  RoundPlanner::Job job;
  if (StateManager* master = running_master()) {
    job.inputs = master->next_job().inputs;
    job.inputs.aliases = {};  // their tables have not been read, and no reload writes them
    planner_.start_from(master->planner());
    cache_->ignored = master->cache().ignored;
  } else {
    job.inputs.groups = plan::members_found(*fabric_, cache_->tables);
    for (const auto& [mgid, mlid] : context_.stored().mlids) {
      if (job.inputs.groups.contains(mlid)) members_found_[mgid] = job.inputs.groups.at(mlid);
    }
    if (!basis_.for_master) job.inputs.aliases = context_.stored().aliases;
  }
  job.inputs.fabric = fabric_;
  job.inputs.config = config_;
  job.inputs.inherited = basis_.in_force && (running_master() == nullptr || basis_.may_withhold);
  job.inputs.knows_partitions = !basis_.may_withhold;
  job.is_dry_run = true;
  planner_.make_plan(std::move(job), cache_, [this](const auto& result) { finish(*result); });
}

void DryRun::finish(RoundPlanner::Result& result) {
  plan::LinkChanges links = plan::link_changes(*fabric_, config_->links, fdr10_changes_);
  Outcome outcome{.writes = result.changes.size() + links.writes,
                  .changes = std::move(result.description),
                  .problems = discovery::gaps_in(*fabric_)};
  if (basis_.in_force) {
    const StateManager* master = running_master();
    SaEffects effects =
        effects_on_sa(master != nullptr ? master->sa_server() : nullptr, *basis_.in_force,
                      *planner_.plan(), plan::Mood::would, members_found_);
    outcome.writes += effects.reregistrations;
    std::ranges::move(effects.changes, std::back_inserter(outcome.changes));
  }
  std::ranges::move(links.changes, std::back_inserter(outcome.changes));
  std::ranges::move(planner_.plan()->shortfalls(), std::back_inserter(outcome.problems));
  std::ranges::move(links.problems, std::back_inserter(outcome.problems));
  if (auto warning = discovery::adaptive_routing_warning(*fabric_, adaptive_switches_)) {
    outcome.problems.push_back(std::move(*warning));
  }
  for (const PortId id : fabric_->end_ports()) {
    if (!(*fabric_)[id].info.capabilities.has(Capability::is_sm)) continue;
    outcome.managers.push_back(name_of(*fabric_, id));
  }
  std::exchange(done_, {})(outcome);
}

}  // namespace weft::sm
