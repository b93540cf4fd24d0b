// Writes the fabric as an indented tree, for a terminal.
#include <ranges>

#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "fabric/tiers.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/topology/outlines.hpp"

namespace weft {
namespace {

class TreeWriter {
 public:
  explicit TreeWriter(const Fabric& fabric)
      : fabric_{fabric}, tiers_{find_tiers(fabric)}, expanded_(fabric.nodes().size()) {}

  std::vector<std::vector<Styled>> write() {
    for (const std::vector<NodeId>& row : tiers_.rows | std::views::reverse) {
      for (const NodeId node : row) write_root(node);
    }
    for (const NodeId node : sorted_by_name(fabric_, fabric_.adapters())) {
      for (const PortId port : fabric_.external_ports(node)) {
        if (fabric_[port].is_end_port() && fabric_.attachment(port) == no_port) write_root(node);
      }
    }
    return std::move(lines_);
  }

 private:
  [[nodiscard]] Styled lid_note(PortId port) const {
    const Lid lid = lid_of(fabric_, port);
    return {is_unicast(lid) ? fmt::format("  LID {}", lid) : "", Style::faint};
  }

  void write_root(NodeId node) {
    if (expanded_[raw(node)]) return;
    lines_.push_back({{name_of(fabric_, node), Style::strong}, lid_note(fabric_[node].first_port)});
    expand(node, "");
  }

  // Cables to a higher tier were shown from there.
  [[nodiscard]] bool is_branch(PortId port) const {
    if (!fabric_[port].is_cabled()) return fabric_[port].gap != Gap::none;
    const NodeId near = fabric_[port].node;
    const NodeId far = fabric_.far_node(port);
    if (!fabric_.is_switch(near) || !fabric_.is_switch(far)) return true;
    return tiers_.tier[raw(far)] <= tiers_.tier[raw(near)];
  }

  [[nodiscard]] std::string branch_label(PortId port) const {
    const std::string socket = socket_of(fabric_, port);
    const std::string number = fmt::format("{:>2} ", fabric_[port].number);
    return socket.empty() ? number : fmt::format("{}(socket {}) ", number, socket);
  }

  void expand(NodeId node, const std::string& indent) {
    constexpr std::size_t deepest_indent = 200;
    expanded_[raw(node)] = true;
    std::vector<PortId> branches;
    for (const PortId port : fabric_.external_ports(node)) {
      if (is_branch(port)) branches.push_back(port);
    }
    for (const PortId port : branches) {
      const bool last = port == branches.back();
      const PortId far = fabric_[port].peer;
      const bool to_switch = far != no_port && fabric_.node_of(far).is_switch();
      const bool descends = to_switch && fabric_.is_switch(node) &&
                            !expanded_[raw(fabric_[far].node)] &&
                            tiers_.tier[raw(fabric_[far].node)] < tiers_.tier[raw(node)] &&
                            indent.size() < deepest_indent;
      Styled end = far_end_cell(fabric_, port);
      if (descends) end.style = Style::strong;
      std::vector<Styled> line{{indent + (last ? "└─ " : "├─ "), Style::faint},
                               branch_label(port),
                               {mode_cell(fabric_, port).text + "  ", Style::faint},
                               end};
      if (far != no_port && (descends || !to_switch)) line.push_back(lid_note(far));
      if (const Styled state = state_cell(fabric_, port); state.style == Style::warning) {
        line.emplace_back("  " + state.text, state.style);
      }
      lines_.push_back(std::move(line));
      if (descends) expand(fabric_[far].node, indent + (last ? "   " : "│  "));
    }
  }

  const Fabric& fabric_;
  Tiers tiers_;
  std::vector<bool> expanded_;
  std::vector<std::vector<Styled>> lines_;
};

}  // namespace

std::vector<std::vector<Styled>> tree_lines(const Fabric& fabric) {
  return TreeWriter{fabric}.write();
}

std::vector<std::vector<Styled>> tree_lines(const cluster::Cluster& cluster) {
  const Fabric& cabling = cluster.cabling;
  std::vector<std::vector<Styled>> lines;
  for (const cluster::Member& host : cluster.hosts) {
    lines.push_back({{host.name, Style::strong}});
    if (host.state != cluster::HostState::up) {
      lines.back().insert(lines.back().end(), {"  ", state_cell(host)});
    }
    const std::vector<PortId> ports = cabled_ports(cabling, Host{.adapters = host.adapters});
    for (const PortId port : ports) {
      const std::string adapter = adapter_name(cabling.node_of(port));
      std::vector<Styled> line{
          {port == ports.back() ? "└─ " : "├─ ", Style::faint},
          fmt::format("{}{}port {}  ", adapter, adapter.empty() ? "" : " ", cabling[port].number),
          {mode_cell(cabling, port).text + "  ", Style::faint},
          far_end_cell(cabling, port)};
      if (cluster.cable_at(port)->master != no_port) {
        line.emplace_back("  master " + master_cell(cluster, port).text, Style::faint);
      }
      if (!link_is_active(cabling, port))
        line.insert(line.end(), {"  ", state_cell(cluster, port)});
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

}  // namespace weft
