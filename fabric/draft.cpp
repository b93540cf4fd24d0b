#include "fabric/draft.hpp"

#include <algorithm>
#include <unordered_set>

namespace weft {
namespace {

// Stores PortInfos in the order of their ports. One that equals a recent one is not stored again.
class PortInfoStore {
 public:
  const PortInfo& add(const PortInfo& info) {
    auto* const found = std::ranges::find_if(
        recent_, [&](const PortInfo* other) { return other != nullptr && *other == info; });
    auto* const used = found != recent_.end() ? found : recent_.end() - 1;
    if (used != found) *used = &all_->emplace_back(info);
    std::rotate(recent_.begin(), used, used + 1);
    return *recent_.front();
  }
  [[nodiscard]] std::shared_ptr<const std::deque<PortInfo>> all() const { return all_; }

 private:
  std::shared_ptr<std::deque<PortInfo>> all_ = std::make_shared<std::deque<PortInfo>>();
  // The latest first. A switch has ports that are down, to hosts, and to other switches.
  std::array<const PortInfo*, 4> recent_{};
};

}  // namespace

Draft::Draft(const Fabric& fabric) {
  for (const NodeId id : fabric.nodes()) static_cast<Node&>(add(fabric[id].info)) = fabric[id];
  for (const PortId id : fabric.ports()) {
    const Port& port = fabric[id];
    DraftPort& copy = (*this)[fabric.key(id)];
    copy = {.guid = port.guid, .info = port.info, .gap = port.gap, .duplicate = port.duplicate};
    if (port.is_cabled()) copy.peer = fabric.key(port.peer);
  }
  if (fabric.origin() != no_port) origin = fabric.key(fabric.origin());
}

Draft::DraftNode& Draft::add(const NodeInfo& info) {
  const auto [entry, added] = nodes_.try_emplace(info.node_guid);
  if (added) {
    entry->second.info = info;
    entry->second.ports.resize(info.port_count + 1);
  }
  return entry->second;
}

void Draft::remove(Guid node) {
  const DraftNode* found = find(node);
  if (found == nullptr) return;
  for (std::size_t number = 0; number < found->ports.size(); ++number) {
    disconnect({node, static_cast<PortNumber>(number)});
  }
  if (origin && origin->node == node) origin.reset();
  nodes_.erase(node);
}

void Draft::remove_unreachable() {
  std::unordered_set<Guid> reached;
  std::vector<Guid> to_visit;
  const auto reach = [&](const std::optional<PortKey>& port) {
    if (port && reached.insert(port->node).second && (*this)[port->node].is_switch()) {
      to_visit.push_back(port->node);
    }
  };
  reach(origin);
  if (origin) reach((*this)[*origin].peer);
  while (!to_visit.empty()) {
    const DraftNode& node = (*this)[to_visit.back()];
    to_visit.pop_back();
    for (const DraftPort& port : node.ports) reach(port.peer);
  }

  std::vector<Guid> lost;
  for (const auto& [guid, node] : nodes_) {
    if (!reached.contains(guid)) lost.push_back(guid);
  }
  for (const Guid guid : lost) remove(guid);
}

Draft::DraftNode* Draft::find(Guid node) {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? nullptr : &found->second;
}

Draft::DraftPort* Draft::find(PortKey port) {
  DraftNode* node = find(port.node);
  return node != nullptr && raw(port.number) < node->ports.size() ? &node->ports[raw(port.number)]
                                                                  : nullptr;
}

void Draft::connect(PortKey a, PortKey b) {
  disconnect(a);
  disconnect(b);
  (*this)[a].peer = b;
  (*this)[b].peer = a;
  (*this)[a].gap = (*this)[b].gap = Gap::none;
}

void Draft::disconnect(PortKey port) {
  if (const auto peer = std::exchange((*this)[port].peer, std::nullopt)) {
    (*this)[*peer].peer.reset();
  }
}

Fabric Draft::updated(const Fabric& old) const {
  Fabric fabric;
  fabric.nodes_ = old.nodes_;
  fabric.end_ports_ = old.end_ports_;
  fabric.ports_by_guid_ = old.ports_by_guid_;
  fabric.switch_count_ = old.switch_count_;
  fabric.origin_ = old.origin_;
  fabric.ports_.reserve(old.ports_.size());
  PortInfoStore infos;
  for (Node& node : fabric.nodes_) {
    const DraftNode& known = nodes_.at(node.guid());
    node.switch_info = known.switch_info;
    for (const DraftPort& now : known.ports) {
      const Port& port = old.ports_[fabric.ports_.size()];
      fabric.ports_.push_back({port.node, port.number, port.gap, port.peer, port.guid,
                               port.duplicate, infos.add(now.info)});
    }
  }
  fabric.port_infos_ = infos.all();
  return fabric;
}

Fabric Draft::build() const {
  std::vector<const DraftNode*> sorted;
  std::size_t port_count = 0;
  for (const auto& [guid, node] : nodes_) {
    sorted.push_back(&node);
    port_count += node.ports.size();
  }
  std::ranges::sort(sorted, {},
                    [](const Node* node) { return std::pair{!node->is_switch(), node->guid()}; });

  Fabric fabric;
  std::unordered_map<Guid, std::uint32_t> first_ports(sorted.size());
  std::uint32_t next_port = 0;
  fabric.nodes_.reserve(sorted.size());
  for (const DraftNode* node : sorted) {
    fabric.nodes_.emplace_back(static_cast<const Node&>(*node)).first_port = PortId{next_port};
    fabric.switch_count_ += node->is_switch() ? 1 : 0;
    first_ports[node->guid()] = next_port;
    next_port += node->info.port_count + 1U;
  }
  const auto id_of = [&](const std::optional<PortKey>& key) {
    return key ? PortId{first_ports.at(key->node) + raw(key->number)} : no_port;
  };

  fabric.ports_.reserve(port_count);
  PortInfoStore infos;
  for (const NodeId node : fabric.nodes()) {
    std::uint8_t number = 0;
    for (const DraftPort& port : sorted[raw(node)]->ports) {
      if (port.guid != Guid{}) {
        fabric.end_ports_.push_back(static_cast<PortId>(fabric.ports_.size()));
        fabric.ports_by_guid_.emplace_back(port.guid, fabric.end_ports_.back());
      }
      fabric.ports_.push_back({.node = node,
                               .number = PortNumber{number++},
                               .gap = port.gap,
                               .peer = id_of(port.peer),
                               .guid = port.guid,
                               .duplicate = port.duplicate,
                               .info = infos.add(port.info)});
    }
  }
  fabric.port_infos_ = infos.all();
  std::ranges::sort(fabric.ports_by_guid_);
  fabric.origin_ = id_of(origin);
  return fabric;
}

Fabric renamed(const Fabric& fabric, const NameMap& names) {
  Draft draft{fabric};
  for (const auto& [guid, name] : names) {
    Draft::DraftNode* node = draft.find(guid);
    if (node != nullptr && node->description != name) node->description = node->given_name = name;
  }
  return draft.build();
}

}  // namespace weft
