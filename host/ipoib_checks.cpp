// Finds the faults of IPoIB interfaces from what has been gathered. It does no I/O.
#include <algorithm>

#include "host/ipoib.hpp"

namespace weft::ipoib {
namespace {

constexpr unsigned largest_connected_mtu = 65520;

Problem why_not_joined(const Interface& interface) {
  const auto because = [&](Code code, const std::string& reason, std::string cure) {
    return Problem{code, interface.name, "has not joined its broadcast group" + reason,
                   std::move(cure)};
  };
  const std::optional<mad::LocalPort>& port = interface.port;
  if (port && port->state != PortState::active) {
    return because("ipoib-port-not-active", fmt::format(": {} is {}", name_of(*port), port->state),
                   port->state == PortState::down ? "Check the cable."
                                                  : "If `weft sms` lists no master, start weftd.");
  }
  const auto is_ours = [&](PKey key) { return partition_of(key) == partition_of(interface.pkey); };
  if (port && std::ranges::none_of(port->pkeys, is_ours)) {
    return because("ipoib-not-member",
                   fmt::format(": {} is not in partition {}", name_of(*port), interface.pkey),
                   fmt::format("Make {} a member in the subnet manager's config.", port->guid));
  }
  if (interface.group.known == Group::Known::missing) {
    return because("ipoib-no-group", fmt::format(": the SA has no group {}", interface.broadcast),
                   fmt::format("Turn on ipoib for partition {} in the subnet manager's config.",
                               interface.pkey));
  }
  if (port && interface.group.rate > port->rate) {
    return because(
        "ipoib-group-too-fast",
        fmt::format(": the group needs {}, and the port runs at {}", interface.group.rate,
                    port->rate),
        "Repair the link, or lower the partition's rate in the subnet manager's config.");
  }
  const std::string mtu =
      interface.group.known == Group::Known::found
          ? fmt::format(" The port must support the group's MTU of {}.", interface.group.mtu)
          : "";
  return because("ipoib-not-joined", "",
                 "The subnet manager's log, or `weft events`, says why it refused." + mtu);
}

std::optional<Problem> check_alone(const Interface& interface) {
  if (!interface.up) {
    if (interface.prefixes.empty()) return std::nullopt;
    return Problem{"ipoib-down", interface.name, "has an address, but is down",
                   fmt::format("Run `ip link set {} up`.", interface.name)};
  }
  // NetworkManager leaves the interface of a spare port up.
  const bool is_spare =
      interface.prefixes.empty() && interface.port && interface.port->state == PortState::down;
  if (is_spare) return std::nullopt;
  if (!interface.joined) return why_not_joined(interface);
  const std::optional<unsigned> largest = interface.largest_mtu();
  if (!largest || interface.mtu <= *largest) return std::nullopt;
  return Problem{
      "ipoib-mtu", interface.name,
      fmt::format("has an MTU of {}, but its mode and group allow {}", interface.mtu, *largest),
      fmt::format("Run `ip link set {} mtu {}`.", interface.name, *largest)};
}

// Linux answers ARP for any of its addresses on any interface, so peers learn the wrong port.
std::optional<Problem> check_together(const Interface& first, const Interface& second) {
  if (!first.up || !second.up || (first.arp_ignore > 0 && second.arp_ignore > 0)) return {};
  for (const Prefix& one : first.prefixes) {
    for (const Prefix& other : second.prefixes) {
      if (one.address.family() != AF_INET || other.address.family() != AF_INET) continue;
      if (!one.contains(other.address) && !other.contains(one.address)) continue;
      const unsigned length = std::min(one.length, other.length);
      return Problem{
          "ipoib-shared-subnet", fmt::format("{} and {}", first.name, second.name),
          fmt::format("share the IP subnet {} with default ARP settings, so either may answer for "
                      "the other, and ping and rdma_cm may fail for one address",
                      to_string(Prefix{one.address.network(length), length})),
          fmt::format("Put them in separate IP subnets. Or set net.ipv4.conf.all.arp_ignore=1 and "
                      "arp_announce=2, and route by source: `ip rule add from {0} table 101; ip "
                      "route add {1} dev {2} table 101`, and likewise for {3}.",
                      other.address.text(),
                      to_string(Prefix{other.address.network(other.length), other.length}),
                      second.name, first.name)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<unsigned> Interface::largest_mtu() const {
  if (connected_mode) return largest_connected_mtu;
  if (group.mtu == Mtu::unknown) return std::nullopt;
  return bytes_of(group.mtu) - ipoib_header_bytes;
}

std::vector<Problem> check(std::span<const Interface> interfaces) {
  std::vector<Problem> problems;
  for (std::size_t i = 0; i < interfaces.size(); ++i) {
    if (auto problem = check_alone(interfaces[i])) problems.push_back(std::move(*problem));
    for (const Interface& later : interfaces.subspan(i + 1)) {
      if (auto problem = check_together(interfaces[i], later)) problems.push_back(*problem);
    }
  }
  return problems;
}

}  // namespace weft::ipoib
