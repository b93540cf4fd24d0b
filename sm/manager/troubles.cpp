#include "sm/manager/troubles.hpp"

#include <algorithm>

namespace weft::sm {

void Troubles::note_round(const plan::Plan& plan, const Writer::Result& result) {
  const Fabric& fabric = *plan.fabric;
  const auto strike = [&](ByPlace& now, const ByPlace& before, PortId port) -> Trouble& {
    const auto earlier = before.find(fabric.key(port));
    Trouble& trouble = now[fabric.key(port)];
    trouble.strikes = earlier == before.end() ? 1 : earlier->second.strikes + 1;
    return trouble;
  };

  const ByPlace devices = std::exchange(devices_, {});
  to_give_up_.clear();
  excused_ = {};
  far_ends_ = result.far_ends;
  for (const PortId port : plan.access->unknown) strike(devices_, devices, port);
  for (const auto& [port, problem] : result.failures) {
    Trouble& trouble = strike(devices_, devices, port);
    trouble.problem = problem;
    const Node& node = fabric.node_of(port);
    if (!node.is_switch() || trouble.strikes < strikes_to_fault - 1) continue;
    if (node.silent) to_give_up_.push_back(node.guid());
    if (result.refusing_routes.contains(port)) excused_.hopeless.insert(fabric.key(port));
    if (trouble.strikes >= strikes_to_fault) excused_.restless.insert(fabric.key(port));
  }

  const ByPlace silences = std::exchange(silences_, {});
  for (const PortId id : fabric.ports()) {
    const Gap gap = fabric[id].gap;
    if (gap == Gap::silent || gap == Gap::nonsense) strike(silences_, silences, id);
  }
}

bool Troubles::is_unsettled() const {
  const auto is_young = [](const auto& entry) { return entry.second.strikes < strikes_to_fault; };
  return std::ranges::any_of(devices_, is_young) || std::ranges::any_of(silences_, is_young);
}

discovery::Suspects Troubles::suspects(bool thorough) const {
  discovery::Suspects suspects{.end_ports = far_ends_};
  for (const auto& [device, trouble] : devices_) suspects.end_ports.insert(device);
  for (const auto& [port, trouble] : silences_) {
    if (thorough && trouble.strikes < strikes_to_fault) suspects.cables.insert(port);
  }
  return suspects;
}

Duration Troubles::retry_delay() const {
  constexpr unsigned most_doublings = 10;
  unsigned strikes = devices_.empty() ? 0 : most_doublings;
  for (const auto& [device, trouble] : devices_) strikes = std::min(strikes, trouble.strikes);
  return 10ms * (1U << strikes);
}

std::vector<Problem> Troubles::problems() const {
  std::vector<Problem> problems;
  for (const auto& [device, trouble] : devices_) {
    if (trouble.problem && trouble.strikes >= strikes_to_fault)
      problems.push_back(*trouble.problem);
  }
  return problems;
}

}  // namespace weft::sm
