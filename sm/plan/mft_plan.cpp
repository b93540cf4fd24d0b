#include "sm/plan/mft_plan.hpp"

#include <algorithm>

#include "verify/lft_faults.hpp"
#include "verify/multicast.hpp"
#include "verify/unicast.hpp"

namespace weft::plan {
namespace {

using routing::MulticastTree;
using Members = std::shared_ptr<const std::vector<GroupMember>>;

MulticastTree carried_over(const MulticastTree& tree, const Fabric& from, const Fabric& to) {
  if (&from == &to) return tree;
  MulticastTree ports;
  for (const PortId port : tree) {
    const auto same = to.find_port(from.key(port));
    if (same && to.node_of(*same).is_switch()) ports.push_back(*same);
  }
  return ports;
}

class MftPlanner {
 public:
  explicit MftPlanner(const MftInputs& inputs)
      : inputs_{inputs},
        unicast_{*inputs.unicast},
        fabric_{*unicast_.fabric},
        same_routes_{inputs.previous != nullptr && inputs.previous->unicast == inputs.unicast},
        plan_{.unicast = inputs.unicast} {
    if (inputs.previous == nullptr) found_ = trees_found(fabric_, inputs.cache);
    if (inputs.faults == nullptr) return;
    for (const Fault& fault : *inputs.faults) {
      const auto at = fabric_.find_node(fault.port.node);
      const bool concerns_us =
          fault.setting == Setting::mft || fault.setting == Setting::multicast_top;
      if (at && concerns_us) faulty_switches_.emplace_back(*at, fault.setting);
    }
  }

  MftPlan plan() && {
    // A tree that breaks the order is proved beside the final routes only, not beside those that
    // are half written. So it may stay only while no route changes.
    const bool provable = !unicast_.verdict.credit_loop;
    const bool any_sound_tree = provable && (same_routes_ || unicast_.changed_entries == 0);
    for (const auto& [mlid, members] : inputs_.groups) {
      if (!is_multicast(mlid)) continue;
      plan_.top = mlid;
      auto group = unchanged(mlid, members);
      if (!group) {
        group = planned(mlid, members, old_tree(mlid), any_sound_tree);
        changed_.push_back(group);
      }
      plan_.groups.emplace_hint(plan_.groups.end(), mlid, std::move(group));
    }
    if (provable && !prove_changes()) prove_from_scratch();

    for (const auto& [at, setting] : faulty_switches_) {
      if (setting == Setting::mft && leaks(at)) plan_.leaking.push_back(at);
    }
    for (const auto& [mlid, group] : plan_.groups) {
      if (group->shortfall) plan_.shortfalls.push_back(*group->shortfall);
    }
    plan_.shortfalls = verify::abridged(std::move(plan_.shortfalls));
    return std::move(plan_);
  }

 private:
  using Group = std::shared_ptr<const GroupPlan>;

  [[nodiscard]] Group earlier(Lid mlid) const {
    if (inputs_.previous == nullptr) return nullptr;
    const auto found = inputs_.previous->groups.find(mlid);
    return found == inputs_.previous->groups.end() ? nullptr : found->second;
  }

  [[nodiscard]] Group unchanged(Lid mlid, const Members& members) const {
    Group group = same_routes_ ? earlier(mlid) : nullptr;
    return group && (group->members == members || *group->members == *members) ? group : nullptr;
  }

  MulticastTree old_tree(Lid mlid) {
    const Group group = earlier(mlid);
    if (!group) return std::move(found_[mlid]);
    return carried_over(group->tree, *inputs_.previous->unicast->fabric, fabric_);
  }

  Group planned(Lid mlid, const Members& members, const MulticastTree& old, bool any_sound_tree) {
    if (!builder_) builder_.emplace(fabric_, unicast_.order, unicast_.avoided);
    const auto checked = [&](MulticastTree tree) {
      auto shortfall = verify::check_delivery(fabric_, mlid, tree, *members);
      return std::make_shared<const GroupPlan>(
          GroupPlan{members, std::move(tree), std::move(shortfall)});
    };
    if (any_sound_tree && !old.empty()) {
      Group kept = checked(builder_->trim(mlid, *members, old));
      if (!kept->shortfall && !blocking_switch(mlid, kept->tree)) return kept;
    }
    std::vector<NodeId> excluded;
    MulticastTree tree = builder_->grow(mlid, *members, old);
    while (const auto blocking = blocking_switch(mlid, tree)) {
      excluded.push_back(*blocking);
      tree = builder_->grow(mlid, *members, old, excluded);
    }
    return checked(std::move(tree));
  }

