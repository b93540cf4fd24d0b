// The topology of a subnet: its nodes, ports and cables with their attributes, as they were
// discovered. A Fabric never changes, and a Draft builds the next one.
//
// Switches come first and adapters after, each in GUID order, so the same network always gets the
// same ids, and a switch's NodeId can index an array. Ids are valid in one Fabric only, so anything
// that outlives it is keyed by GUID.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ib/attributes.hpp"

namespace weft {

enum class NodeId : std::uint32_t {};
enum class PortId : std::uint32_t {};

inline constexpr PortId no_port{0xFFFF'FFFF};

// Why a port whose link is up has no peer.
enum class Gap : std::uint8_t {
  none,
  silent,
  nonsense,
  duplicate_guid,
  too_far,
  other_plane,
  unreadable
};

struct Port {
  NodeId node{};
  PortNumber number{};
  Gap gap{};
  PortId peer = no_port;
  Guid guid{};           // end ports only: port 0 of a switch, and the seen ports of other nodes
  Guid duplicate{};      // with duplicate_guid or other_plane, the GUID that the far end claims
  const PortInfo& info;  // kept by the Fabric

  [[nodiscard]] bool is_cabled() const { return peer != no_port; }
  [[nodiscard]] bool is_end_port() const { return guid != Guid{}; }
};

struct Node {
  NodeInfo info;
  std::string description;  // NodeDescription, which is untrusted: never print it raw
  std::string given_name;   // from the daemon's node name map; the SA still gives the description
  SwitchInfo switch_info;
  bool silent{};  // has stopped answering, though its links are up
  PortId first_port{};

  [[nodiscard]] Guid guid() const { return info.node_guid; }
  [[nodiscard]] bool is_switch() const { return info.kind == NodeKind::switch_; }
};

// Consecutive ids, for a range-for.
template <typename Id>
class IdRange {
 public:
  struct Iterator {
    std::uint32_t at;

    Id operator*() const { return Id{at}; }
    void operator++() { ++at; }
    bool operator==(const Iterator&) const = default;
  };

  IdRange(std::size_t first, std::size_t count)
      : first_{static_cast<std::uint32_t>(first)}, count_{static_cast<std::uint32_t>(count)} {}

  [[nodiscard]] Iterator begin() const { return {first_}; }
  [[nodiscard]] Iterator end() const { return {first_ + count_}; }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }

 private:
  std::uint32_t first_;
  std::uint32_t count_;
};

class Fabric {
 public:
  Fabric() = default;
  Fabric(const Fabric&) = default;
  Fabric(Fabric&&) = default;
  // A Port cannot be assigned, so neither can a vector of them be copied over another.
  Fabric& operator=(const Fabric& other) { return *this = Fabric{other}; }
  Fabric& operator=(Fabric&&) = default;
  ~Fabric() = default;

  const Node& operator[](NodeId id) const { return nodes_[raw(id)]; }
  const Port& operator[](PortId id) const { return ports_[raw(id)]; }
  [[nodiscard]] const Node& node_of(PortId id) const { return (*this)[(*this)[id].node]; }
  // The node at the other end of a port's cable, which must exist.
  [[nodiscard]] NodeId far_node(PortId id) const { return (*this)[(*this)[id].peer].node; }

  [[nodiscard]] IdRange<NodeId> nodes() const { return {0, nodes_.size()}; }
  [[nodiscard]] IdRange<NodeId> switches() const { return {0, switch_count_}; }
  // Hosts and routers.
  [[nodiscard]] IdRange<NodeId> adapters() const {
    return {switch_count_, nodes_.size() - switch_count_};
  }
  [[nodiscard]] bool is_switch(NodeId id) const { return raw(id) < switch_count_; }

  // Every node has a slot for port 0, though only a switch uses it.
  [[nodiscard]] IdRange<PortId> ports() const { return {0, ports_.size()}; }
  // Ports 1 and up.
  [[nodiscard]] IdRange<PortId> external_ports(NodeId id) const {
    return {raw((*this)[id].first_port) + 1, (*this)[id].info.port_count};
  }
  // Those of them that have a cable.
  [[nodiscard]] std::vector<PortId> cabled_ports(NodeId id) const;
  // The ports that take a LID, in id order.
  [[nodiscard]] std::span<const PortId> end_ports() const { return end_ports_; }

  // no_port if the node has no such port.
  [[nodiscard]] PortId port(NodeId id, PortNumber number) const {
    const Node& node = (*this)[id];
    return raw(number) <= node.info.port_count ? PortId{raw(node.first_port) + raw(number)}
                                               : no_port;
  }
  // The port itself on an adapter, and port 0 on a switch.
  [[nodiscard]] PortId end_port_of(PortId id) const {
    return is_switch((*this)[id].node) ? node_of(id).first_port : id;
  }
  // The switch port through which an end port is delivered to: port 0 of a switch, or the far end
  // of an adapter's cable. no_port if that is not a switch.
  [[nodiscard]] PortId attachment(PortId end_port) const;

  [[nodiscard]] PortKey key(PortId id) const { return {node_of(id).guid(), (*this)[id].number}; }
  // For a Problem's ports. no_port is left out.
  [[nodiscard]] std::vector<PortKey> keys(const std::vector<PortId>& ids) const;
  [[nodiscard]] std::optional<NodeId> find_node(Guid node_guid) const;
  [[nodiscard]] std::optional<PortId> find_port(Guid port_guid) const;
  [[nodiscard]] std::optional<PortId> find_port(PortKey key) const;

  // The end port from which this was seen; no_port if a dump does not say.
  [[nodiscard]] PortId origin() const { return origin_; }

  // Each cable once, by its end with the lower id.
  [[nodiscard]] std::vector<PortId> cables() const;

 private:
  friend class Draft;

  std::vector<Node> nodes_;
  std::vector<Port> ports_;
  // Most ports of a switch have the same PortInfo, which is stored once.
  std::shared_ptr<const std::deque<PortInfo>> port_infos_;
  std::vector<PortId> end_ports_;
  std::vector<std::pair<Guid, PortId>> ports_by_guid_;
  std::size_t switch_count_{};
  PortId origin_ = no_port;
};

// The same nodes, end ports, cables and link rates, so that ids mean the same in both.
bool same_wiring(const Fabric& a, const Fabric& b);

// The lower of the PortStates at the two ends of a link.
PortState link_state(const Fabric& fabric, PortId either_end);
// Whether the port has a cable, and both its ends are Active.
bool link_is_active(const Fabric& fabric, PortId either_end);
// "In service" means an adapter port that is Active, or a switch that has an Active port.
bool in_service(const Fabric& fabric, PortId end_port);
// Whether a switch has an Armed or Active port, so that data may cross it at any moment.
bool carries_traffic(const Fabric& fabric, NodeId at);
// Whether an end port can send and receive LID-routed packets.
bool is_addressable(const Fabric& fabric, PortId end_port);

}  // namespace weft
