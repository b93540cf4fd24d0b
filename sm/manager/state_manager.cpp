#include "sm/manager/state_manager.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "fabric/names.hpp"
#include "sm/manager/reload_effects.hpp"
#include "sm/manager/state_sharing.hpp"
#include "sm/plan/grouped_problems.hpp"
#include "sm/plan/link_modes.hpp"

namespace weft::sm {
namespace {

bool takes_reregister(const Port& port) {
  return port.info.capabilities.has(Capability::client_reregister);
}

}  // namespace

StateManager::StateManager(SmContext& context, ElectionDriver& election,
                           std::shared_ptr<CopiedView> copied)
    : context_{context},
      election_{election},
      reader_{context.window, context.discovery},
      scheduler_{context.executor, [this] { start_round(); }},
      planner_{context},
      reporter_{context},
      takeover_{context.executor},
      copied_view_{context, std::move(copied)},
      view_sender_{context, election.remote_sms(), cache_->tables,
                   [this] {
                     return view::Source{context_.fabric(), cache_->tables, plan()->unicast,
                                         std::bind_front(&sa::Server::registrations_of, sa_.get()),
                                         context_.now()};
                   }},
      audit_{context,
             cache_->tables,
             {.is_in_round = [this] { return scheduler_.is_running(); },
              .on_changed_node =
                  [this](PortKey port) { request({.suspects = {.end_ports = {port}}}); },
              .on_changed_table = [this](PortKey port) { distrust_tables(port); }}},
      finish_alarm_{context.executor},
      replan_alarm_{context.executor},
      retry_alarm_{context.executor} {}

void StateManager::request(const SweepRequest& sweep, Duration delay) {
  if (writer_ && !sweep.only_retries) writer_->hurry();
  scheduler_.request(sweep, delay);
}

void StateManager::audit_pkeys(PortKey end_port, Guid device, const Block& first_block) {
  const Block* cached = cache_->tables.find(device, Table::pkeys, 0);
  if (scheduler_.is_running() || cached == nullptr || *cached == first_block) return;
  cache_->invalidate(device);
  // Whoever wrote it may also have written the copy that the switch enforces.
  const Fabric& fabric = *context_.fabric();
  const auto port = fabric.find_port(end_port);
  if (port && fabric[*port].is_cabled() && fabric.is_switch(fabric.far_node(*port))) {
    cache_->invalidate(fabric[fabric.end_port_of(fabric[*port].peer)].guid);
  }
  request({.suspects = {.end_ports = {end_port}}});
}

void StateManager::distrust_tables(PortKey end_port) {
  const Fabric& fabric = *context_.fabric();
  context_.report(Severity::warning,
                  {"view-outdated",
                   name_of(fabric, *fabric.find_port(end_port)),
                   "holds another table than the last master knew of, so all are read again",
                   "",
                   {end_port}});
  cache_->invalidate_all(fabric);
  request({.suspects = {.everything = true}});
}

std::vector<OutcomeHandler> StateManager::take_waiters() {
  auto waiters = std::exchange(round_.waiters, {});
  reporter_.release_waiters(waiters);
  std::ranges::move(scheduler_.take().waiters, std::back_inserter(waiters));
  return waiters;
}

// An urgent round does not wait for retries. Whoever asked for a sweep or a reload wants to know
// how those end.
bool StateManager::is_urgent() const { return !round_.only_retries && round_.waiters.empty(); }

// The worker reads the cache while it plans, so reads for the SA wait for the start of a round.
void StateManager::start_round() {
  if (query_reads_.empty()) return sweep();
  QueryRead& read = query_reads_.front();
  reader_.read(*read.fabric, std::move(read.places), cache_->tables, [this] {
    const Task done = std::move(query_reads_.front().done);
    query_reads_.pop_front();
    done();
    // A round follows each read, so that queries cannot keep a join or a repair waiting. It may
    // destroy this object, so it is the end of that round that asks for the next read.
    sweep();
  });
}

void StateManager::sweep() {
  round_ = scheduler_.take();
  round_started_ = context_.now();
  reporter_.begin_round(round_);
  election_.set_idle(false);
  round_.suspects.merge(retries_.begin_round(*context_.fabric(), is_urgent(), round_started_));
  cache_->plan_is_written &= !retries_.is_retrying();
  // No trap reaches a port that is out of service, so not even a new standby would be noticed.
  round_.suspects.everything |=
      reporter_.has_settled() && retries_.is_retrying() && plan::is_sa_cut_off(*plan());
  if (election_.must_look()) round_.suspects.check = round_.suspects.for_election = true;
  if (round_.suspects.empty()) return election_.when_sole_master([this] { read_tables(); });

  for (const Guid node : retries_.to_give_up()) context_.discovery.give_up(node);
  context_.activity.full_sweeps += round_.suspects.everything ? 1 : 0;
  view_sender_.before_sweep();
  context_.discovery.sweep(round_.suspects, election_.may_write(), [this] { after_sweep(); });
}

void StateManager::after_sweep() {
  refresh_fabric();
  if (!context_.link_is_up()) return election_.rediscover();
  election_.remote_sms().sync();
  // The change may have hidden this SM from a standby for long enough to make it take over.
  election_.remote_sms().doubt_all();
  if (!election_.must_look()) return election_.when_sole_master([this] { read_tables(); });

  // That sweep was not allowed to clear PortStateChange.
  election_.on_looked();
  plan_is_outdated_ = false;
  round_.suspects = {.flagged_switches = true};
  request(std::exchange(round_, {}));
  election_.when_sole_master([this] { sweep(); });
}

void StateManager::refresh_fabric() {
  const auto before = context_.fabric();
  TopologyChanges changes = context_.refresh();
  const Fabric& fabric = *context_.fabric();
  reporter_.note_lost_links(std::move(changes.lost_switch_links));
  const std::set<Guid>& changed = changes.gone_or_restarted;
  // Another SM may have been the master during the pause, and a switch need not show that.
  const auto is_switch = [&](Guid port) {
    return before->node_of(*before->find_port(port)).is_switch();
  };
  if (std::exchange(may_have_been_replaced_, false) ||
      (election_.must_look() && std::ranges::any_of(changed, is_switch))) {
    cache_->invalidate_all(fabric);
  }
  for (const Guid device : changed) {
    cache_->invalidate(device);
    to_reregister_.erase(device);
    if (sa_) sa_->forget(device);
  }
  for (const PortId port : fabric.end_ports()) {
    const Guid guid = fabric[port].guid;
    const bool is_new = plan() == nullptr || !before->find_port(guid) || changed.contains(guid);
    if (is_new && takes_reregister(fabric[port])) to_reregister_.insert(guid);
  }
}

void StateManager::read_tables() {
  if (!context_.sharing->catch_up([this] { read_tables(); })) return;
  // Members may rest on names, and the policy that has just been taken may have others.
  if (context_.take_renaming()) refresh_fabric();
  if (copied_view_.must_wait()) {
    return context_.executor.offload([] {}, lifetime_.guard([this] { read_tables(); }));
  }
  if (!copied_view_.adopt(*cache_)) return sweep_heavily();
  const Fabric& fabric = *context_.fabric();
  if (cache_->plan_is_written && plan()->fabric.get() == &fabric &&
      plan()->config == context_.config()) {
    return make_plan();
  }
  auto places = retries_.worth_reading(fabric, cache_->blocks_to_read(fabric, *context_.config()));
  std::erase_if(places, [&](BlockPlace place) {
    return (place.table == Table::mft && copied_view_.knows_mfts()) ||
           known_block(fabric, cache_->tables, place) != nullptr;
  });
  reader_.read(fabric, std::move(places), cache_->tables, [this] {
    if (retries_.note_unanswered(*context_.fabric(), reader_.unanswered(), context_.now())) {
      return sweep_again();
    }
    if (!copied_view_.check_samples(*cache_)) return sweep_heavily();
    if (must_sweep_before_withholding()) {
      round_.suspects = {.flagged_switches = true, .check = true};
      request(round_);
      return sweep();
    }
    if (!sa_) start_sa();
    make_plan();
  });
}

// A host that rebooted between the sweep and the reading of its P_Keys would seem to be in service
// without its partitions, and these would then be withheld.
bool StateManager::must_sweep_before_withholding() {
  return plan() == nullptr && context_.config()->access.configured &&
         context_.sharing->has_inherited() && !context_.sharing->knows_partitions() &&
         !std::exchange(has_swept_after_reading_, true);
}

void StateManager::sweep_heavily() {
  round_.suspects = {.everything = true};
  request(round_);
  sweep();
}

// LFT writes can be ordered safely only from known tables, and a read mostly fails because the
// path to the device has just been cut.
void StateManager::sweep_again() {
  round_.suspects = {};
  const Fabric& fabric = *context_.fabric();
  for (const auto& [device, table] : reader_.unanswered()) {
    cache_->read_again(fabric[device].guid);
    round_.suspects.end_ports.insert(fabric.key(device));
  }
  request(round_);
  sweep();
}

void StateManager::start_sa() {
  const sa::Hooks hooks{
      .report = [this](Finding event) { context_.report(event.severity, std::move(event.what)); },
      // Long enough to gather a burst of joins into one batch.
      .changed = [this] { request({}, 2ms); },
      .read_blocks =
          [this](std::vector<BlockPlace> places, Task done) {
            query_reads_.push_back({snapshot_->fabric, std::move(places), std::move(done)});
            request({});
          },
      .rejoin = [this](Guid port) { ask_to_rejoin(port); },
      .registered = [this](Guid port) { view_sender_.on_registered(port); }};
  if (copied_view_.has_adopted_tables()) audit_.start();
  sa::InheritedMembers inherited{context_.stored().aliases, context_.stored().mlids};
  inherited.registrations = copied_view_.take_registrations();
  for (const auto& [port, registered] : inherited.registrations) {
    for (const sa::SharedMembership& one : registered.memberships) {
      inherited.mlids[one.params.mgid] = one.mlid;
    }
  }
  inherited.busy = takeover_.inherit(plan::members_found(*context_.fabric(), cache_->tables));
  sa_ = std::make_unique<sa::Server>(context_.transport, context_.window, hooks,
                                     std::move(inherited));
}

void StateManager::ask_to_rejoin(Guid port) {
  const auto id = context_.fabric()->find_port(port);
  if (!id || !takes_reregister((*context_.fabric())[*id])) return;
  to_reregister_.insert(port);
  awaits_rejoins_ = true;
  request({});
}

// The SA drops a port whose P_Keys are unknown from its groups, and the host cannot tell.
void StateManager::welcome_back_unserved() {
  const Fabric& fabric = *plan()->fabric;
  std::set<Guid> unserved;
  for (const PortId port : plan()->partitions->unknown) {
    if (in_service(fabric, port)) unserved.insert(fabric[port].guid);
  }
  for (const Guid port : std::exchange(unserved_, unserved)) {
    if (!unserved.contains(port)) ask_to_rejoin(port);
  }
}

RoundPlanner::Job StateManager::next_job() {
  return {.inputs = {.fabric = context_.fabric(),
                     .config = context_.config(),
                     .groups = takeover_.added_to(sa_->members()),
                     .aliases = sa_->aliases(),
                     .faults = retries_.to_plan_for(),
                     .inherited = context_.sharing->has_inherited(),
                     .knows_partitions = context_.sharing->knows_partitions()},
          .to_reregister = to_reregister_};
}

void StateManager::make_plan() {
  retries_.expire_mtu_refusals(context_.now());
  RoundPlanner::Job job = next_job();
  job.inputs.rebalance = round_.rebalance;
  job.inputs.undrained = round_.undrained;
  job.inputs.inherited_routes = copied_view_.take_routes();
  const ConfigPointer before = plan() != nullptr ? plan()->config : context_.config();
  const bool describes = job.describes = round_.describes || before != context_.config();
  planner_.make_plan(std::move(job), cache_, [this, before, describes](const auto& result) {
    if (describes) note_changes(std::move(result->description), before);
    view_sender_.before_writes(*plan(), result->changes, [this, result] {
      election_.when_sole_master([this, result] { write(std::move(result->changes)); });
    });
  });
}

void StateManager::note_changes(std::vector<Problem> changes, const ConfigPointer& before) {
  const plan::Plan& next = *plan();
  round_.describes = false;
  reporter_.note_changes(std::move(changes));
  if (snapshot_) {
    reporter_.note_changes(effects_on_sa(sa_.get(), *before, next, plan::Mood::did).changes);
  }
  if (before->links == next.config->links) return;
  auto links = plan::link_changes(*next.fabric, next.config->links, {}, plan::Mood::did).changes;
  std::erase_if(links, [](const Problem& one) { return one.code != "link-setting"; });
  reporter_.note_changes(std::move(links));
}

void StateManager::undo_rounds_if(std::function<bool(const SmpWriter::Result&)> test) {
  must_undo_ = std::move(test);
  plan_to_return_to_ = must_undo_ ? planner_.shared_plan() : nullptr;
}

void StateManager::on_pause(Duration pause) {
  // That is time enough for another SM, known or not, to take over, write some tables and die.
  may_have_been_replaced_ |= pause > 5s;
  if (pause > context_.config()->election.patience) on_long_pause();
}

// Links may have gone down and switches restarted meanwhile. A round starts over only once, or a
// process that stalls in every round would never finish one.
void StateManager::on_long_pause() {
  if (!scheduler_.is_running() || std::exchange(was_paused_, true)) return;
  plan_is_outdated_ = true;
  if (writer_) start_over();
}

// A sweep under way may have passed the port of an SM that has started since.
void StateManager::look_for_master() {
  if (!scheduler_.is_running()) return request({});
  plan_is_outdated_ = true;
  if (!writer_ && !context_.discovery.is_sweeping()) return;
  context_.discovery.cancel();
  start_over();
}

void StateManager::on_poll_by_hidden_sm() {
  if (context_.now() - round_started_ > context_.config()->election.patience) on_long_pause();
}

void StateManager::start_over() {
  writer_.reset();
  finish_alarm_.cancel();
  plan_is_outdated_ = cache_->plan_is_written = false;
  // The blocks that were in flight are unknown, and LFT writes are safe only from known ones.
  cache_->read_all_again();
  round_.suspects.everything = true;
  request(std::exchange(round_, {}));
  election_.when_sole_master([this] { sweep(); });
}

void StateManager::write(plan::Changes changes) {
  // With fewer than this to go, finishing is quicker than planning again.
  constexpr std::size_t writes_worth_abandoning = 5000;
  if (plan_is_outdated_ || election_.must_look()) return start_over();
  writer_ = std::make_unique<SmpWriter>(context_.window, context_.discovery, *cache_, *plan(),
                                        retries_.history());
  const auto& next = scheduler_.pending();
  if (is_urgent() || (next && !next->only_retries)) writer_->hurry();
  // Abandon at most every other plan, so that constant traps cannot starve the LFT writes.
  const bool may_abandon = !std::exchange(abandoned_last_plan_, false);
  const auto abandon = [this, may_abandon, &next](std::size_t left) {
    abandoned_last_plan_ =
        may_abandon && left > writes_worth_abandoning && next && !next->suspects.empty();
    return abandoned_last_plan_;
  };
  // The round ends from an alarm, as the writer is still on the stack when it calls this.
  const Task finish = [this, was_reset = changes.resets_own_link] {
    finish_alarm_.set({}, [this, was_reset] { finish_round(was_reset); });
  };
  writer_->run(std::move(changes.preparation), abandon,
               [this, finish, activation = std::move(changes.activation)]() mutable {
                 publish();
                 writer_->run(std::move(activation), {}, finish);
               });
}

void StateManager::publish() {
  const plan::Plan& planned = *plan();
  const bool has_new_info = writer_->take_has_new_info();
  const auto make_snapshot = [&] {
    if (has_new_info) {
      snapshot_.reset();
      context_.note_writes(*planned.fabric);
      election_.remote_sms().sync();  // the other SMs may have got new LIDs and M_Keys
    }
    std::vector<SmInfo> managers{election_.info()};
    for (const auto& [port, peer] : election_.remote_sms().all()) {
      if (peer.contact == RemoteSm::Contact::answers) managers.push_back(peer.info);
    }
    snapshot_ = std::make_shared<const sa::Snapshot>(
        sa::Snapshot{.config = planned.config,
                     .fabric = context_.fabric(),
                     .addresses = planned.addresses,
                     .lfts = planned.lfts(),
                     .memberships = {planned.partitions, &planned.partitions->memberships},
                     .tables = {cache_, &cache_->tables},
                     .prefix = planned.prefix,
                     .managers = std::move(managers)});
    return snapshot_;
  };
  // The SA has this round's Fabric from before the activation, and nothing else needs that one.
  if (has_new_info && context_.fabric() != planned.fabric) return sa_->republish(make_snapshot);
  sa_->publish(make_snapshot());
}

void StateManager::finish_round(bool was_own_link_reset) {
  publish();
  SmpWriter::Result result = std::exchange(writer_, nullptr)->result();
  result.cut_short |= was_own_link_reset;
  for (const Guid port : result.reregistered) to_reregister_.erase(port);
  welcome_back_unserved();
  const Fabric& fabric = *context_.fabric();
  for (const auto& [fault, failure] : result.failures) {
    cache_->read_again(fabric[fabric.end_port_of(*fabric.find_port(fault.port))].guid);
  }
  retries_.end_round(fabric, *plan(), result, context_.now());
  const bool must_plan_again = result.cut_short || retries_.to_plan_for() != plan()->faults;
  cache_->plan_is_written = !must_plan_again && result.far_ends.empty() && !retries_.is_unsettled();
  if (!result.not_enforcing.empty()) {
    context_.report(
        Severity::warning,
        plan::at_ports(fabric, result.not_enforcing,
                       {"write-ignored", "",
                        "accepted its partition enforcement (PortInfo), but does not "
                        "show it, so only its host's adapter is sure to check P_Keys"}));
  }
  reporter_.note_writes(result.writes);
  ++context_.activity.rounds;
  context_.activity.last_round = context_.now() - round_started_;
  store_sa_state();
  context_.sharing->on_planned(plan()->partitions_withheld);
  takeover_.start_timer([this] {
    sa_->end_inheritance();
    request({});
  });

  const bool undoes = must_undo_ && must_undo_(result);
  const bool will_retry =
      std::exchange(awaits_rejoins_, false) || must_plan_again || retries_.is_unsettled() || undoes;
  reporter_.update_problems(*plan(), retries_, cache_->ignored, will_retry);
  if (!will_retry) view_sender_.on_settled();
  if (undoes) {
    planner_.go_back_to(plan_to_return_to_);
    cache_->plan_is_written = false;
    undo_rounds_if({});
  }
  const auto so_far = will_retry && !undoes ? reporter_.outcome_if_overdue(round_) : std::nullopt;
  const auto overdue = so_far ? std::exchange(round_.waiters, {}) : std::vector<OutcomeHandler>{};
  schedule_next_round(will_retry);
  for (const OutcomeHandler& waiter : overdue) waiter(*so_far);
  if (will_retry) return;
  const auto outcome = reporter_.settle(*plan(), round_);
  election_.set_idle(true);
  if (!outcome) return;
  hand_over_if_cut_off();
  // A waiter may stop the manager, which destroys this object.
  for (const OutcomeHandler& waiter : std::exchange(round_.waiters, {})) waiter(*outcome);
}

void StateManager::store_sa_state() {
  std::map<Gid, Lid> mlids = sa_->mlids();
  const std::map<Gid, Lid>& stored = context_.stored().mlids;
  if (!takeover_.is_over()) mlids.insert(stored.begin(), stored.end());
  context_.store(&StoredState::mlids, mlids);
  context_.store(&StoredState::aliases, sa_->aliases());
}

void StateManager::schedule_next_round(bool will_retry) {
  const Time now = context_.now();
  SweepRequest retry{.suspects = retries_.suspects(), .only_retries = true};
  if (will_retry) retry.waiters = std::exchange(round_.waiters, {});
  if (will_retry || !retry.suspects.empty()) request(retry, retries_.retry_delay());

  const Time replan = std::min(plan()->unicast->revisit.value_or(Time::max()),
                               context_.flapping_links.next_release(now).value_or(Time::max()));
  if (replan != Time::max()) replan_alarm_.set(replan - now, [this] { request({}); });
  retry_alarm_.cancel();
  if (const auto due = retries_.next_retry()) {
    retry_alarm_.set(std::max(*due - now, retries_.retry_delay()),
                     [this] { request({.only_retries = true}); });
  }
  if (!query_reads_.empty()) request({});
  was_paused_ = false;
  scheduler_.end_round();
}

// No host can reach the SA behind a link that is out of service.
void StateManager::hand_over_if_cut_off() {
  const Fabric& fabric = *context_.fabric();
  const RemoteSm* standby = best_sm(election_.remote_sms().all(), SmState::standby);
  if (standby == nullptr || !plan::is_sa_cut_off(*plan())) return;
  const auto port = fabric.find_port(standby->info.port);
  if (port && in_service(fabric, *port) && !plan()->exclusions->unrouted.contains(*port)) {
    election_.hand_over(standby->info.port, [](const Outcome&) {});
  }
}

}  // namespace weft::sm
