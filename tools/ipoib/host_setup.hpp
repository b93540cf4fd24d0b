// One host's part of an address plan, in terms of its own interfaces.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/host_addresses.hpp"
#include "tools/ipoib/address_plan.hpp"

namespace weft::ipoib {

struct HostSetup {
  struct Link {
    std::string interface;
    std::uint32_t address{};
  };

  Ipv4Network network;
  Ipv4Network host_network;
  std::uint32_t address{};
  std::vector<Link> links;
  std::vector<std::string> others;  // the IPoIB interfaces that are on no cable of the plan
  std::vector<std::string> former;  // those of them that still have the address of such a cable
};

// `addresses` are those of all the host's interfaces. Throws Error if the host is not in the plan,
// or uses a part of its network for something else.
HostSetup host_setup(const AddressPlan& plan, const Fabric& cabling,
                     std::span<const Interface> interfaces, std::span<const HostAddress> addresses);

}  // namespace weft::ipoib
