#include "cluster/own_ports.hpp"

#include <algorithm>

#include "fabric/hosts.hpp"

namespace weft::cluster {
namespace {

bool are_of_one_host(const End& a, const End& b) {
  const std::string name = usable_host_name({.description = a.description});
  return a.node.node_guid == b.node.node_guid ||
         (!name.empty() && name == usable_host_name({.description = b.description}));
}

void retire(PortRecord& port) {
  port.far.reset();
  port.lost.reset();
  port.had_weftd = false;
  port.retired = true;
  port.problems.clear();
  ++port.stamp;
}

void carry_over_port(const PortRecord& before, PortRecord& port, WallTime now) {
  const bool has_link = port.near.state >= PortState::init;
  port.stamp = before.stamp;
  port.retired = before.retired && !has_link;
  if (port.switched || !before.far) return;
  if (port.linked && port.far->guid != before.far->guid) return;
  port.had_weftd = before.had_weftd;
  if (port.linked) {
    if (before.linked) port.contact = before.contact;
    return;
  }
  port.far = before.far;
  port.far->sm.reset();
  if (!has_link) port.lost = before.lost.value_or(now);
}

}  // namespace

PortRecord port_as_seen(const Fabric& fabric, std::span<const KnownSm> managers) {
  const auto end_with_sm = [&](PortId id) {
    End end = end_of(fabric, id);
    const auto sm = std::ranges::find(managers, end.guid, &KnownSm::guid);
    if (sm != managers.end() && sm->answers) end.sm = sm->state;
    return end;
  };
  const Port& own = fabric[fabric.origin()];
  PortRecord port{.near = end_with_sm(fabric.origin()), .switched = !fabric.switches().empty()};
  if (port.switched) return port;
  port.gap = own.gap;
  port.linked = own.is_cabled() && own.info.link_is_up() && fabric[own.peer].is_end_port();
  if (port.linked) port.far = end_with_sm(own.peer);
  return port;
}

void carry_over(std::span<const PortRecord> before, std::vector<PortRecord>& ports, WallTime now) {
  std::vector<End> new_ends;
  for (PortRecord& port : ports) {
    const auto old = std::ranges::find(before, port.near.guid,
                                       [](const PortRecord& one) { return one.near.guid; });
    if (old == before.end()) {
      port.stamp = static_cast<std::uint64_t>(now.time_since_epoch().count());
      continue;
    }
    carry_over_port(*old, port, now);
    if (!port.linked) continue;
    const bool is_new = !old->far || old->far->guid != port.far->guid;
    if (is_new || !old->linked) ++port.stamp;
    if (is_new) new_ends.push_back(*port.far);
  }
  // A new cable to the host to which one was lost is that cable, moved at both ends.
  for (const End& end : new_ends) {
    const auto moved = std::ranges::find_if(ports, [&](const PortRecord& port) {
      return port.lost && are_of_one_host(*port.far, end);
    });
    if (moved != ports.end()) retire(*moved);
  }
}

PortRecord without_stale_memory(const PortRecord& port, const Survey& survey) {
  PortRecord next = port;
  if (port.near.state < PortState::init) {
    if (survey.is_forgotten(port) || (port.far && !survey.has_cable(port))) retire(next);
  } else if (survey.is_forgotten(port)) {
    next.had_weftd = port.contact == Contact::answers;
    ++next.stamp;
  }
  return next;
}

bool is_in_cluster(const PortRecord& port) { return port.far || port.retired; }

}  // namespace weft::cluster
