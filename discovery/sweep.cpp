#include "discovery/sweep.hpp"

#include <algorithm>
#include <utility>

namespace weft::discovery {

void cut_off(Draft& draft, Guid node) {
  if (draft.find(node) == nullptr) return;
  for (const Draft::DraftPort& port : draft[node].ports) {
    if (port.peer) draft[*port.peer].gap = Gap::silent;
  }
  draft.remove(node);
}

Sweep::Sweep(mad::Window& window, Knowledge& known, const Suspects& suspects, Options options)
    : window_{window},
      known_{known},
      draft_{known.draft},
      acknowledge_{options.acknowledge},
      waits_for_all_{options.waits_for_all},
      waits_for_a_few_{suspects.for_election},
      init_is_fresh_{suspects.flagged_switches && !suspects.everything && !suspects.check},
      is_check_{suspects.check && !suspects.everything},
      batch_{window},
      background_{window, mad::Priority::background} {
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid != Guid{}) by_port_guid_[port.guid] = key;
  });
  if (suspects.everything) suspect_everything();
  if (is_check_) check_everything();
  for (const PortKey end_port : suspects.end_ports) {
    record(end_port).to_read = true;
    known_.silent.erase(end_port);
    check_path_to(end_port);
  }
  for (const PortKey port : suspects.cables) {
    record(port).to_check = record(port).to_probe = true;
    check_path_to(known_.end_port_of(port));
  }
  for (const auto& [guid, node] : draft_.nodes()) {
    if (suspects.flagged_switches && !is_check_ && node.switch_info.port_state_changed) {
      record({guid, management_port}).port_state_changed = true;
    }
  }
}

Sweep::PortRecord& Sweep::record(PortKey port) {
  std::vector<PortRecord>& ports = records_[port.node];
  if (raw(port.number) >= ports.size()) {
    const Draft::DraftNode* node = draft_.find(port.node);
    ports.resize(
        std::max<std::size_t>(raw(port.number) + 1, node != nullptr ? node->ports.size() : 0));
  }
  return ports[raw(port.number)];
}

void Sweep::suspect_everything() {
  known_.silent.clear();
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid != Guid{}) record(key).to_read = true;
    if (port.peer || port.gap != Gap::none) record(key).to_probe = true;
  });
}

// A host is probed before it is read, so that one which has hung costs only a brief wait.
void Sweep::check_everything() {
  known_.silent.clear();
  draft_.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid != Guid{}) {
      (key.number == management_port ? record(key).to_check_switch : record(key).to_check) = true;
    }
    const bool leads_to_host = port.peer && !draft_[port.peer->node].is_switch();
    if (leads_to_host || port.gap != Gap::none) record(key).to_probe = true;
  });
}

// The link that went down may lie on our own directed route to the suspect node. Finding that out
// hop by hop is far quicker than a timeout.
void Sweep::check_path_to(PortKey end_port) {
  const auto path = known_.paths.find(end_port);
  if (path == known_.paths.end() || !draft_.origin) return;
  Guid at = draft_.origin->node;
  for (const PortNumber exit : path->second.hops()) {
    const Draft::DraftPort* port = draft_.find(PortKey{at, exit});
    if (port == nullptr || !port->peer) return;
    record({at, exit}).to_check = true;
    at = port->peer->node;
  }
}

void Sweep::start(Task done) {
  done_ = std::move(done);
  known_.paths.clear();
  is_scouting_ = draft_.nodes().empty();
  batch_.after_each_reply([this] { read_found(); });
  batch_.ask(mad::smp_get({.m_key = known_.m_key}, mad::Attribute::node_info),
             [this](const mad::Reply& reply) { on_origin(reply); });
  batch_.then([this] { start_walk(); });
}

void Sweep::on_origin(const mad::Reply& reply) {
  const auto answer = reply.ok() ? mad::decode_node_info(mad::smp_data(reply.bytes)) : std::nullopt;
  if (!answer) {
    draft_.origin.reset();
    return;
  }
  const bool on_switch = answer->info.kind == NodeKind::switch_;
  const PortKey origin{answer->info.node_guid, on_switch ? management_port : answer->arrival};
  if (const auto* node = draft_.find(origin.node); node != nullptr && node->info != answer->info) {
    draft_.remove(origin.node);
  }
  add_end_port(*answer, origin);
  draft_.origin = origin;
  known_.paths[origin] = {};
  if (is_scouting_) return scout(origin);
  if (!on_switch) record(origin).to_check = true;
}

void Sweep::start_walk() {
  if (is_scouting_) end_scouting();
  known_.paths.clear();
  next_level_.clear();
  if (draft_.origin) {
    known_.paths[*draft_.origin] = {};
    next_level_.push_back(*draft_.origin);
  }
  read_level();
}

