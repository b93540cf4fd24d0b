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

}  // namespace weft::discovery
