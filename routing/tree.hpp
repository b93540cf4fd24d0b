// The fat-tree in a fabric, if there is one, and the D-mod-K routes of that tree were it whole.
//
// Take away the levels below one, and a tree falls into planes. A switch has a slot for each cable
// that it should have into each plane above it, and slots mean the same on every switch of a plane,
// whatever the ports and GUIDs. A host's number picks one slot on each level, so that all routes to
// it meet in one top switch and share the way down with no other host's.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "routing/graph.hpp"

namespace weft::routing {

// Hops from the nearest leaf. A spine with a few hosts is no leaf; a leaf with none is one.
using Heights = BySwitch<std::uint32_t>;
Heights find_heights(const Fabric& fabric, const Graph& graph);

// Host ports leaf by leaf and pod by pod, then those on higher switches. No switch's own adapter.
std::vector<PortId> hosts_in_tree_order(const Fabric& fabric, const Graph& graph,
                                        const Heights& heights);

class Tree {
 public:
  // Nothing if too much of the fabric is out of pattern.
  static std::optional<Tree> find(const Fabric& fabric, const Graph& graph, const Heights& heights);

  // No cable is missing, slow or out of pattern.
  [[nodiscard]] bool is_whole() const { return flaws_ == 0; }
  [[nodiscard]] bool is_nearly_whole() const { return 100 * flaws_ <= slots_.size(); }

  // The slot that a destination picks in each plane. False if it is not a host on a leaf.
  using Picks = std::vector<std::uint32_t>;
  bool pick(const Destination& destination, Picks& picks) const;

  // The port in the picked slot; no_port if that cable is missing or slow.
  [[nodiscard]] PortId way_up(NodeId at, const Picks& picks) const {
    return slots_[first_slots_[at] + picks[planes_of_[at]]];
  }

 private:
  struct Plane {
    std::uint32_t divider = 1;  // the product of the slot counts below
    std::uint32_t slot_count = 1;
  };

  Tree(const Graph& graph, std::size_t port_count);
  void add_plane(const Graph& graph, const Heights& heights, std::span<const NodeId> members,
                 const BySwitch<NodeId>& planes_above, BySwitch<std::uint32_t>& dividers);

  std::vector<Plane> planes_;
  BySwitch<std::uint32_t> planes_of_;
  BySwitch<std::uint32_t> first_slots_;
  std::vector<PortId> slots_;
  ByPort<std::optional<std::uint32_t>> host_numbers_;
  std::size_t flaws_{};
};

}  // namespace weft::routing
