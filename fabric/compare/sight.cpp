#include "fabric/compare/sight.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "fabric/draft.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "fabric/subnets.hpp"

namespace weft {
namespace {

// Tells the ports of the hosts that looked, in either fabric. A swapped card keeps its host's name.
class Onlookers {
 public:
  Onlookers(const Sight& sight, std::initializer_list<const Fabric*> fabrics) : sight_{sight} {
    if (!sight.whole_hosts) return;
    for (const PortKey port : sight.ports) {
      nodes_.insert(port.node);
      for (const Fabric* fabric : fabrics) {
        if (const auto node = fabric->find_node(port.node))
          names_.insert(host_key((*fabric)[*node]));
      }
    }
    names_.erase("");
  }

  [[nodiscard]] bool has(const Fabric& fabric, PortId port) const {
    const Node& node = fabric.node_of(port);
    return sight_.ports.contains(fabric.key(port)) || nodes_.contains(node.guid()) ||
           names_.contains(host_key(node));
  }

 private:
  static std::string host_key(const Node& node) { return lower_case(usable_host_name(node)); }

  const Sight& sight_;
  std::set<Guid> nodes_;
  std::set<std::string> names_;
};

// The numbers of the subnets in which `is_seen` holds for some port.
std::set<std::uint32_t> subnets_where(const Fabric& fabric, std::span<const std::uint32_t> numbers,
                                      const auto& is_seen) {
  std::set<std::uint32_t> subnets;
  for (const PortId port : fabric.end_ports()) {
    if (numbers[raw(port)] != no_subnet && is_seen(port)) subnets.insert(numbers[raw(port)]);
  }
  return subnets;
}

Problem not_compared(std::size_t cables) {
  return {"not-compared", counted(cables, "cable"),
          fmt::format("{} not compared, since {} on subnets that the later view does not reach",
                      cables == 1 ? "was" : "were", cables == 1 ? "it is" : "they are"),
          "In a switchless cluster, add --cluster to compare every cable."};
}

// Adds the port to the later fabric, and its node too, unless another has taken that node's name.
bool assume_port(const Fabric& before, PortId port, const std::set<std::string>& newcomers,
                 Draft& draft) {
  const Node& node = before.node_of(port);
  if (draft.find(node.guid()) == nullptr) {
    if (newcomers.contains(name_of(node))) return false;
    static_cast<Node&>(draft.add(node.info)) = node;
  }
  Draft::DraftPort* copy = draft.find(before.key(port));
  if (copy == nullptr || copy->peer) return false;
  if (copy->guid == Guid{}) *copy = {.guid = before[port].guid, .info = before[port].info};
  return true;
}

}  // namespace

std::optional<Sight> sight_of_dumps(std::span<const Fabric* const> dumps) {
  Sight sight{.whole_hosts = true};
  for (const Fabric* dump : dumps) {
    if (dump->origin() == no_port) return std::nullopt;
    const Sight own{{dump->key(dump->origin())}, true};
    const Onlookers host{own, {dump}};
    const std::vector<std::uint32_t> numbers = subnet_numbers(*dump);
    if (subnets_where(*dump, numbers, [&](PortId port) { return host.has(*dump, port); }) !=
        subnets_where(*dump, numbers, [](PortId) { return true; })) {
      return std::nullopt;
    }
    sight.ports.insert(dump->key(dump->origin()));
  }
  return sight;
}

Fabric with_what_is_out_of_sight(const Fabric& before, const Fabric& after, const Sight& sight,
                                 std::vector<Problem>& notes) {
  const Onlookers onlookers{sight, {&before, &after}};
  const std::vector<std::uint32_t> numbers = subnet_numbers(before);
  const std::set<std::uint32_t> seen = subnets_where(before, numbers, [&](PortId port) {
    const auto now = after.find_port(before[port].guid);
    return onlookers.has(before, port) ||
           (now && (after[*now].is_cabled() || after.node_of(*now).is_switch()));
  });
  // With nothing in common, it is another fabric altogether.
  if (seen.empty()) return after;

  std::set<std::string> newcomers;
  for (const NodeId node : after.adapters()) {
    if (!before.find_node(after[node].guid())) newcomers.insert(name_of(after, node));
  }
  std::optional<Draft> draft;  // most comparisons need none
  const auto assume = [&](PortId port) {
    if (sight.gone.contains(before.node_of(port).guid())) return false;
    if (!draft) draft.emplace(after);
    return assume_port(before, port, newcomers, *draft);
  };
  // The host's own adapter is gone if it did not look, and a far one that is replaced is gone too.
  const auto may_be_cut_off = [&](PortId port) {
    if (onlookers.has(before, port)) return sight.ports.contains(before.key(port));
    const auto near = after.find_port(before.key(before[port].peer));
    return !near || !after[*near].is_cabled() ||
           before.find_node(after[after.far_node(*near)].guid());
  };
  std::size_t unseen = 0;
  for (const PortId end : before.cables()) {
    const PortId far = before[end].peer;
    if (!seen.contains(numbers[raw(end)])) {
      ++unseen;
      const bool has_near = assume(end);
      if (assume(far) && has_near) draft->connect(before.key(end), before.key(far));
    } else if (!before.node_of(end).is_switch()) {
      for (const PortId port : {end, far}) {
        if (!after.find_port(before[port].guid) && may_be_cut_off(port)) assume(port);
      }
    }
  }
  // An adapter with no cable is seen only by its own host.
  for (const NodeId node : before.adapters()) {
    if (after.find_node(before[node].guid()) || !before.cabled_ports(node).empty()) continue;
    for (const PortId port : before.external_ports(node)) {
      if (!onlookers.has(before, port) || sight.ports.contains(before.key(port))) assume(port);
    }
  }
  if (unseen > 0) notes.push_back(not_compared(unseen));
  return draft ? draft->build() : after;
}

CableList rows_in_sight(CableList intended, const Fabric& actual, const Sight& sight,
                        std::vector<Problem>& notes) {
  if (!actual.switches().empty()) return intended;
  const Onlookers onlookers{sight, {&actual}};
  const NameIndex names{actual};
  const auto is_seen = [&](const IntendedEnd& end) {
    return std::ranges::any_of(names.places(end.node), [&](NamedPlace place) {
      for (const PortId port : actual.external_ports(place.node)) {
        const bool is_meant = end.port.value_or(actual[port].number) == actual[port].number;
        if (is_meant && onlookers.has(actual, port)) return true;
      }
      return false;
    });
  };
  const auto is_unseen = [&](const IntendedCable& row) {
    return !is_seen(row.from) && !is_seen(row.to);
  };
  if (std::ranges::all_of(intended, is_unseen)) return intended;
  if (const auto unseen = std::erase_if(intended, is_unseen)) notes.push_back(not_compared(unseen));
  return intended;
}

}  // namespace weft
