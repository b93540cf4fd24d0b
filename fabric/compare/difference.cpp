#include "fabric/compare/difference.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "fabric/compare/change_log.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/given_names.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/subnets.hpp"
#include "ib/problem.hpp"

namespace weft {
namespace {

std::string whereabouts(const Fabric& fabric, NodeId node, std::string_view verb) {
  const std::vector<PortId> ports = fabric.cabled_ports(node);
  if (ports.empty()) return {};
  return fmt::format("; it {} cabled to {}{}", verb, name_of(fabric, fabric[ports.front()].peer),
                     and_more(ports.size() - 1, "port"));
}

bool has_made_up_adapter(const Fabric& fabric) {
  for (const NodeId node : fabric.adapters()) {
    if (is_made_up(fabric[node].guid())) return true;
  }
  return false;
}

class FabricComparison {
 public:
  FabricComparison(const Fabric& before, const Fabric& after)
      : before_{before},
        after_{after},
        log_{after},
        became_(before.nodes().size()),
        is_old_(after.nodes().size()),
        has_made_up_guids_{has_made_up_adapter(before) || has_made_up_adapter(after)} {}

  std::vector<Change> run() {
    match_by_guid();
    match_by_name();
    match_by_place();
    report_nodes();
    report_cables();
    return log_.take();
  }

 private:
  using SubnetsOfNodes = std::vector<std::uint32_t>;

  void match(NodeId old, NodeId now) {
    became_[raw(old)] = now;
    is_old_[raw(now)] = true;
  }

  // Where one dump has no GUID for an adapter, a port is known by its cable and its description.
  [[nodiscard]] PortId same_port_without_guid(PortId old) const {
    const Node& node = before_.node_of(old);
    if (!has_made_up_guids_ || node.is_switch() || !before_[old].is_cabled()) return no_port;
    const auto far = after_.find_port(before_.key(before_[old].peer));
    if (!far || !after_[*far].is_cabled()) return no_port;
    const PortId now = after_[*far].peer;
    const Node& successor = after_.node_of(now);
    const bool fits = (is_made_up(node.guid()) || is_made_up(successor.guid())) &&
                      !successor.is_switch() && after_[now].number == before_[old].number &&
                      trimmed(successor.description) == trimmed(node.description);
    return fits ? now : no_port;
  }

  // A port list knows only port GUIDs, so there the same adapter has another identity. Under ibsim
  // that can even be its neighbour's node GUID, and then the descriptions decide.
  [[nodiscard]] PortId same_port_guid(PortId old) const {
    if (const PortId now = same_port_without_guid(old); now != no_port) return now;
    const Node& node = before_.node_of(old);
    const auto now = after_.find_port(before_[old].guid);
    if (!now || after_[*now].number != before_[old].number) return no_port;
    const auto namesake = after_.find_node(node.guid());
    const bool fits = !namesake || (after_[*namesake].description != node.description &&
                                    after_.node_of(*now).description == node.description);
    return fits ? *now : no_port;
  }

  // The same port in the later fabric, if there is one.
  [[nodiscard]] PortId counterpart(PortId old) const {
    if (const PortId now = same_port_guid(old); now != no_port) return now;
    const auto node = became_[raw(before_[old].node)];
    return node ? after_.port(*node, before_[old].number) : no_port;
  }

  void match_by_guid() {
    for (const NodeId old : before_.nodes()) {
      became_[raw(old)] = after_.find_node(before_[old].guid());
    }
    for (const PortId old : before_.end_ports()) {
      if (const PortId now = same_port_guid(old); now != no_port) {
        match(before_[old].node, after_[now].node);
      }
    }
    for (const NodeId old : before_.nodes()) {
      const auto now = became_[raw(old)];
      if (now) match(old, *now);
      if (!now || trimmed(before_[old].description) == trimmed(after_[*now].description)) continue;
      log_.add(Severity::info,
               {"node-renamed", name_of(after_, *now),
                fmt::format(R"(calls itself "{}"; it was "{}")", after_[*now].description,
                            before_[old].description)},
               {after_[*now].first_port});
    }
  }

