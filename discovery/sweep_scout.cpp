// The part of a first sweep that runs ahead of the walk. It reads a node as soon as there is room,
// and probes a port as soon as it is read, so no agent waits for the rest of its level.
#include <utility>

#include "discovery/sweep.hpp"

namespace weft::discovery {

void Sweep::scout(PortKey end_port) {
  (end_port.number == management_port ? found_switches_ : found_adapters_).push_back(end_port);
  read_found();
}

// Switches go first: each takes many requests in a row, and leads to more nodes.
void Sweep::read_found() {
  while (batch_.wants_more() && !(found_switches_.empty() && found_adapters_.empty())) {
    std::deque<PortKey>& found = found_switches_.empty() ? found_adapters_ : found_switches_;
    const PortKey end_port = found.front();
    found.pop_front();
    if (known_.paths.contains(end_port) && std::exchange(record(end_port).to_read, false)) {
      read(end_port);
    }
  }
}

// A scout's path may be longer than the shortest, so only the walk can tell that one is too long.
void Sweep::scout_behind(PortKey port) {
  constexpr std::size_t longest_path = 24;
  const auto path = known_.paths.find(known_.end_port_of(port));
  if (path == known_.paths.end() || path->second.length >= longest_path) return;
  if (std::exchange(record(port).to_probe, false) && !record(port).confirmed) probe(port);
}

// The scout gives nothing up. Retries and waits are rationed by level, so they are the walk's.
void Sweep::end_scouting() {
  is_scouting_ = false;
  for (const auto& [port, tries] : std::exchange(unanswered_, {})) {
    record(port).to_probe = record(port).was_scouted = true;
  }
  std::vector<PortKey> failed;
  std::vector<PortKey> behind;
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid != Guid{} && record(key).failures > 0) failed.push_back(key);
  });
  if (failed.empty()) return;
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid != Guid{} && lies_behind_a_failure(key)) behind.push_back(key);
  });

  // What was missed by a path that has failed says nothing, so the walk starts afresh there.
  for (const PortKey end_port : behind) {
    record(end_port).failures = 0;
    record(end_port).is_read = false;
    record(end_port).to_read = true;
    known_.silent.erase(end_port);
    for (const Draft::DraftPort& port : draft_[end_port.node].ports) {
      if (port.peer) record(*port.peer).untrusted = false;
    }
    failed.push_back(end_port);
  }
  for (const PortKey end_port : failed) {
    for (std::uint8_t number = 0; Draft::DraftPort & port : draft_[end_port.node].ports) {
      record({end_port.node, PortNumber{number++}}).was_scouted = false;
      if (port.gap == Gap::silent) port.gap = Gap::none;
    }
  }
}

// A node that was reached a second time may seem to lie behind itself, which ends the search.
bool Sweep::lies_behind_a_failure(PortKey end_port) {
  PortKey at = end_port;
  for (std::size_t hop = 0; hop < DirectedPath::most_hops; ++hop) {
    const PortKey by = record(at).reached_by;
    at = known_.end_port_of(by);
    if (by.node == Guid{} || at == end_port) return false;
    if (record(at).failures > 0) return true;
  }
  return false;
}

}  // namespace weft::discovery
