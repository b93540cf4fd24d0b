#include "tools/perf/direct_cables.hpp"

#include <algorithm>
#include <set>

#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "tools/perf/rails.hpp"

namespace weft::perf {
namespace {

const RdmaPort* port_with_guid(const HostPorts& host, Guid guid) {
  const auto found = std::ranges::find_if(host.ports, [&](const RdmaPort& port) {
    return port.transport == Transport::infiniband && !port.gids.empty() &&
           port.gids.front().gid.interface_id == raw(guid);
  });
  return found == host.ports.end() ? nullptr : &*found;
}

}  // namespace

std::vector<DirectCable> direct_cables(const Fabric& fabric) {
  std::vector<DirectCable> cables;
  if (!fabric.switches().empty()) return cables;
  std::set<PortId> far_ends;
  for (const NodeId node : sorted_by_name(fabric, fabric.adapters())) {
    for (const PortId port : fabric.cabled_ports(node)) {
      if (far_ends.contains(port)) continue;
      const PortId far = fabric[port].peer;
      far_ends.insert(far);
      cables.push_back({cable_name(fabric, port), {fabric[port].guid, fabric[far].guid}});
    }
  }
  return cables;
}

bool has_end_of(const HostPorts& host, std::span<const DirectCable> cables) {
  return std::ranges::any_of(cables, [&](const DirectCable& cable) {
    return port_with_guid(host, cable.ports[0]) != nullptr ||
           port_with_guid(host, cable.ports[1]) != nullptr;
  });
}

std::vector<CabledRail> rails_between(const HostPorts& client, const HostPorts& server,
                                      std::span<const DirectCable> cables,
                                      std::vector<Problem>& down) {
  std::vector<CabledRail> rails;
  for (const DirectCable& cable : cables) {
    for (const std::size_t end : {0, 1}) {
      const RdmaPort* ours = port_with_guid(client, cable.ports.at(end));
      const RdmaPort* theirs = port_with_guid(server, cable.ports.at(1 - end));
      if (ours == nullptr || theirs == nullptr) continue;
      if (ours->active && theirs->active) {
        rails.push_back({{ours->name(), theirs->name()}, cable.name});
        continue;
      }
      down.push_back({"dead-rail", cable.name, "is not Active, so it was not tested",
                      "Run `weft doctor --cluster`."});
      add_port_key(down.back().ports, *ours);
      add_port_key(down.back().ports, *theirs);
    }
  }
  return rails;
}

Problem no_cable_between(std::string hosts) {
  return {"subnets-differ", std::move(hosts), "have no cable between the ports that may be used",
          "Hosts do not forward, so RDMA reaches only neighbours. `weft links --cluster` lists the "
          "cables."};
}

}  // namespace weft::perf
