#include "discovery/discovery.hpp"

#include <utility>

#include "discovery/sweep.hpp"

namespace weft::discovery {

void Suspects::merge(const Suspects& more) {
  everything |= more.everything;
  flagged_switches |= more.flagged_switches;
  for_election |= more.for_election;
  check |= more.check;
  end_ports.insert(more.end_ports.begin(), more.end_ports.end());
  cables.insert(more.cables.begin(), more.cables.end());
}

PortKey Knowledge::end_port_of(PortKey port) const {
  const auto node = draft.nodes().find(port.node);
  const bool on_switch = node != draft.nodes().end() && node->second.is_switch();
  return on_switch ? PortKey{port.node, management_port} : port;
}

std::optional<mad::Agent> Knowledge::agent(PortKey port) const {
  const auto node = draft.nodes().find(port.node);
  if (node == draft.nodes().end()) return std::nullopt;
  const PortKey end_port{port.node, node->second.is_switch() ? management_port : port.number};
  const auto path = paths.find(end_port);
  if (path == paths.end()) return std::nullopt;
  // A port keeps its old M_Key until the Set of the new one, which has to carry the old.
  const std::uint64_t shown = node->second.ports[raw(end_port.number)].info.settings.m_key;
  return mad::Agent{.path = path->second, .node = port.node, .m_key = shown != 0 ? shown : m_key};
}

Discovery::Discovery(mad::Window& window, std::uint64_t m_key) : window_{window} {
  known_.m_key = m_key;
}

Discovery::~Discovery() = default;

void Discovery::sweep(Suspects suspects, bool acknowledge, Task done) {
  cancel();
  suspects.everything |= std::exchange(interrupted_, false);
  sweep_ = std::make_unique<Sweep>(window_, known_, suspects,
                                   Sweep::Options{acknowledge, waits_for_all_});
  sweep_->start([=, this, waits = suspects.for_election, done = std::move(done)] {
    const bool check_has_failed = std::exchange(sweep_, nullptr)->check_has_failed();
    if (check_has_failed) {
      return sweep({.everything = true, .for_election = waits}, acknowledge, done);
    }
    give_names();
    done();
  });
}

void Discovery::give_names() {
  for (const auto& [guid, node] : known_.draft.nodes()) {
    const auto named = names_.find(guid);
    if (named == names_.end() && node.given_name.empty()) continue;
    const bool renames = named != names_.end() && named->second != node.description;
    known_.draft[guid].given_name = renames ? named->second : "";
  }
}

void Discovery::cancel() {
  if (!sweep_) return;
  sweep_->abandon();
  sweep_.reset();
  interrupted_ = true;
}

void Discovery::adopt(const Fabric& fabric) {
  cancel();
  interrupted_ = false;
  known_.draft = Draft{fabric};
  known_.paths.clear();
  known_.silent.clear();
  for (const PortId port : fabric.end_ports()) {
    if (fabric.node_of(port).silent && port != fabric.origin()) {
      known_.silent.insert(fabric.key(port));
    }
  }
}

Guid Discovery::local_guid() const {
  const auto origin = known_.draft.origin;
  return origin ? known_.draft.nodes().at(origin->node).ports[raw(origin->number)].guid : Guid{};
}

void Discovery::give_up(Guid node) { cut_off(known_.draft, node); }

}  // namespace weft::discovery
