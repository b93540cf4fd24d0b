#include "sm/manager/topology_events.hpp"

#include <map>

#include "base/text.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {
namespace {

// For each port of one fabric, the same port in another, or no_port.
class Counterparts {
 public:
  Counterparts(const Fabric& from, const Fabric& to) : from_{from}, to_{to} {
    for (const NodeId id : from.nodes()) nodes_.push_back(to.find_node(from[id].guid()));
  }

  [[nodiscard]] bool has(NodeId node) const { return nodes_[raw(node)].has_value(); }

  PortId operator[](PortId port) const {
    const auto node = nodes_[raw(from_[port].node)];
    return node ? to_.port(*node, from_[port].number) : no_port;
  }

  [[nodiscard]] bool has_cable(PortId end) const {
    const PortId same = (*this)[end];
    return same != no_port && to_[same].is_cabled() && to_[same].peer == (*this)[from_[end].peer];
  }

 private:
  const Fabric& from_;
  const Fabric& to_;
  std::vector<std::optional<NodeId>> nodes_;
};

void add_events(std::vector<Finding>& events, Severity severity, std::vector<Problem> problems) {
  // A line that stands for many has the ports of them all, so that each node's events can be found.
  std::map<Code, std::vector<PortKey>> ports;
  for (const Problem& one : problems) {
    ports[one.code].insert(ports[one.code].end(), one.ports.begin(), one.ports.end());
  }
  std::vector<Problem> lines = plan::collapsed(std::move(problems));
  std::map<Code, std::size_t> line_counts;
  for (const Problem& line : lines) ++line_counts[line.code];
  for (Problem& line : lines) {
    if (line_counts[line.code] == 1) line.ports = std::move(ports[line.code]);
    events.push_back({severity, std::move(line)});
  }
}

// The nodes and cables that only `one` has, worded as `node` and `cable` are.
std::vector<Problem> only_in(const Fabric& one, const Counterparts& in_other, const Problem& node,
                             const Problem& cable) {
  std::vector<Problem> lines;
  for (const NodeId id : one.nodes()) {
    if (in_other.has(id)) continue;
    Problem& line = lines.emplace_back(node);
    line.place = name_of(one, id);
    line.ports = {{one[id].guid(), management_port}};
    for (const PortId port : one.external_ports(id)) {
      if (!one[port].is_cabled() || !in_other.has(one.far_node(port))) continue;
      line.fault += fmt::format(", at {}", name_of(one, one[port].peer));
      break;
    }
  }
  for (const PortId end : one.cables()) {
    const bool has_nodes = in_other.has(one[end].node) && in_other.has(one.far_node(end));
    if (has_nodes && !in_other.has_cable(end)) lines.push_back(plan::at_cable(one, end, cable));
  }
  return lines;
}

bool own_link_is_only_in(const Fabric& one, const Fabric& other) {
  if (one.origin() == no_port || other.origin() == no_port) return false;
  return one[one.origin()].is_cabled() && !other[other.origin()].info.link_is_up();
}

bool has_restarted(const Fabric& before, PortId was, const Fabric& after, PortId is) {
  if (before[was].guid != after[is].guid) return true;
  if (before[was].info.settings.lids != after[is].info.settings.lids) return true;
  if (before[was].info.settings.sm_lid != after[is].info.settings.sm_lid) return true;
  // A restart leaves no trace on a device that had not been set up yet.
  if (after[is].info.settings.lids.base == no_lid && !in_service(after, is)) return true;
  if (!after.node_of(is).is_switch()) return after[is].info.state <= PortState::init;
  return before.node_of(was).switch_info.settings.linear_top !=
             after.node_of(is).switch_info.settings.linear_top ||
         (in_service(before, was) && !in_service(after, is));
}

}  // namespace

TopologyChanges compare_sweeps(const Fabric& before, const Fabric& after) {
  const Counterparts now{before, after};
  TopologyChanges changes;
  std::vector<Finding>& events = changes.events;
  // Behind the SM's own cable nothing can be seen once it is down, so nothing there is called gone.
  if (own_link_is_only_in(before, after)) {
    events.push_back({Severity::warning,
                      plan::at_cable(before, before.origin(), {"link-down", "", "went down"})});
  } else if (before.nodes().size() > 1) {
    add_events(events, Severity::warning,
               only_in(before, now, {"node-gone", "", "is gone"}, {"link-down", "", "went down"}));
    add_events(
        events, Severity::info,
        only_in(after, {after, before}, {"node-new", "", "appeared"}, {"link-up", "", "came up"}));
  } else if (after.nodes().size() > 1) {
    const std::string size = fmt::format("sees {}, {} and {}", counted(count_hosts(after), "host"),
                                         counted(after.switches().size(), "switch"),
                                         counted(after.cables().size(), "cable"));
    events.push_back({Severity::info, {"fabric-found", name_of(after, after.origin()), size}});
    if (own_link_is_only_in(after, before)) {
      events.push_back(
          {Severity::info, plan::at_cable(after, after.origin(), {"link-up", "", "came up"})});
    }
  }

  for (const PortId port : before.end_ports()) {
    const bool is_gone = now[port] == no_port;
    if (!is_gone && !has_restarted(before, port, after, now[port])) continue;
    changes.gone_or_restarted.insert(before[port].guid);
    const bool lost_lid = !is_gone && before[port].info.settings.lids.base != no_lid &&
                          after[now[port]].info.settings.lids.base == no_lid;
    if (!lost_lid || !before.node_of(port).is_switch() || before.nodes().size() <= 1) continue;
    const Problem restart{"switch-restarted", "", "has restarted, and lost its tables"};
    events.push_back({Severity::warning, plan::at_ports(before, {&port, 1}, restart)});
  }

  std::vector<Problem> bounces;
  for (const PortId end : before.cables()) {
    const PortId peer = before[end].peer;
    // Behind another fault, a cable may only be unreachable.
    if (now[end] == no_port && now[peer] == no_port) continue;
    if (now.has_cable(end)) {
      const bool was_armed = before[end].info.state > PortState::init;
      if (!was_armed || after[now[end]].info.state > PortState::init) continue;
      bounces.push_back(
          plan::at_cable(before, end, {"link-bounced", "", "went down and came back"}));
    } else if (now[end] != no_port && now[peer] != no_port && before.node_of(peer).is_switch()) {
      changes.lost_switch_links.insert(before.key(end));
    }
    changes.downed_links.push_back(end);
  }
  add_events(events, Severity::warning, std::move(bounces));
  return changes;
}

}  // namespace weft::sm
