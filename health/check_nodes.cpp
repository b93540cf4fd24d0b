// Checks that every node answers, has a LID and a name of its own, and has its ports Active.
#include <algorithm>

#include "discovery/adaptive_routing.hpp"
#include "discovery/gaps.hpp"
#include "fabric/arguments.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "health/active_subgraph.hpp"
#include "health/checks.hpp"
#include "verify/unicast.hpp"

namespace weft::health {
namespace {

std::set<unsigned> lids_routed_through(const DiagnosisContext& context, PortId port) {
  const Fabric& fabric = context.fabric;
  const auto blocks = context.subnet.tables.lft(fabric[fabric.end_port_of(port)].guid);
  const unsigned top = raw(fabric.node_of(port).switch_info.settings.linear_top);
  std::set<unsigned> lids;
  for (unsigned lid = 1; lid <= top && lid / lids_per_block < blocks.size(); ++lid) {
    const Block* block = blocks[lid / lids_per_block];
    if (block != nullptr && (*block)[lid % lids_per_block] == raw(fabric[port].number))
      lids.insert(lid);
  }
  return lids;
}

// A silent switch is silent at each of its cables. Ports that route the same LID lead to one
// switch.
std::vector<std::vector<PortId>> silent_ports_by_node(const DiagnosisContext& context) {
  std::vector<std::vector<PortId>> groups;
  std::map<unsigned, std::size_t> group_of_lid;
  for (const PortId port : context.fabric.ports()) {
    if (context.fabric[port].gap != Gap::silent) continue;
    const std::set<unsigned> lids = lids_routed_through(context, port);
    std::size_t group = groups.size();
    for (const unsigned lid : lids) {
      if (group_of_lid.contains(lid)) group = std::min(group, group_of_lid[lid]);
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(port);
    for (const unsigned lid : lids) group_of_lid.emplace(lid, group);
  }
  return groups;
}

void check_idle_links(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  const std::string cure =
      context.subnet.live ? "If that lasts, the master's log, or `weft events` there, says why."
                          : "Run `weft doctor` on the live fabric.";
  const auto is_idle = [&](PortId end) {
    return state_is_known(fabric[end]) && !link_is_active(fabric, end);
  };
  for (const NodeId node : fabric.switches()) {
    std::vector<PortId> ports = fabric.cabled_ports(node);
    if (ports.size() < 2 || !std::ranges::all_of(ports, is_idle)) continue;
    ports.push_back(fabric[node].first_port);
    context.add({"port-not-active", name_of(fabric, node),
                 "has links, but the subnet manager has made none of them Active", cure},
                ports);
  }
  for (const PortId end : fabric.cables()) {
    if (!is_idle(end) || context.is_explained(end)) continue;
    context.add(
        {"port-not-active", cable_name(fabric, end),
         fmt::format("is {}: the subnet manager has not made it Active", link_state(fabric, end)),
         cure},
        {end, fabric[end].peer});
  }
}

}  // namespace

void check_gaps(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  for (const std::vector<PortId>& ports : silent_ports_by_node(context)) {
    Problem problem = discovery::gap_at(fabric, ports.front());
    if (ports.size() > 1) {
      problem.place = names_of(fabric, ports, 3);
      problem.fault = "have links, but the switch behind them does not answer";
      problem.cure = "It may still carry traffic. Check its M_Key, and restart it if it stays so.";
    }
    context.add(std::move(problem), ports);
  }
  for (const PortId port : fabric.ports()) {
    if (fabric[port].gap == Gap::none || fabric[port].gap == Gap::silent) continue;
    if (fabric[port].gap == Gap::other_plane) continue;
    context.add(discovery::gap_at(fabric, port), {port});
  }
  for (const NodeId node : fabric.nodes()) {
    if (!fabric[node].silent) continue;
    context.add({"node-silent", name_of(fabric, node), "stopped answering while it was being read",
                 "It may still carry traffic. Restart it if it stays silent."},
                {fabric[node].first_port});
  }
}

void check_port_states(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  if (!context.has("no-sm") && !context.has("master-idle")) check_idle_links(context);
  for (Problem& problem : verify::duplicate_lids(fabric)) context.add(std::move(problem));
  for (const NodeId node : fabric.switches()) {
    for (const PortId port : fabric.external_ports(node)) {
      const PortInfo& info = fabric[port].info;
      if (info.physical_state == PhysicalState::disabled) {
        context.add(Severity::info,
                    {"port-disabled", name_of(fabric, port), "is Disabled",
                     fmt::format("If it should carry a link, run `weft port {} --enable`.",
                                 argument_for(fabric, context.names(), port))},
                    {port});
      } else if (info.physical_state == PhysicalState::training) {
        context.add(
            {"link-training", name_of(fabric, port), "sees a far end, but has no link to it",
             "If that lasts, reseat or replace the cable, and check that both ends enable "
             "a common speed."},
            {port});
      }
    }
  }
}

void check_names(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  for (const PortId port : host_ports(fabric)) {
    const Node& node = fabric.node_of(port);
    if (!is_host_adapter(node) || node.silent || !usable_host_name(node).empty()) continue;
    context.add({"host-unnamed",
                 fmt::format("{} (at {})", name_of(node), name_of(fabric, fabric[port].peer)),
                 "has no usable host name in its description",
                 "Give the host a name and run rdma-ndd there, or name it with --node-name-map."},
                {port});
  }
}

void check_firmware(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  using Model = std::pair<std::uint16_t, std::string>;
  std::map<Model, std::map<std::string, std::vector<PortId>>> models;
  for (const auto& [node, firmware] : context.subnet.firmware) {
    models[{fabric[node].info.device_id, firmware.board}][firmware.version].push_back(
        fabric[node].first_port);
  }
  for (const auto& [model, versions] : models) {
    const auto& [usual, most] =
        *std::ranges::max_element(versions, {}, [](const auto& one) { return one.second.size(); });
    for (const auto& [version, ports] : versions) {
      if (version == usual) continue;
      context.add({"firmware-mixed", names_of(fabric, ports, 3),
                   fmt::format("{} firmware {}, where {} of the same model ({}) {} {}",
                               ports.size() == 1 ? "has" : "have", version, most.size(),
                               model.second, most.size() == 1 ? "has" : "have", usual),
                   "Keep each model on one version."},
                  ports);
    }
  }
}

void check_vendor_features(DiagnosisContext& context) {
  for (const auto& warning :
       {discovery::adaptive_routing_warning(context.fabric, context.subnet.adaptive_switches),
        discovery::planes_warning(context.fabric)}) {
    if (warning) context.add(*warning);
  }
}

}  // namespace weft::health