  void replace(NodeId old, NodeId now) {
    match(old, now);
    if (is_made_up(before_[old].guid()) || is_made_up(after_[now].guid())) return;
    log_.add(Severity::warning,
             {.code = "node-replaced",
              .place = name_of(before_, old),
              .fault = fmt::format("is another {}: GUID {} has replaced {}",
                                   after_.is_switch(now) ? "switch" : "card", after_[now].guid(),
                                   before_[old].guid()),
              .cure = "Update any partition, name map or config that has the old GUID."},
             {after_[now].first_port});
  }

  // For each node before and after, the earlier subnet that it is in. It is no_subnet in a subnet
  // of which no port is in both fabrics.
  [[nodiscard]] std::pair<SubnetsOfNodes, SubnetsOfNodes> shared_subnets() const {
    const std::vector<std::uint32_t> old_numbers = subnet_numbers(before_);
    const std::vector<std::uint32_t> new_numbers = subnet_numbers(after_);
    std::map<std::uint32_t, std::uint32_t> was;    // by later subnet
    std::map<std::uint32_t, std::uint32_t> lasts;  // by earlier subnet
    for (const PortId old : before_.end_ports()) {
      const PortId now = counterpart(old);
      if (now == no_port || new_numbers[raw(now)] == no_subnet) continue;
      if (old_numbers[raw(old)] == no_subnet) continue;
      lasts.emplace(old_numbers[raw(old)],
                    was.emplace(new_numbers[raw(now)], old_numbers[raw(old)]).first->second);
    }
    const auto by_node = [](const Fabric& fabric, const auto& numbers, const auto& shared) {
      SubnetsOfNodes subnets(fabric.nodes().size(), no_subnet);
      for (const PortId port : fabric.end_ports()) {
        const auto found = shared.find(numbers[raw(port)]);
        std::uint32_t& subnet = subnets[raw(fabric[port].node)];
        if (found != shared.end()) subnet = std::min(subnet, found->second);
      }
      return subnets;
    };
    return {by_node(before_, old_numbers, lasts), by_node(after_, new_numbers, was)};
  }

  // Each subnet may have its own "leaf1", so a switch replaces only a namesake in its subnet.
  void match_by_name() {
    const auto subnets = shared_subnets();
    const auto key_of = [](const Fabric& fabric, const SubnetsOfNodes& subnet_of, NodeId node) {
      return std::tuple{fabric[node].info.kind, name_of(fabric, node),
                        fabric.is_switch(node) ? subnet_of[raw(node)] : no_subnet};
    };
    using Namesakes = std::pair<std::vector<NodeId>, std::vector<NodeId>>;
    std::map<std::tuple<NodeKind, std::string, std::uint32_t>, Namesakes> unmatched;
    for (const NodeId old : before_.nodes()) {
      if (became_[raw(old)]) continue;
      unmatched[key_of(before_, subnets.first, old)].first.push_back(old);
    }
    for (const NodeId now : after_.nodes()) {
      if (is_old_[raw(now)]) continue;
      unmatched[key_of(after_, subnets.second, now)].second.push_back(now);
    }
    for (const auto& [name, nodes] : unmatched) {
      if (nodes.first.size() == 1 && nodes.second.size() == 1) {
        replace(nodes.first.front(), nodes.second.front());
      }
    }
  }

  // The unknown node that is now at the end of most of an old node's cables.
  [[nodiscard]] std::optional<NodeId> successor_in_place(NodeId old) const {
    std::map<NodeId, unsigned> votes;
    unsigned voters = 0;
    for (const PortId port : before_.cabled_ports(old)) {
      const PortId far = counterpart(before_[port].peer);
      if (far == no_port) continue;
      ++voters;
      if (after_[far].is_cabled()) ++votes[after_.far_node(far)];
    }
    for (const auto& [now, count] : votes) {
      const bool same_kind = after_[now].info.kind == before_[old].info.kind;
      if (count * 2 > voters && same_kind && !is_old_[raw(now)]) return now;
    }
    return std::nullopt;
  }

  void match_by_place() {
    for (const NodeId old : before_.nodes()) {
      const auto now = became_[raw(old)] ? std::nullopt : successor_in_place(old);
      if (!now) continue;
      const std::string was = host_name(before_[old]);
      const std::string is = host_name(after_[*now]);
      const bool another_host = !before_.is_switch(old) && !was.empty() && !is.empty() && was != is;
      if (!another_host) replace(old, *now);
    }
  }

