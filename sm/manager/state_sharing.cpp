#include "sm/manager/state_sharing.hpp"

#include <algorithm>

#include "sm/manager/state_merge.hpp"

namespace weft::sm {
namespace {

constexpr Duration exchange_interval = 1s;
constexpr std::size_t partitions_bit = raw(config::PolicySection::partitions);

void report_conflict(const SmContext& context, const RemoteSm& sm, const StoredPart& part) {
  const StoredState& stored = context.stored();
  if (part.merge == Merge::by_entry && part.address(stored) != &stored.quarantined) {
    context.report(
        Severity::warning,
        sm.problem(
            "state-merged",
            fmt::format("and {} were apart, and each changed the list \"{}\", so the changes "
                        "of both now hold",
                        context.local_name(), part.name),
            "Check the result with `weft status` and `weft partitions`."));
  } else if (part.merge == Merge::policy) {
    context.report(
        Severity::warning,
        sm.problem("state-merged",
                   fmt::format("and {} were apart, and each put its own {} in force, of which only "
                               "one can stay",
                               context.local_name(), part.name),
                   "`weft status` names the SM whose config is not in force. Make its edit again "
                   "on the master, and run `weft reload`."));
  }
}

}  // namespace

StateSharing::StateSharing(SmContext& context, ElectionDriver& election, Hooks hooks)
    : context_{context},
      election_{election},
      hooks_{std::move(hooks)},
      policy_{context},
      events_{context},
      exchange_{context,
                election,
                {.summary = [this] { return summary(); },
                 .merges = [this] { return merges(); },
                 .on_message = std::bind_front(&StateSharing::on_message, this),
                 .on_failure =
                     [this] {
                       check_master();
                       decide_requests();
                     }}},
      arbiter_{context, election, exchange_, policy_},
      trust_{context},
      differences_{context, election, exchange_, policy_, arbiter_} {
  context.sharing = this;
}

void StateSharing::start() {
  // The state file of an earlier release has no history.
  for (const StoredPart& part : stored_parts()) {
    bool has_entries = false;
    if (!version_of(context_.stored(), part).empty()) continue;
    part.write(context_.stored(), [&](const Json&) { has_entries = true; });
    if (has_entries) context_.store_with_stamp(part);
  }
  note_policy_in_force();
  policy_.on_start();
}

void StateSharing::on_master() {
  ++role_;
  // A master starts anew only after it has met another.
  if (std::exchange(has_master_role_, true)) trust_.on_rival(exchange_.standbys_in_touch());
  // What a former master did last, and told nobody, must not outweigh its successor's work.
  defers_ = !std::exchange(was_master_, true);
  has_caught_up_ = has_planned_ = master_shares_nothing_ = false;
  trust_.on_master(!defers_);
  update_events();
}

void StateSharing::on_not_master() {
  ++role_;
  has_master_role_ = false;
  if (has_caught_up_) {
    context_.store(&StoredState::quarantined, context_.flapping_links.held(context_.now()));
  }
  has_caught_up_ = has_planned_ = false;
  if (election_.state() == SmState::standby) {
    trust_.on_standby(was_master_);
    was_master_ = master_shares_nothing_ = false;
    policy_.forget_unshared();
    next_exchange_ = {};
    check_master();
  }
  update_events();
}

void StateSharing::on_pause(Duration pause) {
  if (pause > context_.config()->election.patience) trust_.on_out_of_step();
}

// A standby that was in step with a master that has failed has all that was acknowledged. It need
// not wait long for the other standbys, which it cannot even reach while both are limited members.
Duration StateSharing::longest_catch_up() const {
  constexpr Duration in_step_life = 5s;
  const RemoteSm* last = find_sm(election_.remote_sms().all(), followed_);
  const bool has_failed = followed_ != Guid{} && (last == nullptr || !exchange_.can_call(*last));
  return has_failed && context_.now() - followed_at_ < in_step_life ? 100ms : 1s;
}

bool StateSharing::catch_up(Task then) {
  if (has_caught_up_) return true;
  const auto is_waiting = std::make_shared<bool>();
  exchange_.when_caught_up(longest_catch_up(), [=, this, role = role_] {
    if (role != role_) return;
    if (!has_caught_up_) on_caught_up();
    if (*is_waiting) then();
  });
  *is_waiting = !has_caught_up_;
  return has_caught_up_;
}

void StateSharing::on_caught_up() {
  const bool had_no_policy =
      context_.stored().own.last_master_shared_nothing || !context_.stored().partitions.source;
  if (had_no_policy && election_.has_met_master()) trust_.doubt();
  policy_.fill_from_file();
  has_caught_up_ = true;
  decide_own_request();
  policy_.remember(&OwnMemory::was_master, true);
  context_.flapping_links.hold_too(context_.stored().quarantined, context_.now());
  decide_requests();
  next_exchange_ = {};
}

void StateSharing::on_planned(bool withholds_partitions) {
  if (!std::exchange(has_planned_, true)) update_events();
  if (withholds_partitions || election_.leader() != nullptr) return;
  trust_.on_programmed();
  policy_.on_programmed();
}

void StateSharing::on_poll_tick() {
  const Time now = context_.now();
  const RemoteSm* leader = election_.leader();
  if (has_caught_up_) {
    context_.store(&StoredState::quarantined, context_.flapping_links.held(now));
    trust_.on_master_tick();
  }
  // The master prolongs a hold without a word, and tells only of its end.
  if (masters_summary() != nullptr) {
    context_.flapping_links.hold_too(context_.stored().quarantined, now);
  }
  check_master();
  if (now < next_exchange_) return;
  exchange_.tidy();
  if (has_caught_up_ && leader == nullptr) {
    next_exchange_ = now + exchange_interval;
    exchange_.call_all();
  } else if (election_.state() == SmState::standby && leader != nullptr &&
             exchange_.can_call(*leader)) {
    next_exchange_ = now + exchange_interval;
    const StateExchange::Peer* master = exchange_.find(leader->info.port);
    if (master == nullptr || !master->summary || now - master->heard > 2 * exchange_interval) {
      exchange_.call(leader->info.port);
    }
  } else if (!is_master() && leader != nullptr && leader->is_weft()) {
    return;  // it is called as soon as the links are Active
  } else {
    next_exchange_ = now + exchange_interval;
  }
  decide_requests();
  update_events();
  report_differences();
}

const SmSummary* StateSharing::masters_summary() const {
  const RemoteSm* leader = election_.leader();
  if (is_master() || leader == nullptr) return nullptr;
  const StateExchange::Peer* peer = exchange_.find(leader->info.port);
  return peer != nullptr && peer->summary && peer->summary->is_master ? &*peer->summary : nullptr;
}

bool StateSharing::master_may_share() const {
  const RemoteSm* leader = election_.leader();
  if (leader == nullptr || !leader->is_weft()) return false;
  const StateExchange::Peer* peer = exchange_.find(leader->info.port);
  // One failure may be that of a master that has just died.
  return peer == nullptr || peer->summary || peer->failures < 2;
}

// Notices a master that shares nothing, beside which this SM goes by its own file.
void StateSharing::check_master() {
  const RemoteSm* leader = election_.leader();
  if (is_master() || leader == nullptr || !leader->says(SmState::master)) return;
  const bool shares_nothing = !master_may_share();
  if (std::exchange(master_shares_nothing_, shares_nothing) != shares_nothing && shares_nothing &&
      leader->is_weft()) {
    hooks_.on_master_shares_nothing();
  }
  if (!shares_nothing) return;
  trust_.on_out_of_step();
  const StateExchange::Peer* peer = exchange_.find(leader->info.port);
  // A master that only lacks our secret, or cannot be reached, still has the policy that we know.
  if (!leader->is_weft() || peer->failure == PeerFailure::unsupported) {
    const bool was_overridden = policy_.overridden().any();
    policy_.remember(&OwnMemory::last_master_shared_nothing, true);
    if (was_overridden) context_.update_config();
  }
  conclude_as_standby();
}

void StateSharing::conclude_as_standby() {
  policy_.conclude();
  if (!is_stopping_) policy_.remember(&OwnMemory::was_master, false);
}

SmSummary StateSharing::summary() const {
  SmSummary summary{.run = context_.incarnation(),
                    .policy = policy_.describe(),
                    .settings = differences_.own_settings(),
                    .request = policy_.request(),
                    .is_master = has_caught_up_,
                    .withholds_partitions = trust_.is_in_doubt()};
  if (has_caught_up_) {
    summary.files = arbiter_.known_files();
    summary.differences = differences_.find(DifferenceFinder::Role::master);
  }
  return summary;
}

StateExchange::Merges StateSharing::merges() const {
  using enum StateExchange::Merges;
  if (!is_master()) return no;
  return defers_ && !has_caught_up_ ? theirs_first : ours_first;
}

void StateSharing::on_message(const RemoteSm& sm, const StateExchange::Received& received) {
  const bool knew = knows_partitions();
  const bool has_changed = apply(sm, received);
  const StateExchange::Peer& peer = *exchange_.find(sm.info.port);
  if (exchange_.has_all_of(peer)) {
    policy_.remember(&OwnMemory::has_shared, true);
    if (is_master()) {
      trust_.on_merged(sm.info.port);
      if (!has_caught_up_ && peer.summary->withholds_partitions) trust_.doubt();
    } else if (peer.summary->is_master) {
      follow(sm, *peer.summary);
    }
  }
  decide_requests();
  update_events();
  report_differences();
  if (has_caught_up_ && (has_changed || knew != knows_partitions())) hooks_.on_change();
}

// Puts the parts that have been taken into effect, and returns whether a round is due.
bool StateSharing::apply(const RemoteSm& sm, const StateExchange::Received& received) {
  if (received.changed.empty()) return false;
  const StoredState& stored = context_.stored();
  const PolicySections replaced = note_policy_in_force();
  for (const auto section : config::policy_sections) {
    if (replaced[raw(section)]) policy_.on_replaced(section);
  }
  bool changes_config = replaced.any();
  for (const StoredPart* part : received.changed) {
    changes_config |= part->grants_access && part->address(stored) != &stored.aliases;
    if (part->address(stored) == &stored.quarantined) {
      context_.flapping_links.hold_only(stored.quarantined, context_.now());
    } else if (part->address(stored) == &stored.partitions && has_caught_up_ &&
               (replaced[partitions_bit] || std::ranges::count(received.conflicts, part) == 0)) {
      trust_.end_doubt();
    }
  }
  if (changes_config) context_.update_config();
  for (const StoredPart* part : received.conflicts) report_conflict(context_, sm, *part);
  if (has_caught_up_ && replaced.any()) {
    context_.report(Severity::info,
                    sm.problem("policy-changed",
                               fmt::format("had a later edit of the {}, which is now in force",
                                           names_of(replaced))));
  }
  return true;
}

// This standby has all that the master has.
void StateSharing::follow(const RemoteSm& master, const SmSummary& summary) {
  followed_ = master.info.port;
  followed_at_ = context_.now();
  trust_.on_in_step(master.lid, summary.withholds_partitions);
  if (context_.stored().own.last_master_shared_nothing) {
    policy_.remember(&OwnMemory::last_master_shared_nothing, false);
    context_.update_config();
  }
  const auto own =
      std::ranges::find(summary.files, context_.discovery.local_guid(), &KnownFile::port);
  const auto& request = policy_.request();
  if (!request || (own != summary.files.end() && own->last_request == request->id)) {
    conclude_as_standby();
  }
}

void StateSharing::decide_own_request() {
  if (!arbiter_.decide_own_request()[partitions_bit]) return;
  trust_.on_own_edit();
  on_partitions_edited();
}

void StateSharing::decide_requests() {
  if (!has_caught_up_) return;
  const PolicySections changed = arbiter_.decide_others_requests();
  note_policy_in_force();
  if (changed[partitions_bit]) on_partitions_edited();
  if (changed.none()) return;
  next_exchange_ = {};
  hooks_.on_change();
}

void StateSharing::on_partitions_edited() {
  trust_.end_doubt();
  if (!is_shared(*context_.config(), config::PolicySection::partitions)) trust_.on_agreed();
}

// Returns the sections that have been replaced since it last ran.
PolicySections StateSharing::note_policy_in_force() {
  PolicySections replaced;
  for (const auto section : config::policy_sections) {
    const Digest digest = in_force(context_.stored(), section).digest;
    replaced[raw(section)] = std::exchange(in_force_[raw(section)], digest) != digest;
  }
  return replaced;
}

PolicySections StateSharing::taken_by_reload(const ConfigFile& file, bool force) const {
  if (force) return PolicySections{}.set();
  PolicySections taken = policy_.edits_in(file);
  if (election_.state() != SmState::standby) return taken;
  const SmSummary* master = masters_summary();
  if (master == nullptr) return {};
  for (const KnownFile& other : master->files) {
    if (other.port == context_.discovery.local_guid()) continue;
    for (std::size_t i = 0; i < taken.size(); ++i) {
      if (other.digests[i] != file.digests[i]) taken.reset(i);
    }
  }
  return taken;
}

OutcomeHandler StateSharing::on_reload(bool force, OutcomeHandler done) {
  using enum PolicyRequest::Kind;
  differences_.on_reload();
  const PolicySections before = policy_.overridden();
  const bool is_standby = election_.state() == SmState::standby;
  policy_.on_reload(is_master() ? now : (is_standby ? if_agreed : if_elected), force);
  if (has_caught_up_) {
    policy_.fill_from_file();
    decide_own_request();
    decide_requests();
    if (!policy_.overridden()[partitions_bit]) {
      trust_.on_own_edit();
      trust_.end_doubt();
    }
    report_differences();
  } else if (is_standby) {
    policy_.forget_unshared();
    check_master();
  }
  next_exchange_ = {};
  return lifetime_.guard([this, before, done = std::move(done)](const Outcome& outcome) {
    context_.when_stored(lifetime_.guard([=, this](const std::optional<Problem>& failure) {
      Outcome sum = outcome;
      if (failure && (before & ~policy_.overridden()).any()) sum.problems.push_back(*failure);
      policy_.describe_reload(before, is_master(), sum);
      done(sum);
    }));
  });
}

void StateSharing::when_standbys_have_stored(StoredHandler done) {
  exchange_.when_stored(longest_store, std::move(done));
}

void StateSharing::flush(Task done) {
  constexpr Duration longest_flush = 1s;
  const Time deadline = context_.now() + longest_flush;
  exchange_.when_stored(longest_flush, [=, this](const std::optional<Problem>&) {
    events_.when_sent(deadline, done);
  });
}

void StateSharing::update_events() {
  using enum EventSharing::Role;
  std::map<Guid, std::uint64_t> receivers;
  const RemoteSm* leader = election_.leader();
  for (const auto& [port, peer] : exchange_.peers()) {
    const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
    if (sm == nullptr || !peer.summary || !exchange_.can_call(*sm)) continue;
    if (is_master() || sm == leader) receivers[port] = peer.summary->run;
  }
  events_.set_receivers(receivers);
  if (is_master()) return events_.set_role(has_planned_ ? master : taking_over);
  if (leader == nullptr) return events_.set_role(alone);
  // The copy of the view can show a change before the first exchange of state has ended.
  const StateExchange::Peer* peer = exchange_.find(leader->info.port);
  const bool may_yet_share = leader->says(SmState::master) && exchange_.can_call(*leader) &&
                             (peer == nullptr || !peer->failure);
  const bool follows = may_yet_share || receivers.contains(leader->info.port);
  events_.set_role(follows ? follower : alone);
}

bool StateSharing::on_report(const Finding& event) {
  // The election reports a change of state before it tells the rest.
  if (event.what.code == "master" || event.what.code == "standby" ||
      event.what.code == "master-lost") {
    update_events();
  }
  return events_.on_report(event);
}

void StateSharing::share_event(const Finding& event, std::optional<bool> cleared) {
  if (is_master()) events_.share(event, cleared);
}

DifferenceFinder::Role StateSharing::finder_role() const {
  using enum DifferenceFinder::Role;
  if (has_caught_up_) return master;
  if (election_.state() != SmState::standby) return none;
  return master_shares_nothing_ ? beside_other_sm : standby;
}

std::vector<Problem> StateSharing::differences() const {
  const SmSummary* master = masters_summary();
  return master != nullptr ? master->differences : differences_.find(finder_role());
}

void StateSharing::report_differences() {
  const SmSummary* master = masters_summary();
  master != nullptr ? differences_.note_reported(master->differences)
                    : differences_.report(finder_role());
}

}  // namespace weft::sm
