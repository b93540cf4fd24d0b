// The IPv4 addresses of all of this host's interfaces.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/ipoib.hpp"

namespace weft::ipoib {

// The dummy interface on which `weft ipoib plan` puts a host's own address.
inline constexpr std::string_view own_interface = "weft0";

struct HostAddress {
  std::string interface;
  Prefix prefix;
};

// Empty if the kernel does not say.
std::vector<HostAddress> list_ipv4_addresses();

// The addresses of each port's IPoIB interface, and before them the host's own. It may block.
std::map<Guid, std::vector<std::uint32_t>> addresses_by_port();

}  // namespace weft::ipoib
