// The part of a sweep that probes each port's neighbour with Get(NodeInfo), and decides how long to
// wait. Thousands of hosts may be booting at once, so a probe gets all its retries only where an
// answer is expected, or where traffic depends on it.
#include <algorithm>
#include <utility>

#include "discovery/sweep.hpp"

namespace weft::discovery {
namespace {

// So many probes share one wait, as the window sends them all at once.
constexpr std::size_t few_probes = 2 * most_ports_awaited;

}  // namespace

void Sweep::probe(PortKey port) {
  if (!known_.agent(port)->path.can_extend()) {
    if (!draft_[port].peer) draft_[port].gap = Gap::too_far;
    return;
  }
  if (take_late_answer(port) || record(port).expected != Guid{} || port == draft_.origin) {
    return probe_fully(port);
  }
  const bool deserves_a_wait = waits_for_a_few_ && known_.silent_ports.is_in_doubt(port) &&
                               known_.silent_ports.ports().size() <= most_ports_awaited;
  if (known_.silent_ports.ports().contains(port) && !waits_for_all_ && !deserves_a_wait) {
    if (known_.silent_ports.ports().size() > few_probes) return on_silence(port, Gap::none);
    return probe_once(batch_, port, window_.brief_wait());
  }
  // An unknown node behind a link that has left Init holds a LID, and may be a switch or the master
  // SM.
  const auto peer = draft_[port].peer;
  const bool runs_sm =
      peer && draft_[known_.end_port_of(*peer)].info.capabilities.has(Capability::is_sm);
  const bool is_host = peer && !draft_[peer->node].is_switch();
  if (runs_sm || (draft_[port].info.state > PortState::init && !is_host)) return probe_fully(port);
  unanswered_[port] = 1;
  if (!std::exchange(record(port).was_scouted, false))
    probe_once(batch_, port, window_.brief_wait());
}

bool Sweep::take_late_answer(PortKey port) {
  const auto answer = known_.silent_ports.take_answer(port);
  if (!answer) return false;
  record(port).expected = answer->info.node_guid;
  record(port).silence.false_start = true;
  return true;
}

mad::Request Sweep::probe_for(PortKey port) {
  const auto peer = draft_[port].peer;
  const bool stayed_up = peer && draft_[port].info.state > PortState::init;
  const std::uint64_t shown = stayed_up ? draft_[known_.end_port_of(*peer)].info.settings.m_key : 0;
  mad::Request request =
      mad::smp_probe(*known_.agent(port), port.number, shown != 0 ? shown : known_.m_key);
  const Guid expected = record(port).expected;
  request.behind = raw(expected == Guid{} && peer ? peer->node : expected);
  request.ahead = is_scouting_;
  return request;
}

void Sweep::probe_fully(PortKey port) {
  // While scouting, the switch may have failed a read since it was probed through.
  if (!known_.agent(port)) return;
  unanswered_.erase(port);
  batch_.ask(probe_for(port), [=, this](const mad::Reply& reply) {
    if (take_reply(port, reply)) return;
    record(port).silence.waited = true;
    on_silence(port, reply.answered ? Gap::nonsense : Gap::silent);
  });
}

void Sweep::probe_once(mad::Batch& batch, PortKey port, Duration wait) {
  const auto on_reply = [=, this](const mad::Reply& reply) {
    if (take_reply(port, reply)) {
      unanswered_.erase(port);
      fruitless_rounds_ = 0;
    } else if (reply.answered) {
      probe_fully(port);  // it may only have been busy
    } else if (!unanswered_.contains(port)) {
      on_silence(port, Gap::none);
    }
  };
  batch.ask(mad::single_try(probe_for(port), wait), on_reply,
            known_.silent_ports.answer_keeper(port));
}

bool Sweep::take_reply(PortKey port, const mad::Reply& reply) {
  const auto answer = node_answer(reply);
  if (!answer || answer->arrival == management_port ||
      PortKey{answer->info.node_guid, answer->arrival} == port) {
    return false;
  }
  on_answer(port, *answer);
  return true;
}

// With Gap::none nothing new was learnt, and a gap stays what it was.
void Sweep::on_silence(PortKey port, Gap gap) {
  const Draft::DraftPort& seen = draft_[port];
  if (seen.peer && seen.info.state > PortState::init) {
    // Data may well flow, though the agent has hung: keep the cable.
    record(port).untrusted = true;
  } else if (!record(port).confirmed && (gap != Gap::none || seen.gap == Gap::none)) {
    on_gap(port, gap == Gap::none ? Gap::silent : gap);
  }
}

// Runs after each round of a level's probes, until the level is done.
void Sweep::follow_up_probes() {
  std::erase_if(unanswered_, [this](const auto& entry) { return record(entry.first).confirmed; });
  std::vector<PortKey> ports;
  for (const auto& [port, tries] : unanswered_) ports.push_back(port);
  for (const PortKey port : ports) {
    if (take_late_answer(port)) probe_fully(port);
  }
  if (batch_.pending() == 0) probe_again();
  if (batch_.pending() > 0) return batch_.then([this] { follow_up_probes(); });

  const bool is_last_chance = !std::exchange(had_last_chance_, true);
  const bool are_few = waits_for_a_few_ && ports.size() <= most_ports_awaited;
  for (const PortKey port : ports) {
    // No master SM can be behind a host, and a host that ran an SM has had all its retries.
    const auto peer = draft_[port].peer;
    const bool waits = waits_for_all_ || (are_few && (!peer || draft_[peer->node].is_switch()));
    if (waits && is_last_chance) {
      probe_once(background_, port, std::max(mad::slow_answer, window_.limits().timeout));
    } else {
      unanswered_.erase(port);
      on_silence(port, Gap::silent);
    }
  }
  if (background_.pending() > 0) {
    return background_.then([this] { batch_.then([this] { follow_up_probes(); }); });
  }
  fruitless_rounds_ = 0;
  had_last_chance_ = false;
  read_level();
}

// The packets may have been lost. A few are sent again, and more for as long as that brings
// answers.
void Sweep::probe_again() {
  constexpr unsigned fruitless_rounds_to_stop = 2;
  constexpr unsigned most_tries = 8;
  if (had_last_chance_ || fruitless_rounds_++ >= fruitless_rounds_to_stop) return;
  std::vector<std::pair<unsigned, PortKey>> by_tries;
  for (const auto& [port, tries] : unanswered_) {
    if (tries < most_tries) by_tries.emplace_back(tries, port);
  }
  std::ranges::sort(by_tries);
  by_tries.resize(std::min(by_tries.size(), few_probes));
  const Duration wait =
      std::max(window_.brief_wait(), window_.limits().timeout / 8 * fruitless_rounds_);
  for (const auto& [tries, port] : by_tries) {
    ++unanswered_[port];
    probe_once(batch_, port, wait);
  }
}

void Sweep::note_silent_ports() {
  std::map<PortKey, SilentPorts::SweepResult> found;
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    const bool peer_is_silent = port.peer && !known_.silent.empty() &&
                                known_.silent.contains(known_.end_port_of(*port.peer));
    if (port.gap != Gap::silent && port.gap != Gap::nonsense && !peer_is_silent) return;
    const auto agent = known_.agent(key);
    if (!agent || !forwards_smps(key) || !agent->path.can_extend()) return;
    SilentPorts::SweepResult& result = found[key] = record(key).silence;
    result.waited |= peer_is_silent && record(known_.end_port_of(*port.peer)).failures > 0;
  });
  known_.silent_ports.replace(found, window_.executor().now());
}

}  // namespace weft::discovery
