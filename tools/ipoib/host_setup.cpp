#include "tools/ipoib/host_setup.hpp"

#include <algorithm>

namespace weft::ipoib {
namespace {

// A plan that overlaps the management network would cut the administrator off.
void check_address(const HostAddress& held, HostSetup& setup) {
  const auto& [interface, prefix] = held;
  const Ipv4Network other{prefix.address.network(prefix.length).ipv4(), prefix.length};
  if (interface == own_interface ||
      std::ranges::count(setup.links, interface, &HostSetup::Link::interface) > 0 ||
      (!setup.network.contains(other.base) && !other.contains(setup.network.base))) {
    return;
  }
  if (other.length != AddressPlan::cable_length ||
      std::ranges::count(setup.others, interface) == 0) {
    throw Error{{"ip-network-in-use", to_string(setup.network),
                 fmt::format("overlaps {}, which {} has", to_string(prefix), interface),
                 "Choose a network that is not in use."}};
  }
  setup.former.push_back(interface);
}

}  // namespace

HostSetup host_setup(const AddressPlan& plan, const Fabric& cabling,
                     std::span<const Interface> interfaces,
                     std::span<const HostAddress> addresses) {
  std::map<Guid, AddressPlan::End> ends;
  for (const AddressPlan::Cable& cable : plan.cables) {
    for (const AddressPlan::End& end : cable.ends) ends[cabling[end.port].guid] = end;
  }
  HostSetup setup{plan.network, plan.host_network};
  for (const Interface& interface : interfaces) {
    if (!interface.parent.empty()) continue;
    if (const auto end = ends.find(interface.address.guid()); end != ends.end()) {
      setup.address = plan.hosts[end->second.host].address;
      setup.links.push_back({interface.name, end->second.address});
    } else {
      setup.others.push_back(interface.name);
    }
  }
  if (setup.links.empty()) {
    throw Error{{"no-ipoib", "this host", "has no IPoIB interface on a cable of this plan",
                 "Run `modprobe ib_ipoib` as root, on a host of the cluster."}};
  }
  for (const HostAddress& held : addresses) check_address(held, setup);
  return setup;
}

}  // namespace weft::ipoib
