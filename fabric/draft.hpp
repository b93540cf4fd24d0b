// A mutable topology, keyed by GUID. A sweep or a dump's parser fills it in, and builds a Fabric.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "fabric/fabric.hpp"
#include "ib/name_map.hpp"

namespace weft {

class Draft {
 public:
  struct DraftPort {
    Guid guid{};  // set it on end ports only
    PortInfo info;
    Gap gap{};
    Guid duplicate{};
    std::optional<PortKey> peer;  // set by connect() and disconnect()
  };

  struct DraftNode : Node {
    std::vector<DraftPort> ports;  // by number, from 0
  };

  Draft() = default;
  explicit Draft(const Fabric& fabric);

  // Adds the node, or returns the one with this GUID. The reference lasts until its removal.
  DraftNode& add(const NodeInfo& info);
  void remove(Guid node);
  // Removes the nodes that no chain of switches joins to the origin.
  void remove_unreachable();

  // Null if there is none.
  [[nodiscard]] DraftNode* find(Guid node);
  [[nodiscard]] DraftPort* find(PortKey port);

  // These must exist.
  DraftNode& operator[](Guid node) { return nodes_.at(node); }
  DraftPort& operator[](PortKey port) { return nodes_.at(port.node).ports.at(raw(port.number)); }

  // Takes away any other cable from either port.
  void connect(PortKey a, PortKey b);
  void disconnect(PortKey port);

  [[nodiscard]] const std::unordered_map<Guid, DraftNode>& nodes() const { return nodes_; }
  // Calls `visit` with the key of every port, port 0 included, and the port itself.
  void for_each_port(const auto& visit) {
    for (auto& [guid, node] : nodes_) {
      for (std::uint8_t number = 0; DraftPort & port : node.ports)
        visit(PortKey{guid, PortNumber{number++}}, port);
    }
  }

  [[nodiscard]] Fabric build() const;
  // A fabric that was built from this wiring, with the present PortInfo and SwitchInfo.
  [[nodiscard]] Fabric updated(const Fabric& old) const;

  std::optional<PortKey> origin;

 private:
  std::unordered_map<Guid, DraftNode> nodes_;
};

// With the mapped names in place of the nodes' own descriptions.
Fabric renamed(const Fabric& fabric, const NameMap& names);

}  // namespace weft
