#include "fabric/addresses.hpp"

#include <algorithm>

namespace weft {

Addresses Addresses::as_seen(const Fabric& fabric) {
  Addresses addresses{fabric};
  for (const PortId port : fabric.end_ports()) {
    addresses.assign(port, fabric[port].info.settings.lids);
  }
  return addresses;
}

Addresses Addresses::completed(const Fabric& fabric) {
  Addresses addresses = as_seen(fabric);
  Lid next{1};
  for (const PortId port : end_ports_by_switch(fabric)) {
    while (addresses[port].base == no_lid && is_unicast(next)) {
      addresses.assign(port, {.base = next});
      next = next + 1;
    }
  }
  return addresses;
}

bool Addresses::assign(PortId end_port, LidRange range) {
  if (!is_unicast(range.base) || range.lmc > 7 || raw(range.base) % range.size() != 0) return false;
  for (unsigned offset = 0; offset < range.size(); ++offset) {
    if (owner(range.base + offset) != no_port) return false;
  }
  owners_.resize(std::max<std::size_t>(owners_.size(), raw(range.last()) + 1), no_port);
  std::fill_n(owners_.begin() + raw(range.base), range.size(), end_port);
  ranges_[raw(end_port)] = range;
  return true;
}

std::vector<PortId> end_ports_by_switch(const Fabric& fabric) {
  std::vector<PortId> ports{fabric.end_ports().begin(), fabric.end_ports().end()};
  std::ranges::stable_sort(ports, {}, [&](PortId port) {
    return std::pair{fabric.node_of(port).is_switch(), fabric.attachment(port)};
  });
  return ports;
}

}  // namespace weft
