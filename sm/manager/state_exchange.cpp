#include "sm/manager/state_exchange.hpp"

#include <algorithm>

#include "sm/manager/state_merge.hpp"

namespace weft::sm {
namespace {

// Long enough for the polls to show that an SM has frozen.
constexpr Duration exchange_patience = 3s;
// Four calls in a row bring any two SMs into step. More wait for the next second.
constexpr unsigned most_turns = 8;

// The parts that one side does not list are not shared between the two.
bool includes_all(const PartVersions& versions, const PartVersions& others) {
  return std::ranges::all_of(others, [&](const auto& other) {
    const auto found = versions.find(other.first);
    return found == versions.end() || includes(found->second, other.second);
  });
}

}  // namespace

StateExchange::StateExchange(SmContext& context, ElectionDriver& election, Hooks hooks)
    : context_{context},
      election_{election},
      hooks_{std::move(hooks)},
      registration_{
          context.peers.serve(Topic::state, std::bind_front(&StateExchange::serve, this))} {}

const StateExchange::Peer* StateExchange::find(Guid port) const {
  const auto found = peers_.find(port);
  return found == peers_.end() ? nullptr : &found->second;
}

std::set<Guid> StateExchange::standbys_in_touch() const {
  std::set<Guid> ports;
  for (const auto& [port, peer] : peers_) {
    const bool is_recent = !peer.failure && context_.now() - peer.heard < exchange_patience;
    if (is_recent && peer.summary && !peer.summary->is_master) ports.insert(port);
  }
  return ports;
}

bool StateExchange::can_call(const RemoteSm& sm) const {
  if (sm.contact != RemoteSm::Contact::answers || !sm.is_weft() || sm.why_ignored) return false;
  const Fabric& fabric = *context_.fabric();
  const auto port = fabric.find_port(sm.info.port);
  return port && sm.lid != no_lid && in_service(fabric, *port) &&
         in_service(fabric, fabric.origin());
}

bool StateExchange::shares(const StoredPart& part) const {
  return !part.grants_access || context_.peers.trust() != Trust::keys;
}

bool StateExchange::has_all_of(const Peer& peer) const {
  return peer.summary && peer.is_current &&
         std::ranges::all_of(stored_parts(), [&](const StoredPart& part) {
           const auto theirs = peer.summary->versions.find(part.name);
           return !shares(part) || theirs == peer.summary->versions.end() ||
                  includes(version_of(context_.stored(), part), theirs->second);
         });
}

SmSummary StateExchange::own_summary() const {
  SmSummary summary = hooks_.summary();
  for (const StoredPart& part : stored_parts()) {
    if (shares(part)) summary.versions.emplace(part.name, version_of(context_.stored(), part));
  }
  return summary;
}

StateMessage StateExchange::message_for(const Peer& peer) const {
  SmSummary summary = own_summary();
  if (summary != digested_) digest_ = digest_of(digested_.emplace(summary));
  StateMessage message{.own = digest_, .yours = peer.digest};
  if (peer.knows_ours != message.own) message.summary = std::move(summary);
  if (!peer.summary || !peer.is_current) return message;
  for (const StoredPart& part : stored_parts()) {
    const auto theirs = peer.summary->versions.find(part.name);
    if (!shares(part) || theirs == peer.summary->versions.end()) continue;
    const Version& ours = version_of(context_.stored(), part);
    // If we merge, we first need their side of a conflict.
    const bool is_ready = hooks_.merges() == Merges::no || includes(ours, theirs->second);
    if (is_ready && !includes(theirs->second, ours)) message.parts.push_back(&part);
  }
  return message;
}

void StateExchange::take(Guid port, StateMessage& message) {
  Peer& peer = peers_[port];
  if (message.summary) {
    peer.summary = std::move(message.summary);
    peer.digest = message.own;
  }
  peer.is_current = peer.digest == message.own;
  peer.knows_ours = message.yours;
  peer.heard = context_.now();
  peer.failure.reset();
  peer.failures = 0;

  const Merges merges = hooks_.merges();
  Received received;
  std::erase_if(message.parts, [&](const StoredPart* part) {
    const Version& ours = version_of(context_.stored(), *part);
    const Version& theirs = version_of(message.state, *part);
    return !shares(*part) || includes(ours, theirs) ||
           (merges == Merges::no && !includes(theirs, ours));
  });
  if (!message.parts.empty()) {
    context_.store_with_history([&](StoredState& state) {
      for (const StoredPart* part : message.parts) {
        received.changed.push_back(part);
        if (includes(version_of(message.state, *part), version_of(state, *part))) {
          take_part(state, message.state, *part);
          continue;
        }
        if (merges == Merges::theirs_first) swap_part(state, message.state, *part);
        if (merge_part(state, message.state, *part)) received.conflicts.push_back(part);
      }
    });
  }
  if (const RemoteSm* sm = find_sm(election_.remote_sms().all(), port)) {
    hooks_.on_message(*sm, received);
  }
}

void StateExchange::serve(Guid from, const std::string& body, const Respond& respond) {
  std::optional<StateMessage> request = decode_state_message(body);
  if (!request) return respond("");
  take(from, *request);
  if (request->is_awaited) context_.store_again_if_failed();
  // The reply names only versions that are on the disk by the time that it is sent.
  StateMessage reply = message_for(peers_[from]);
  for (const StoredPart* part : reply.parts) take_part(reply.state, context_.stored(), *part);
  context_.when_on_disk(
      lifetime_.guard([respond, reply = std::make_shared<StateMessage>(std::move(reply))](
                          const std::optional<Problem>& failure) {
        reply->not_stored = failure;
        respond(encode_state_message(*reply, reply->state));
      }));
}

void StateExchange::tidy() {
  std::erase_if(peers_, [&](const auto& entry) {
    const RemoteSm* sm = find_sm(election_.remote_sms().all(), entry.first);
    return !entry.second.is_calling && (sm == nullptr || sm->contact == RemoteSm::Contact::gone);
  });
}

void StateExchange::call(Guid port) {
  const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
  if (sm != nullptr && can_call(*sm) && !peers_[port].is_calling) send(port, 1);
}

void StateExchange::call_all() {
  for (const auto& [port, sm] : election_.remote_sms().all()) call(port);
}

void StateExchange::send(Guid port, unsigned turn) {
  Peer& peer = peers_[port];
  peer.is_calling = true;
  StateMessage message = message_for(peer);
  message.is_awaited = !waiters_.empty();
  const auto transmit = [this, port, turn, last_waiter = last_waiter_,
                         body = encode_state_message(message, context_.stored())] {
    context_.peers.call(
        port, Topic::state, body,
        lifetime_.guard(std::bind_front(&StateExchange::on_reply, this, port, turn, last_waiter)),
        exchange_patience);
  };
  if (message.parts.empty()) return transmit();
  // A change leaves only when it is on the disk. If a crash lost it, the next change would get the
  // same version, and the two SMs would never notice that they differ.
  context_.when_on_disk(lifetime_.guard([transmit](const std::optional<Problem>&) { transmit(); }));
}

// Only the waiters up to `last_waiter` were there when the call began.
void StateExchange::on_reply(Guid port, unsigned turn, std::uint64_t last_waiter,
                             const PeerReply& reply) {
  std::optional<StateMessage> message =
      reply.failure ? std::nullopt : decode_state_message(reply.body);
  if (!message) {
    return on_failure(port, reply.failure.value_or(PeerFailure::unsupported), last_waiter);
  }
  take(port, *message);
  Peer& peer = peers_[port];
  peer.is_calling = false;
  bool is_awaited = false;
  for (Waiter& waiter : waiters_) {
    if (!waiter.left.contains(port)) continue;
    const bool is_done = waiter.to_store
                             ? peer.summary && peer.is_current &&
                                   includes_all(peer.summary->versions, *waiter.to_store)
                             : has_all_of(peer);
    if (waiter.id > last_waiter || !is_done) {
      is_awaited = true;
    } else if (message->not_stored) {
      release(port, waiter, why_not_stored(port, "its state file " + message->not_stored->fault));
    } else {
      release(port, waiter, std::nullopt);
    }
  }
  const StateMessage next = message_for(peer);
  const bool is_in_step = !next.summary && next.parts.empty() && has_all_of(peer);
  if ((is_awaited || !is_in_step) && turn < most_turns) return send(port, turn + 1);
  if (!is_awaited) return;
  context_.executor.at(context_.now() + 50ms, lifetime_.guard([this, port] { call(port); }));
}

void StateExchange::on_failure(Guid port, PeerFailure failure, std::uint64_t last_waiter) {
  Peer& peer = peers_[port];
  // The kernel refuses calls to an SM that has just died, and they may follow each other at once.
  const bool is_again = peer.failure == failure;
  const Time first_failed = is_again ? peer.first_failed : context_.now();
  const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
  const bool has_lived = sm != nullptr && sm->heard > first_failed + 500ms;
  const unsigned failures = is_again ? peer.failures + (has_lived ? 1 : 0) : 1;
  const bool may_share = failure != PeerFailure::unsupported && failure != PeerFailure::untrusted;
  if (!may_share) peer = {};
  peer.is_calling = peer.is_current = false;
  peer.failure = failure;
  peer.failures = failures;
  peer.first_failed = first_failed;
  const bool should_share = peer.summary || (may_share && sm != nullptr && sm->stamp);
  bool is_awaited = false;
  for (Waiter& waiter : waiters_) {
    if (!waiter.left.contains(port)) continue;
    if (waiter.id > last_waiter) {
      is_awaited = true;
    } else {
      release(port, waiter,
              should_share ? why_not_stored(port, "the master cannot reach it by its LID")
                           : std::nullopt);
    }
  }
  if (is_awaited) send(port, 1);
  hooks_.on_failure();
}

// An SM that no longer answers its polls is no standby, and catches up when it returns.
std::optional<Problem> StateExchange::why_not_stored(Guid port, std::string_view why) const {
  const RemoteSm* sm = find_sm(election_.remote_sms().all(), port);
  if (sm == nullptr || sm->contact != RemoteSm::Contact::answers) return std::nullopt;
  return sm->problem("state-not-shared", fmt::format("has not stored the change, because {}", why),
                     "The change is in effect, but a takeover may lose it. Run `weft status` on "
                     "that host, and then run the command again.");
}

void StateExchange::when_stored(Duration limit, StoredHandler done) {
  wait({.to_store = own_summary().versions, .done = std::move(done)}, limit);
}

void StateExchange::when_caught_up(Duration limit, Task done) {
  const auto& sms = election_.remote_sms().all();
  if (std::ranges::none_of(sms, [&](const auto& sm) { return can_call(sm.second); })) return done();
  wait({.done = [done = std::move(done)](const std::optional<Problem>&) { done(); }}, limit);
}

void StateExchange::wait(Waiter waiter, Duration limit) {
  const std::uint64_t id = waiter.id = ++last_waiter_;
  for (const auto& [port, sm] : election_.remote_sms().all()) {
    if (can_call(sm)) waiter.left.insert(port);
  }
  context_.executor.at(context_.now() + (waiter.left.empty() ? Duration{} : limit),
                       lifetime_.guard([this, id] { finish(id); }));
  waiters_.push_back(std::move(waiter));
  call_all();
}

void StateExchange::release(Guid port, Waiter& waiter, std::optional<Problem> failure) {
  waiter.left.erase(port);
  if (!waiter.failure) waiter.failure = std::move(failure);
  if (!waiter.left.empty()) return;
  // From the loop, since a waiter may stop the manager.
  context_.executor.at(context_.now(), lifetime_.guard([this, id = waiter.id] { finish(id); }));
}

void StateExchange::finish(std::uint64_t id) {
  const auto found = std::ranges::find(waiters_, id, &Waiter::id);
  if (found == waiters_.end()) return;
  Waiter waiter = std::move(*found);
  waiters_.erase(found);
  for (const Guid port : waiter.left) {
    if (!waiter.failure) waiter.failure = why_not_stored(port, "it is too slow");
  }
  waiter.done(waiter.failure);
}

}  // namespace weft::sm
