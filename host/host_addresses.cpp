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

}  // namespace weft::ipoib