  void report_nodes() {
    for (const NodeId old : before_.nodes()) {
      if (became_[raw(old)]) continue;
      std::vector<PortId> left_behind;
      for (const PortId port : before_.cabled_ports(old)) {
        left_behind.push_back(counterpart(before_[port].peer));
      }
      log_.add(Severity::warning,
               {"node-gone", name_of(before_, old), "is gone" + whereabouts(before_, old, "was"),
                std::string{cure_for_gone_node}},
               left_behind);
    }
    for (const NodeId now : after_.nodes()) {
      if (is_old_[raw(now)]) continue;
      log_.add(Severity::info,
               {"node-new", name_of(after_, now), "is new" + whereabouts(after_, now, "is")},
               {after_[now].first_port});
    }
  }

  // True if this end of an old cable now leads somewhere that nothing else accounts for.
  bool report_move(PortId old) {
    const PortId now = counterpart(old);
    if (!log_.has_unexplained_cable(now)) return false;
    const PortId far = after_[now].peer;
    if (after_.node_of(now).is_switch() && !is_old_[raw(after_[far].node)]) return false;
    log_.explain(now);
    log_.add(Severity::warning,
             {"cable-moved", name_of(after_, now),
              fmt::format("is cabled to {}; it was cabled to {}", name_of(after_, far),
                          name_of(before_, before_[old].peer)),
              std::string{cure_for_moved_cable}},
             {now, far});
    return true;
  }

  void report_cables() {
    std::vector<PortId> changed;  // each by its adapter's end, if it has one
    for (const PortId end : before_.cables()) {
      const PortId far = before_[end].peer;
      const PortId now = counterpart(end);
      if (now != no_port && after_[now].is_cabled() && after_[now].peer == counterpart(far)) {
        log_.explain(now);
        log_.compare_modes(now, running_mode(before_, end), "it ran at");
      } else if (became_[raw(before_[end].node)] && became_[raw(before_[far].node)]) {
        changed.push_back(far);
      }
    }
    // A cable belongs to its host, so new cables are matched by their host's end first.
    std::ranges::stable_partition(changed,
                                  [&](PortId end) { return !before_.node_of(end).is_switch(); });
    std::erase_if(changed, [&](PortId end) { return report_move(end); });
    std::erase_if(changed, [&](PortId end) { return report_move(before_[end].peer); });
    for (const PortId end : changed) {
      log_.add(Severity::warning,
               {"cable-gone", cable_name(before_, before_[end].peer), "has no link any more",
                std::string{cure_for_gone_cable}},
               {counterpart(before_[end].peer), counterpart(end)});
    }
    for (const PortId end : after_.cables()) {
      const PortId far = after_[end].peer;
      if (log_.has_unexplained_cable(end) && is_old_[raw(after_[end].node)] &&
          is_old_[raw(after_[far].node)]) {
        log_.add(Severity::info, {"cable-new", cable_name(after_, end), "is a new cable"},
                 {end, far});
      }
    }
  }

  const Fabric& before_;
  const Fabric& after_;
  ChangeLog log_;
  std::vector<std::optional<NodeId>> became_;  // by earlier NodeId
  std::vector<bool> is_old_;                   // by later NodeId
  bool has_made_up_guids_;
};

}  // namespace

std::vector<Change> difference(const Fabric& before, const Fabric& after) {
  return FabricComparison{before, after}.run();
}

std::vector<Change> difference_from_file(const std::string& path, const Fabric& actual,
                                         std::vector<Problem>& problems, const NameMap& names,
                                         const std::optional<Sight>& sight, const NameMap& given) {
  const std::string text = read_text_file(path, max_dump_bytes);
  const auto dump = parse_any_dump(text, path);
  if (!dump) {
    const CableList rows = parse_cable_list(text, path);
    return difference(sight ? rows_in_sight(rows, actual, *sight, problems) : rows, actual);
  }
  problems.insert(problems.end(), dump->problems.begin(), dump->problems.end());
  const Fabric before = with_given_names(renamed(dump->fabric, names), given);
  if (!sight) return difference(before, actual);
  return difference(before, with_what_is_out_of_sight(before, actual, *sight, problems));
}

}  // namespace weft