  // A switch on the tree that cannot be made to pass the group on just as the tree does. Nothing
  // must be sent into it, as it could send that into a loop.
  [[nodiscard]] std::optional<NodeId> blocking_switch(Lid mlid, const MulticastTree& tree) const {
    for (const auto& faulty : faulty_switches_) {
      const NodeId at = faulty.first;
      const auto links_among = [&](MulticastTree ports) {
        std::erase_if(ports, [&](PortId port) {
          if (fabric_[port].node != at) return true;
          // A link that has failed to go Active is not routed, but is tried again.
          return fabric_[port].is_cabled()
                     ? !fabric_.node_of(fabric_[port].peer).is_switch()
                     : fabric_[port].number == management_port || !fabric_[port].info.link_is_up();
        });
        return ports;
      };
      const MulticastTree links = links_among(tree);
      if (links.empty()) continue;
      if (faulty.second == Setting::multicast_top) {
        const Lid top = fabric_[at].switch_info.settings.multicast_top;
        if (top != no_lid && mlid > top) return at;
      } else if (const auto found = cached_mft_ports(fabric_, inputs_.cache, at, mlid);
                 !found || links_among(*found) != links) {
        return at;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool leaks(NodeId at) const {
    return std::ranges::any_of(plan_.groups, [&](const auto& entry) {
      const auto found = cached_mft_ports(fabric_, inputs_.cache, at, entry.first);
      return !found || std::ranges::any_of(*found, [&](PortId port) {
        const PortId peer = fabric_[port].peer;
        return peer != no_port && fabric_.node_of(peer).is_switch() &&
               !std::ranges::binary_search(entry.second->tree, port) &&
               !(unicast_.obeys_order && unicast_.order.goes_up(at, fabric_[peer].node));
      });
    });
  }

  // Adds to the last proof, which may still hold the turns of routes and trees that are gone.
  bool prove_changes() {
    if (same_routes_) plan_.proved = inputs_.previous->proved;
    if (same_routes_ && !plan_.proved) return false;
    if (same_routes_ && changed_.empty()) return true;
    auto turns = same_routes_ ? *plan_.proved : unicast_.verdict.dependencies;
    bool grew = false;
    for (const Group& group : changed_) grew = turns.add_tree(fabric_, group->tree) || grew;
    return accept(std::move(turns), grew);
  }

  void prove_from_scratch() {
    const auto routes = verify::verify_unicast({fabric_, *unicast_.addresses, unicast_.tables});
    const auto prove_all = [&] {
      auto turns = routes.dependencies;
      for (const auto& [mlid, group] : plan_.groups) turns.add_tree(fabric_, group->tree);
      return accept(std::move(turns), true);
    };
    if (prove_all()) return;
    for (auto& [mlid, group] : plan_.groups) {
      group = planned(mlid, group->members, group->tree, false);
    }
    plan_.clashes_with_unicast = !prove_all();
  }

  bool accept(verify::Dependencies turns, bool has_new_turns) {
    const bool safe = !has_new_turns || turns.find_cycle(fabric_).empty();
    plan_.proved = safe ? std::make_shared<const verify::Dependencies>(std::move(turns)) : nullptr;
    return safe;
  }

  const MftInputs& inputs_;
  const LftPlan& unicast_;
  const Fabric& fabric_;
  bool same_routes_;
  MftPlan plan_;
  std::map<Lid, MulticastTree> found_;
  std::vector<std::pair<NodeId, Setting>> faulty_switches_;  // take no MFT or MulticastFDBTop
  std::optional<routing::TreeBuilder> builder_;  // not needed unless a group has changed
  std::vector<Group> changed_;
};

}  // namespace

MftPlan plan_mfts(const MftInputs& inputs) { return MftPlanner{inputs}.plan(); }

}  // namespace weft::plan