void Sweep::read_level() {
  if (next_level_.empty()) settle_claims();
  if (next_level_.empty()) return finish();

  level_ = std::exchange(next_level_, {});
  std::ranges::sort(level_);
  level_.erase(std::unique(level_.begin(), level_.end()), level_.end());
  for (const PortKey end_port : level_) {
    if (!known_.paths.contains(end_port)) continue;
    const bool is_read_whole = std::exchange(record(end_port).to_read, false);
    if (is_read_whole) read(end_port);
    if (std::exchange(record(end_port).to_check_switch, false) && !is_read_whole) {
      check_switch(end_port);
    }
    if (std::exchange(record(end_port).port_state_changed, false) && !is_read_whole) {
      read_switch_ports(end_port.node, true);
    }
    const std::size_t first = raw(end_port.number);
    const std::size_t end = first == 0 ? records_[end_port.node].size() : first + 1;
    for (std::size_t number = first; number < end; ++number) {
      const PortKey port{end_port.node, static_cast<PortNumber>(number)};
      if (std::exchange(record(port).to_check, false) && !is_read_whole) read_port(port);
    }
  }
  batch_.then([this] { cross_level(); });
}

void Sweep::cross_level() {
  for (std::size_t index = 0; index < level_.size(); ++index) {
    const PortKey end_port = level_[index];
    if (!known_.paths.contains(end_port) || !forwards_smps(end_port)) continue;
    const Draft::DraftNode& node = draft_[end_port.node];
    const std::size_t exits = node.is_switch() ? node.info.port_count : 1;
    for (std::size_t step = 0; step < exits; ++step) {
      // Switches start at different ports, or all leaves would probe the same spine at once.
      const auto number = static_cast<PortNumber>((index + step) % exits + 1);
      const PortKey key = node.is_switch() ? PortKey{end_port.node, number} : end_port;
      const Draft::DraftPort& port = node.ports[raw(key.number)];
      if (!port.info.link_is_up()) continue;
      PortRecord& own = record(key);
      if (std::exchange(own.to_probe, false) && !own.confirmed) {
        probe(key);
      } else if (port.peer && !own.untrusted) {
        reach(*port.peer, key);
      }
    }
  }
  batch_.then([this] { follow_up_probes(); });
}

// Only switches forward, so the only adapter port that leads anywhere is our own.
bool Sweep::forwards_smps(PortKey port) const {
  return port == draft_.origin || draft_.nodes().at(port.node).is_switch();
}

void Sweep::reach(PortKey far_port, PortKey by) {
  const PortKey end_port = known_.end_port_of(far_port);
  if (known_.paths.contains(end_port) || known_.silent.contains(end_port)) return;
  const auto so_far = known_.paths.find(known_.end_port_of(by));
  if (so_far == known_.paths.end()) return;
  if (!so_far->second.can_extend()) return on_gap(by, Gap::too_far);
  known_.paths[end_port] = so_far->second.then(by.number);
  record(end_port).reached_by = by;
  is_scouting_ ? scout(end_port) : next_level_.push_back(end_port);
}

void Sweep::revisit(PortKey port) {
  const PortKey end_port = known_.end_port_of(port);
  if (known_.paths.contains(end_port)) next_level_.push_back(end_port);
}

// The link at this port has changed, as seen from its other end.
void Sweep::suspect(PortKey port) {
  const PortKey end_port = known_.end_port_of(port);
  if (record(end_port).is_read) {
    record(port).to_check = true;
  } else {
    record(end_port).to_read = true;
  }
  revisit(port);
}

void Sweep::abandon() {
  for (const auto& [guid, ports] : records_) {
    for (std::size_t number = 0; number < ports.size(); ++number) {
      const PortKey end_port{guid, static_cast<PortNumber>(number)};
      if (!ports[number].is_new || draft_.find(end_port) == nullptr) continue;
      if (ports[number].is_read && known_.paths.contains(end_port)) continue;
      if (end_port.number == management_port) {
        cut_off(draft_, guid);
      } else if (const auto peer = draft_[end_port].peer) {
        on_gap(*peer, Gap::silent);
      }
    }
  }
}

void Sweep::finish() {
  abandon();
  draft_.remove_unreachable();
  known_.silent.clear();
  for (const auto& entry : draft_.nodes()) {
    Draft::DraftNode& node = draft_[entry.first];
    node.silent = false;
    for (std::size_t number = 0; number < node.ports.size(); ++number) {
      const PortKey key{node.guid(), static_cast<PortNumber>(number)};
      Draft::DraftPort& port = node.ports[number];
      // An adapter's port that lost its cable is no longer in this subnet.
      if (!node.is_switch() && !port.peer && key != draft_.origin) port = {};
      if (port.guid != Guid{} && !known_.paths.contains(key)) {
        known_.silent.insert(key);
        node.silent = true;
      }
    }
  }
  note_silent_ports();
  std::erase_if(known_.unreadable, [&](PortKey port) { return draft_.find(port) == nullptr; });
  std::exchange(done_, {})();
}

}  // namespace weft::discovery
