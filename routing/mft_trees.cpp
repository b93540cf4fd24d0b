#include "routing/mft_trees.hpp"

#include <algorithm>
#include <optional>

#include "routing/graph.hpp"

namespace weft::routing {

// A tree while it is being built.
class TreeBuilder::PartialTree {
 public:
  PartialTree(const TreeBuilder& builder, Lid mlid, std::span<const GroupMember> members,
              std::span<const NodeId> shunned = {})
      : builder_{builder},
        fabric_{builder.fabric_},
        index_{mlid_index(mlid)},
        switches_(fabric_.switches().size()) {
    for (const NodeId at : shunned) switches_[raw(at)].is_shunned = true;
    for (const GroupMember& member : members) {
      const auto port = fabric_.find_port(member.port);
      const PortId entry = port ? fabric_.attachment(*port) : no_port;
      if (entry == no_port || !has_room(fabric_[entry].node)) continue;
      switches_[raw(fabric_[entry].node)].has_members = true;
      if (member.receives) receivers_.push_back(entry);
    }
  }

  [[nodiscard]] bool has_parent(NodeId at) const { return switches_[raw(at)].uplinks != 0; }

  void add(const Uplink& link) {
    if (!has_room(link.from) || !has_room(link.to)) return;
    links_.emplace_back(link);
    count(links_.size() - 1, +1);
  }

  // Takes away every branch that leads to no member.
  void prune() {
    for (NodeId at : fabric_.switches()) {
      while (switches_[raw(at)].degree == 1 && !switches_[raw(at)].has_members) {
        const std::size_t last = switches_[raw(at)].link_sum;
        count(last, -1);
        at = links_[last]->from == at ? links_[last]->to : links_[last]->from;
        links_[last].reset();
      }
    }
  }

  // Joins the components by rank, so that whatever a climb meets is already joined to one of the
  // tops.
  void join_components() {
    std::vector<NodeId> roots;
    for (const NodeId at : builder_.order_.sequence()) {
      if (is_on_tree(at) && !has_parent(at)) roots.push_back(at);
    }
    std::vector<NodeId> tops;
    for (const NodeId root : roots) {
      if (tops.empty() || !join(root, tops)) tops.push_back(root);
    }
  }

  MulticastTree tree() && {
    MulticastTree ports = std::move(receivers_);
    for (const auto& link : links_) {
      if (link) ports.insert(ports.end(), {link->port, fabric_[link->port].peer});
    }
    std::ranges::sort(ports);
    ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
    return ports;
  }

 private:
  struct Switch {
    bool has_members{};
    bool is_shunned{};
    int degree{};
    int uplinks{};
    std::size_t link_sum{};  // its links' indices, xored: with one link left, that link
    std::size_t seen_by{};   // the last climb that reached it
    std::size_t step{};      // its place in that climb
  };

  struct Step {
    NodeId at{};
    const Uplink* via{};
    std::size_t from{};
    unsigned height{};
    unsigned choice{};  // what is left of the MLID to choose with, as in D-mod-K
  };

  [[nodiscard]] bool has_room(NodeId at) const {
    return index_ < fabric_[at].switch_info.multicast_capacity && !switches_[raw(at)].is_shunned;
  }
  [[nodiscard]] bool is_on_tree(NodeId at) const {
    return switches_[raw(at)].has_members || switches_[raw(at)].degree != 0;
  }

  void count(std::size_t link, int change) {
    for (const NodeId end : {links_[link]->from, links_[link]->to}) {
      switches_[raw(end)].degree += change;
      switches_[raw(end)].link_sum ^= link;
    }
    switches_[raw(links_[link]->from)].uplinks += change;
  }

  // Searches breadth first along links that go up, and ends at the first switch that is on the
  // tree.
  std::vector<Step> climb(NodeId start) {
    ++climbs_;
    std::vector<Step> steps;
    const auto reach = [&](const Step& step) {
      switches_[raw(step.at)].seen_by = climbs_;
      switches_[raw(step.at)].step = steps.size();
      steps.push_back(step);
    };
    reach({.at = start, .choice = index_});
    for (std::size_t head = 0; head < steps.size(); ++head) {
      const Step here = steps[head];
      const auto& uplinks = builder_.uplinks_[raw(here.at)];
      const auto count = static_cast<unsigned>(uplinks.size());
      for (unsigned turn = 0; turn < count; ++turn) {
        const Uplink& link = uplinks[(here.choice + turn) % count];
        if (switches_[raw(link.to)].seen_by == climbs_ || !has_room(link.to)) continue;
        reach({link.to, &link, head, here.height + 1, here.choice / count});
        if (is_on_tree(link.to)) return steps;
      }
    }
    return steps;
  }

