#include "sm/manager/election.hpp"

#include <algorithm>
#include <utility>

#include "base/backoff.hpp"
#include "discovery/discovery.hpp"

namespace weft::sm {
namespace {

using Actions = Election::Actions;
using Contact = RemoteSm::Contact;

// An SM that has never answered is waited for this many times election.patience. So an SM that
// knows of no other may pause for as long.
constexpr int patience_with_unknown_sms = 3;

// This many sweeps wait for silent ports. The next does not, so that a claim rests on a fresh view.
constexpr unsigned patient_sweeps = 2;

Actions operator+(Actions first, const Actions& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

bool any_in_doubt(const Election::Inputs& in) {
  return std::ranges::any_of(in.remote_sms, [](const auto& sm) { return sm.second.in_doubt; });
}

// For a weftd whose process lives, and is only kept from running. It writes nothing after so long a
// pause until it has looked for another master.
Duration patience_with_paused(const config::Election& config) { return config.patience * 5 / 3; }

Duration time_held_back(unsigned losses) { return backoff(10min, losses - 1, 24h); }

}  // namespace

// Two starved SMs would take the subnet from each other in turn.
Duration Election::patience_with(const Inputs& in, const RemoteSm& sm) const {
  const config::Election& config = in.config.election;
  if (sm.contact != Contact::silent || !sm.stamp) return config.patience;
  const Duration usual = patience_with_paused(config);
  return in.now < holds_back_until_ ? std::max(usual, config.foreign_patience) : usual;
}

// An SM that went silent so recently may only be paused, and would wake up sure of its state.
bool Election::any_just_went_silent(const Inputs& in) const {
  return std::ranges::any_of(in.remote_sms, [&](const auto& entry) {
    const RemoteSm& sm = entry.second;
    const Duration patience = sm.has_answered
                                  ? patience_with(in, sm)
                                  : in.config.election.patience * patience_with_unknown_sms;
    return sm.contact == Contact::silent && in.now - sm.heard <= patience;
  });
}

// The best SM whose last known state is MASTER, and which has not been silent for too long.
const RemoteSm* Election::remote_master(const Inputs& in) const {
  const RemoteSm* best = nullptr;
  for (const auto& [guid, sm] : in.remote_sms) {
    if (sm.why_ignored || sm.info.state != SmState::master || sm.contact == Contact::gone) continue;
    const bool may_be_routing = !sm.is_weft() && sm.contact != Contact::unreachable;
    const Duration patience =
        may_be_routing ? in.config.election.foreign_patience : patience_with(in, sm);
    if (in.now - sm.heard > patience) continue;
    if (best == nullptr || outranks(sm.info, best->info)) best = &sm;
  }
  return best;
}

Actions Election::decide(const Inputs& in) {
  if (handing_over_to_) return {};
  if (auto* self = std::get_if<Discovering>(&state_)) return decide(in, *self);
  if (auto* self = std::get_if<Standby>(&state_)) return decide(in, *self);
  if (auto* self = std::get_if<Master>(&state_)) return decide(in, *self);
  return {};
}

Actions Election::decide(const Inputs& in, Discovering& self) {
  if (self.is_sweeping || !in.link_is_up) return {};
  const RemoteSm* master = remote_master(in);
  if (master != nullptr && !master->in_doubt) return become_standby(in, *master);
  if (any_in_doubt(in) || any_just_went_silent(in)) return {};

  // A master may be hidden behind a switch whose SMA is slow. The sweep has waited for silent ports
  // (patient_sweeps), and two signs call for another sweep. A master that turns up even later is
  // noticed by its polls: see StateManager::on_poll_by_hidden_sm().
  if (is_polled_by_hidden_sm(in, self)) return discover(in.now);
  if (is_sweep_stale(in, self) && self.stale_sweeps < patient_sweeps) {
    ++self.stale_sweeps;
    return discover(in.now);
  }

  if (!masterless_since_) masterless_since_ = in.now;
  if (const RemoteSm* candidate = better_candidate(in)) return become_standby(in, *candidate);
  if (is_allowed_master(in.config, in.local_port)) {
    return become_master(in.now - self.sweep_ended < in.config.election.patience);
  }
  state_ = Standby{};
  return {Enter{SmState::standby}};
}

// A switch whose SMA is busy still forwards the polls of an SM behind it, though no sweep gets
// past.
bool Election::is_polled_by_hidden_sm(const Inputs& in, const Discovering& self) const {
  const config::Election& config = in.config.election;
  const bool is_polled = last_polled_ > self.since && in.now - *last_polled_ < config.patience;
  return is_polled && in.remote_sms.empty() && in.silent_ports > 0 &&
         in.now - self.since < config.foreign_patience;
}

// A sweep that has waited for slow or silent devices shows the others as they were before the wait,
// and another SM may have been at work meanwhile.
bool Election::is_sweep_stale(const Inputs& in, const Discovering& self) const {
  constexpr Duration for_each_port = 1ms;
  const Duration took = self.sweep_ended - self.sweep_started;
  // An SM that has polled us during the sweep may have started after the sweep passed its port.
  if (last_polled_ > self.sweep_started && took > in.config.election.patience) return true;
  // With many hosts booting every sweep is long, and the others cannot wait for a short one.
  return in.silent_ports <= discovery::most_ports_awaited &&
         took > mad::slow_answer / 2 + for_each_port * in.end_ports;
}

// An SM that outranks this one, and still has time to become the master.
const RemoteSm* Election::better_candidate(const Inputs& in) const {
  const config::Election& config = in.config.election;
  const Duration waited = in.now - masterless_since_.value_or(in.now);
  for (const auto& [state, patience] : {std::pair{SmState::discovering, config.foreign_patience},
                                        {SmState::standby, config.patience}}) {
    const RemoteSm* sm = best_sm(in.remote_sms, state);
    if (sm != nullptr && outranks(sm->info, info(in)) && waited < patience) return sm;
  }
  return nullptr;
}

Actions Election::decide(const Inputs& in, Standby& self) {
  if (const RemoteSm* master = remote_master(in)) {
    masterless_since_.reset();
    if (master->info.port != self.leader) return become_standby(in, *master);
    const bool is_better = info(in).priority > master->info.priority;
    const Actions request = is_better ? request_handover(in.now, *master) : Actions{};
    // It may be our directed route to the master that is broken, and a sweep finds another.
    return master->contact == Contact::unreachable ? request + discover(in.now) : request;
  }
  const bool must_wait =
      better_candidate(in) != nullptr || !is_allowed_master(in.config, in.local_port);
  // A pause of our own looks like the master's silence, so fresh polls are waited for too.
  if ((masterless_since_ && must_wait) || any_in_doubt(in)) return {};
  const RemoteSm* lost = find_sm(in.remote_sms, self.leader);
  if (lost == nullptr || masterless_since_) return discover(in.now);
  const bool stepped_down =
      lost->contact == Contact::answers && lost->info.state != SmState::master;
  const Problem what =
      lost->problem("master-lost", stepped_down ? "is no longer the master"
                                                : "was the master, and has stopped answering");
  return Actions{Finding{Severity::warning, what}} + discover(in.now);
}

Actions Election::decide(const Inputs& in, Master& self) {
  if (const RemoteSm* rival = remote_master(in); rival != nullptr && !rival->in_doubt) {
    if (self.after_pause != Master::Check::none || self.must_look)
      return become_standby(in, *rival);
    has_met_master_ = true;
    Actions report;
    if (std::exchange(self.rival, rival->info.port) == Guid{}) {
      report = {Finding{Severity::warning, rival->problem("two-masters", "is a master too")}};
    }
    if (!rival->says(SmState::master)) return report;
    return report + (outranks(rival->info, info(in)) ? send_handover(in, *rival)
                                                     : request_handover(in.now, *rival));
  }
  if (any_in_doubt(in)) return {};
  // The second master has gone, and may have written anything before it did.
  if (self.rival != Guid{}) return become_master(false);
  if (self.after_pause == Master::Check::local_port) return {};
  self.after_pause = Master::Check::none;
  if (self.must_look) return {Proceed{}};
  was_paused_as_master_ = self.may_be_replaced = false;

  const RemoteSm* standby = best_sm(in.remote_sms, SmState::standby);
  const bool is_outranked = standby != nullptr && standby->info.priority > info(in).priority;
  if (!is_outranked) {
    self.outranked_since.reset();
    return {Proceed{}};
  }
  if (!self.outranked_since) self.outranked_since = in.now;
  const bool awaits_copy =
      standby->is_copying() && in.now - *self.outranked_since < in.config.election.foreign_patience;
  if (self.is_idle && in.now >= next_handover_ && !awaits_copy) return send_handover(in, *standby);
  return {Proceed{}};
}

Actions Election::discover(Time now) {
  if (state() != SmState::discovering) state_ = Discovering{.since = now};
  auto& self = std::get<Discovering>(state_);
  self.is_sweeping = true;
  self.sweep_started = now;
  return {Sweep{.waits_for_silent_ports = self.stale_sweeps < patient_sweeps}};
}

void Election::on_sweep_done(Time now) {
  auto& self = std::get<Discovering>(state_);  // any other state has cancelled the sweep
  self.is_sweeping = false;
  self.sweep_ended = now;
}

Actions Election::become_master(bool sweep_is_fresh) {
  const Enter enter{SmState::master, sweep_is_fresh};
  const bool was_master = state() == SmState::master;
  state_ = Master{};
  shows_priority_0_ = was_paused_as_master_ = false;
  holds_back_until_ = {};
  masterless_since_.reset();
  if (was_master) return {enter};
  return {Finding{Severity::info, {"master", "", "is the master"}}, enter};
}

Actions Election::hold_back(const Inputs& in) {
  const Duration hold = time_held_back(++losses_by_pause_);
  holds_back_until_ = in.now + hold;
  if (in.config.election.priority == 0) return {};
  const Problem what{
      "paused", "",
      fmt::format("lost the subnet while it did not run, and shows priority 0 until it has run "
                  "for {} minutes without a pause",
                  hold / 1min),
      "Give weftd more CPU time on this host. `weft reload` there restores its priority at once."};
  return {Finding{Severity::warning, what}};
}

Actions Election::become_standby(const Inputs& in, const RemoteSm& leader) {
  const bool is_master = leader.info.state == SmState::master;
  state_ = Standby{leader.info.port};
  has_met_master_ |= is_master;
  next_trap_144_ = {};
  const Problem what{"standby", "",
                     fmt::format("stands by, as {} {}", leader.name,
                                 is_master ? "is the master" : "outranks it by priority or GUID")};
  const bool lost_by_pause = is_master && std::exchange(was_paused_as_master_, false);
  const Actions held_back = lost_by_pause ? hold_back(in) : Actions{};
  return Actions{Finding{Severity::info, what}, Enter{SmState::standby}} + held_back +
         (is_master ? request_handover(in.now, leader) : Actions{});
}

Actions Election::stop() {
  state_ = NotActive{.stopped = true};
  return {Enter{SmState::not_active}};
}

std::optional<Actions> Election::on_command(const Inputs& in, mad::SmCommand command,
                                            const SmInfo& sender) {
  using enum SmState;
  const SmState own = state();
  if ((own == not_active && std::get<NotActive>(state_).stopped) ||
      !accepts_sm_key(in.config.keys.sm_key, sender.key) ||
      sender.state != (command == mad::SmCommand::acknowledge ? standby : master)) {
    return std::nullopt;
  }
  switch (command) {
    case mad::SmCommand::handover:
      if (own == not_active || handing_over_to_) break;
      if (!is_allowed_master(in.config, in.local_port)) break;
      return accept_handover(in, sender.port);
    case mad::SmCommand::acknowledge: return Actions{};
    case mad::SmCommand::disable:
      if (own == not_active) return Actions{};
      if (own != standby) break;
      state_ = NotActive{};
      return Actions{Enter{not_active}, Finding{Severity::warning, sm_disabled()}};
    case mad::SmCommand::standby:
      if (own == master) break;
      return own == not_active ? discover(in.now) : Actions{};
    case mad::SmCommand::discover:
      if (own == master || own == not_active) break;
      return own == standby ? discover(in.now) : Actions{};
  }
  return std::nullopt;
}

Actions Election::accept_handover(const Inputs& in, Guid sender) {
  constexpr Duration retries_last = 1s;
  if (may_write() && in.now - last_handed_over_to_us_ < retries_last) return {};
  last_handed_over_to_us_ = in.now;
  has_met_master_ = true;
  Actions actions;
  if (const RemoteSm* sm = find_sm(in.remote_sms, sender)) {
    SetSmInfo acknowledge{sender, mad::SmCommand::acknowledge, info(in)};
    acknowledge.info.state = SmState::standby;
    actions = {Finding{Severity::info, sm->problem("handover", "hands the subnet over")},
               acknowledge, AssumeState{sender, SmState::standby}};
  }
  return actions + become_master(false);
}

std::optional<Actions> Election::hand_over(const Inputs& in, std::optional<Guid> to) {
  const RemoteSm* sm = to ? find_sm(in.remote_sms, *to) : best_successor(in.remote_sms);
  if (!may_write() || sm == nullptr || !sm->says(SmState::standby) || sm->in_doubt) return {};
  shows_priority_0_ = true;
  return send_handover(in, *sm);
}

bool Election::may_find_standby(const Inputs& in) const {
  return may_write() && (!std::get<Master>(state_).is_idle || any_in_doubt(in) ||
                         best_sm(in.remote_sms, SmState::discovering) != nullptr);
}

Actions Election::send_handover(const Inputs& in, const RemoteSm& to) {
  const SetSmInfo handover{to.info.port, mad::SmCommand::handover, info(in)};
  // This SM stops writing at once, since the other may be the master before its reply arrives.
  state_ = Standby{to.info.port};
  handing_over_to_ = to.info.port;
  has_met_master_ = true;
  const Problem what{"handover", "", fmt::format("hands the subnet over to {}", to.name)};
  return {Finding{Severity::info, what}, Enter{SmState::standby}, handover};
}

Actions Election::on_handover_reply(Time now, bool accepted) {
  constexpr Duration wait_after_refusal = 30s;
  const Guid successor = std::exchange(handing_over_to_, std::nullopt).value();
  if (accepted) return {AssumeState{successor, SmState::master}};
  if (state() != SmState::standby) return {};
  shows_priority_0_ = false;
  next_handover_ = now + wait_after_refusal;
  return discover(now);
}

Actions Election::request_handover(Time now, const RemoteSm& master) {
  constexpr Duration trap_interval = 2s;
  if (now < next_trap_144_ || master.lid == no_lid) return {};
  next_trap_144_ = now + trap_interval;
  return {SendTrap144{master.lid}};
}

// No other SM takes over within this time. One that has just polled us may not be among the remote
// SMs yet.
Duration Election::longest_harmless_pause(const Inputs& in, Duration pause) const {
  const config::Election& config = in.config.election;
  if (in.remote_sms.empty()) {
    const bool was_polled = last_polled_ > in.now - pause - config.patience;
    return config.patience * (was_polled ? 1 : patience_with_unknown_sms);
  }
  const bool all_are_patient = std::ranges::all_of(
      in.remote_sms, [](const auto& entry) { return entry.second.stamp.has_value(); });
  return all_are_patient && state() == SmState::master ? patience_with_paused(config)
                                                       : config.patience;
}

Actions Election::on_pause(const Inputs& in, Duration pause) {
  if (in.now - pause < holds_back_until_) {
    holds_back_until_ = in.now + time_held_back(losses_by_pause_);
  }
  auto* self = std::get_if<Master>(&state_);
  was_paused_as_master_ |= self != nullptr;
  if (self != nullptr) self->after_pause = Master::Check::local_port;
  // Another SM may be the master by now, or may have been, and have changed anything.
  const bool was_too_long = pause > longest_harmless_pause(in, pause);
  if (!was_too_long || (self == nullptr && state() != SmState::discovering)) {
    return is_sweeping() ? Actions{} : Actions{RecheckSms{}};
  }
  const Problem what{
      "paused", "",
      fmt::format("did not run for {} ms, and looks for a master before it writes again",
                  pause / 1ms)};
  const Finding paused{Severity::warning, what};
  if (self == nullptr || pause > in.config.election.foreign_patience) {
    return Actions{paused} + discover(in.now);
  }
  // It stays the master meanwhile, or each pause would make every host register again.
  self->must_look = self->may_be_replaced = true;
  return {paused, RecheckSms{}, LookForMaster{}};
}

void Election::on_looked() {
  auto& self = std::get<Master>(state_);
  self.must_look = false;
  if (self.after_pause == Master::Check::none) self.after_pause = Master::Check::remote_sms;
}

Actions Election::on_local_port(Time now, bool set_by_another_sm) {
  auto* self = std::get_if<Master>(&state_);
  if (self == nullptr) return {};
  const bool was_paused = self->after_pause != Master::Check::none || self->must_look;
  if (was_paused) self->after_pause = Master::Check::remote_sms;
  if (!set_by_another_sm) return {};
  return was_paused ? discover(now) : Actions{RecheckSms{}};
}

void Election::set_idle(bool is_idle) {
  if (auto* self = std::get_if<Master>(&state_)) self->is_idle = is_idle;
}

void Election::on_reload() {
  shows_priority_0_ = false;
  holds_back_until_ = {};
  if (state() == SmState::master) has_met_master_ = false;
}

SmState Election::state() const { return static_cast<SmState>(state_.index()); }

SmInfo Election::info(const Inputs& in) const {
  return {.port = in.local_port,
          .key = in.config.keys.sm_key,
          .activity = activity_count(in.now - started_),
          .priority = shows_priority_0_ || in.now < holds_back_until_ ? std::uint8_t{0}
                                                                      : in.config.election.priority,
          .state = state()};
}

bool Election::may_write() const {
  const auto* self = std::get_if<Master>(&state_);
  return self != nullptr && self->rival == Guid{} && self->after_pause == Master::Check::none &&
         !self->must_look;
}

bool Election::must_look() const {
  const auto* self = std::get_if<Master>(&state_);
  return self != nullptr && self->must_look;
}

// An SM that has taken over would see a second master, and might hand the subnet straight back.
bool Election::delays_answer_to(const Inputs& in, Guid poller) const {
  const auto* self = std::get_if<Master>(&state_);
  if (self == nullptr || !self->may_be_replaced) return false;
  const RemoteSm* sm = find_sm(in.remote_sms, poller);
  return sm == nullptr || sm->in_doubt;
}

bool Election::is_sweeping() const {
  return state() == SmState::discovering && std::get<Discovering>(state_).is_sweeping;
}

Guid Election::leader() const {
  if (const auto* self = std::get_if<Master>(&state_)) return self->rival;
  return state() == SmState::standby ? std::get<Standby>(state_).leader : Guid{};
}

Problem sm_disabled() {
  return {"sm-disabled", "", "was told by the master to be not active, and will not take over",
          "Restart weftd to make it a standby again."};
}

}  // namespace weft::sm
