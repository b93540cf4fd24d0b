#include "tools/topology/picture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/tiers.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/fabric_view.hpp"

namespace weft {
namespace {

void mark_health(Picture& picture) {
  const Fabric& fabric = picture.fabric;
  picture.health.resize(fabric.ports().size());
  const auto worsen = [&](PortId port, Health health) {
    for (const PortId end : {port, fabric[port].peer}) {
      if (end != no_port) picture.health[raw(end)] = std::max(picture.health[raw(end)], health);
    }
  };
  for (const Finding& finding : picture.findings) {
    for (const PortKey key : finding.what.ports) {
      const auto port = fabric.find_port(key);
      if (!port || finding.severity == Severity::info) continue;
      worsen(*port, finding.severity == Severity::error ? Health::error : Health::warning);
    }
  }
}

using HostBoxes = std::vector<std::vector<NodeId>>;

// True for an adapter with a cable to another adapter, or with none at all.
bool needs_box(const Fabric& fabric, NodeId adapter) {
  const std::vector<PortId> ports = fabric.cabled_ports(adapter);
  return ports.empty() || std::ranges::any_of(ports, [&](PortId port) {
           return !fabric.is_switch(fabric.far_node(port));
         });
}

// The adapters that need a box, by host. Each host is next to a neighbour, so a ring stays a ring.
HostBoxes unswitched_hosts(const Picture& picture) {
  const Fabric& fabric = picture.fabric;
  HostBoxes boxes;
  std::vector<bool> placed(fabric.nodes().size());
  for (const NodeId first : sorted_by_name(fabric, fabric.adapters())) {
    for (std::vector<NodeId> waiting{first}; !waiting.empty();) {
      const NodeId node = waiting.back();
      waiting.pop_back();
      if (fabric.is_switch(node) || placed[raw(node)] || !needs_box(fabric, node)) continue;
      const Host* host = picture.hosts.of(node);
      auto& adapters = boxes.emplace_back(host != nullptr ? host->adapters : std::vector{node});
      std::erase_if(adapters, [&](NodeId adapter) { return !needs_box(fabric, adapter); });
      const auto known = std::ssize(waiting);
      for (const NodeId adapter : adapters) {
        placed[raw(adapter)] = true;
        for (const PortId port : fabric.cabled_ports(adapter)) {
          waiting.push_back(fabric.far_node(port));
        }
      }
      std::reverse(waiting.begin() + known, waiting.end());  // the first port's neighbour is next
    }
  }
  return boxes;
}

void place_in_a_circle(const HostBoxes& hosts, Picture& picture) {
  const auto count = static_cast<double>(hosts.size());
  const double across = hosts.size() > 2 ? std::max(2.0, count / 4) : 1;
  const double down = hosts.size() > 2 ? std::max(1.2, count / 12) : 0;
  const double start = hosts.size() > 2 ? 0 : -std::numbers::pi / 2;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const double angle = start + 2 * std::numbers::pi * static_cast<double>(i) / count;
    picture.boxes.push_back(
        {hosts[i], 0.5 + across * (1 + std::sin(angle)), down * (1 - std::cos(angle))});
  }
  picture.width = 2 * across + 1;
}

// The middle of the switch's columns, which start at `next`.
double place_hosts(NodeId node, std::span<const PortId> hosts, std::size_t tallest, double& next,
                   Picture& picture) {
  const double first = next;
  const std::size_t count = (hosts.size() + tallest - 1) / tallest;
  for (std::size_t left = count; left > 0; --left) {
    const auto ports = hosts.first((hosts.size() + left - 1) / left);
    picture.columns.push_back({node, next++ + 0.5, {ports.begin(), ports.end()}});
    picture.longest_column = std::max(picture.longest_column, ports.size());
    hosts = hosts.subspan(ports.size());
  }
  if (count == 0) ++next;
  return (first + next) / 2;
}

void place_in_tiers(const HostBoxes& unswitched, Picture& picture) {
  const Tiers tiers = find_tiers(picture.fabric);
  const auto leaf_row = static_cast<double>(tiers.rows.size() - 1);
  const std::size_t tallest = std::clamp<std::size_t>(picture.fabric.adapters().size() / 6, 4, 26);
  double next = 0;
  for (const NodeId leaf : tiers.rows.front()) {
    const double x = place_hosts(leaf, tiers.hosts[raw(leaf)], tallest, next, picture);
    picture.boxes.push_back({{leaf}, x, leaf_row});
  }
  for (const auto& host : unswitched) picture.boxes.push_back({host, next++ + 0.5, leaf_row});
  std::size_t widest = 0;
  for (const std::vector<NodeId>& row : std::span{tiers.rows}.subspan(1)) {
    widest = std::max(widest, row.size());
    for (const NodeId node : row) {
      const std::vector<PortId>& hosts = tiers.hosts[raw(node)];
      if (!hosts.empty()) place_hosts(node, hosts, tallest, next, picture);
    }
  }
  picture.width = std::max(next, static_cast<double>(widest));
  for (Picture::Box& box : picture.boxes) box.x *= picture.width / next;
  for (Picture::Column& column : picture.columns) column.x *= picture.width / next;
  for (std::size_t tier = 1; tier < tiers.rows.size(); ++tier) {
    const double step = picture.width / static_cast<double>(tiers.rows[tier].size());
    double x = -step / 2;
    for (const NodeId node : tiers.rows[tier]) {
      picture.boxes.push_back({{node}, x += step, leaf_row - static_cast<double>(tier), step});
    }
  }
}

}  // namespace