  void add_path(std::span<const Step> steps, std::size_t last) {
    for (; last != 0; last = steps[last].from) add(*steps[last].via);
  }

  // Climbs to the tree, or else to the nearest switch that a top can climb to as well.
  bool join(NodeId root, std::vector<NodeId>& tops) {
    const auto own = climb(root);
    if (own.size() > 1 && is_on_tree(own.back().at)) {
      add_path(own, own.size() - 1);
      return true;
    }
    for (NodeId& top : tops) {
      const auto other = climb(top);
      std::optional<std::pair<unsigned, std::size_t>> best;
      for (std::size_t step = 1; step < own.size(); ++step) {
        const Switch& meeting = switches_[raw(own[step].at)];
        if (meeting.seen_by != climbs_) continue;
        const std::pair candidate{own[step].height + other[meeting.step].height, step};
        if (!best || candidate < *best) best = candidate;
      }
      if (!best) continue;
      top = own[best->second].at;
      add_path(own, best->second);
      add_path(other, switches_[raw(top)].step);
      return true;
    }
    return false;
  }

  const TreeBuilder& builder_;
  const Fabric& fabric_;
  unsigned index_;
  std::vector<Switch> switches_;
  std::vector<std::optional<Uplink>> links_;
  std::vector<PortId> receivers_;
  std::size_t climbs_{};
};

TreeBuilder::TreeBuilder(const Fabric& fabric, const UpDownOrder& order,
                         std::span<const PortId> avoided)
    : fabric_{fabric}, order_{order}, uplinks_(fabric.switches().size()) {
  // Where avoided cables are needed, multicast takes the same ones as unicast.
  std::vector<PortId> usable =
      avoided.empty() ? std::vector<PortId>{} : usable_cables(fabric, avoided);
  std::ranges::sort(usable);
  const auto is_avoided = [&](const Uplink& link) {
    return !avoided.empty() &&
           !std::ranges::binary_search(usable, std::min(link.port, fabric[link.port].peer));
  };
  for (const NodeId at : fabric.switches()) {
    auto& uplinks = uplinks_[raw(at)];
    for (const PortId port : fabric.external_ports(at)) {
      if (!fabric[port].is_cabled()) continue;
      const NodeId next = fabric.far_node(port);
      if (fabric.is_switch(next) && order.goes_up(at, next)) uplinks.push_back({port, at, next});
    }
    if (!std::ranges::all_of(uplinks, is_avoided)) std::erase_if(uplinks, is_avoided);
    // By rank and not by port, so that an MLID means the same parent at every switch.
    std::ranges::stable_sort(uplinks, {}, [&](const Uplink& link) { return order.rank(link.to); });
  }
}

// The cables that are still there, may be used, and are marked at both ends.
std::vector<TreeBuilder::Uplink> TreeBuilder::links_of(const MulticastTree& tree) const {
  std::vector<Uplink> links;
  for (const PortId port : tree) {
    const PortId peer = fabric_[port].peer;
    if (peer > tree.back() || !std::ranges::binary_search(tree, peer)) continue;
    const auto& uplinks = uplinks_[raw(fabric_[port].node)];
    const auto link = std::ranges::find(uplinks, port, &Uplink::port);
    if (link != uplinks.end()) links.push_back(*link);
  }
  return links;
}

MulticastTree TreeBuilder::grow(Lid mlid, std::span<const GroupMember> members,
                                const MulticastTree& old, std::span<const NodeId> shunned) const {
  PartialTree partial{*this, mlid, members, shunned};
  for (const Uplink& link : links_of(old)) {
    if (!partial.has_parent(link.from)) partial.add(link);
  }
  partial.prune();
  partial.join_components();
  return std::move(partial).tree();
}

MulticastTree TreeBuilder::trim(Lid mlid, std::span<const GroupMember> members,
                                const MulticastTree& old) const {
  PartialTree partial{*this, mlid, members};
  for (const Uplink& link : links_of(old)) partial.add(link);
  partial.prune();
  return std::move(partial).tree();
}

}  // namespace weft::routing
