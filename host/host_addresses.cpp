#include "host/host_addresses.hpp"

#include <bit>

#include <ifaddrs.h>

namespace weft::ipoib {

std::vector<HostAddress> list_ipv4_addresses() {
  std::vector<HostAddress> found;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return found;
  for (const ifaddrs* at = list; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr == nullptr || at->ifa_addr->sa_family != AF_INET) continue;
    const auto mask = IpAddress{*at->ifa_netmask}.ipv4();
    found.push_back(
        {at->ifa_name, {IpAddress{*at->ifa_addr}, static_cast<unsigned>(std::popcount(mask))}});
  }
  freeifaddrs(list);
  return found;
}

std::map<Guid, std::vector<std::uint32_t>> addresses_by_port() {
  std::map<Guid, std::vector<std::uint32_t>> found;
  const std::vector<HostAddress> addresses = list_ipv4_addresses();
  for (const Interface& interface : list_interfaces()) {
    if (!interface.parent.empty()) continue;
    for (const std::string_view name : {own_interface, std::string_view{interface.name}}) {
      for (const auto& [owner, prefix] : addresses) {
        if (owner == name) found[interface.address.guid()].push_back(prefix.address.ipv4());
      }
    }
  }
  return found;
}

}  // namespace weft::ipoib