Picture::Picture(const Fabric& seen, std::vector<Finding> found, const cluster::Cluster* whole)
    : fabric{seen}, cluster{whole}, hosts{seen}, findings{std::move(found)} {
  mark_health(*this);
  if (fabric.switches().empty()) {
    place_in_a_circle(unswitched_hosts(*this), *this);
  } else {
    place_in_tiers(unswitched_hosts(*this), *this);
  }
  for (const Box& box : boxes) lowest_row = std::max(lowest_row, box.y);
  cables = fabric.cables();
  std::erase_if(cables, [&](PortId end) {
    return fabric.node_of(end).is_switch() != fabric.node_of(fabric[end].peer).is_switch();
  });
}

bool Picture::is_master(PortId port) const {
  if (!fabric[port].is_cabled() || fabric.node_of(port).is_switch()) return false;
  if (cluster != nullptr) return cluster->cable_at(port)->master == port;
  const PortInfo& info = fabric[port].info;
  return fabric.attachment(port) == no_port && info.capabilities.has(Capability::is_sm) &&
         is_unicast(info.settings.sm_lid) && info.settings.sm_lid == info.settings.lids.base;
}

bool Picture::has_link(PortId port) const {
  const cluster::Cable* cable = cluster != nullptr ? cluster->cable_at(port) : nullptr;
  return cable == nullptr || cable->state == cluster::CableState::up;
}

std::string Picture::summary() const {
  return cluster != nullptr ? summary_of(*cluster) : summary_of(fabric);
}

std::string name_of(const Picture& picture, const Picture::Box& box) {
  const NodeId first = box.nodes.front();
  const PortId own = picture.fabric[first].first_port;
  if (const auto* host = picture.cluster != nullptr ? picture.cluster->host_of(own) : nullptr) {
    if (host->state == cluster::HostState::up) return host->name;
    return fmt::format("{} ({})", host->name, state_cell(*host).text);
  }
  return box.nodes.size() == 1 ? name_of(picture.fabric, first)
                               : name_of(picture.fabric, *picture.hosts.of(first));
}

std::string_view colour_of(Speed speed) {
  constexpr std::array colours{"#8b95a5", "#9a8f86", "#8f9a5b", "#4ba36a", "#2fae94",
                               "#17a5c0", "#7fb2d9", "#4c7df0", "#8b66f0", "#cf5fd0"};
  return colours[raw(speed)];
}

std::string_view colour_of(const Picture& picture, PortId port) {
  switch (picture.health[raw(port)]) {
    case Health::error: return "#e5484d";
    case Health::warning: return "#f0a020";
    case Health::fine: break;
  }
  return colour_of(running_mode(picture.fabric, port).speed);
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool special = std::string_view{"<>&\"'"}.find(letter) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string{letter};
  }
  return escaped;
}

}  // namespace weft
