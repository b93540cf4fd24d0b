#include "tools/ipoib/interfaces.hpp"

#include <algorithm>
#include <memory>
#include <thread>

#include <fmt/format.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/neighbour.h>

#include "ib/descriptor.hpp"
#include "ib/text.hpp"
#include "mad/sa_records.hpp"
#include "tools/sa_client.hpp"

namespace weft::ipoib {
namespace {

// One of the kernel's tables, as it is now. Visits each entry as an Object.
template <typename Object, typename Load, typename Visit>
void for_each_in_kernel(Load load, Visit visit) {
  const std::unique_ptr<nl_sock, decltype(&nl_socket_free)> socket{nl_socket_alloc(),
                                                                   nl_socket_free};
  nl_cache* loaded = nullptr;
  int error = socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM;
  if (error == 0) error = load(socket.get(), &loaded);
  if (error != 0) {
    throw Error{{"netlink", "this host",
                 fmt::format("does not list its network interfaces ({})", nl_geterror(error))}};
  }
  const std::unique_ptr<nl_cache, decltype(&nl_cache_free)> cache{loaded, nl_cache_free};
  for (nl_object* at = nl_cache_get_first(loaded); at != nullptr; at = nl_cache_get_next(at)) {
    visit(reinterpret_cast<Object*>(at));
  }
}

std::optional<LinkAddress> link_address_of(nl_addr* address) {
  if (address == nullptr) return std::nullopt;
  return LinkAddress::of({static_cast<const std::uint8_t*>(nl_addr_get_binary_addr(address)),
                          nl_addr_get_len(address)});
}

std::optional<IpAddress> ip_address_of(nl_addr* address) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto& any = reinterpret_cast<sockaddr&>(storage);
  if (address == nullptr || nl_addr_fill_sockaddr(address, &any, &size) != 0) return std::nullopt;
  if (any.sa_family != AF_INET && any.sa_family != AF_INET6) return std::nullopt;
  return IpAddress{any};
}

unsigned read_arp_ignore(const std::string& name) {
  const std::string path = fmt::format("/proc/sys/net/ipv4/conf/{}/arp_ignore", name);
  return static_cast<unsigned>(parse_number(trimmed(mad::read_sysfs(path))).value_or(0));
}

std::optional<Interface> read_interface(rtnl_link* link) {
  const auto address = link_address_of(rtnl_link_get_addr(link));
  const auto broadcast = link_address_of(rtnl_link_get_broadcast(link));
  if (rtnl_link_get_arptype(link) != ARPHRD_INFINIBAND || !address || !broadcast)
    return std::nullopt;
  const std::string name = rtnl_link_get_name(link);
  const auto attribute = [&](std::string_view file) {
    return std::string{trimmed(mad::read_sysfs(fmt::format("/sys/class/net/{}/{}", name, file)))};
  };
  const std::string mode = attribute("mode");
  if (mode.empty()) return std::nullopt;  // a bond of IPoIB interfaces
  const unsigned flags = rtnl_link_get_flags(link);
  return Interface{.name = name,
                   .index = rtnl_link_get_ifindex(link),
                   .parent = attribute("parent"),
                   .up = (flags & IFF_UP) != 0,
                   .joined = (flags & IFF_LOWER_UP) != 0,
                   .connected_mode = mode == "connected",
                   .mtu = rtnl_link_get_mtu(link),
                   .pkey = static_cast<PKey>(parse_number(attribute("pkey")).value_or(0)),
                   .address = *address,
                   .broadcast = broadcast->gid,
                   .arp_ignore = std::max(read_arp_ignore("all"), read_arp_ignore(name))};
}

Group ask_for_group(SaClient& sa, const Gid& mgid) {
  namespace member = mad::member_record;
  const auto records =
      sa.ask(mad::Method::get_table, mad::Record{member::layout}.set(member::mgid, mgid));
  if (records.empty()) return {Group::Known::missing};
  return {Group::Known::found, mtu_of_code(records.front().get(member::mtu)),
          rate_of_code(records.front().get(member::rate)).value_or(Rate{})};
}

std::optional<Guid> known_neighbour(const IpAddress& address) {
  std::optional<Guid> found;
  for_each_in_kernel<rtnl_neigh>(rtnl_neigh_alloc_cache, [&](rtnl_neigh* neighbour) {
    const auto ip = ip_address_of(rtnl_neigh_get_dst(neighbour));
    const auto link = link_address_of(rtnl_neigh_get_lladdr(neighbour));
    if (ip && link && ip->as_gid() == address.as_gid()) found = link->guid();
  });
  return found;
}

// An empty datagram to the discard port makes the kernel look for the neighbour.
Guid find_neighbour(const IpAddress& address, const Interface& by) {
  if (const std::optional<Guid> guid = known_neighbour(address)) return *guid;
  const IpAddress discard = address.with_port(9);
  const Descriptor socket{::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  ::sendto(socket.get(), "", 0, MSG_DONTWAIT, discard.get(), discard.size());
  for (const Time deadline = Time::clock::now() + 3s; Time::clock::now() < deadline;) {
    std::this_thread::sleep_for(20ms);
    if (const std::optional<Guid> guid = known_neighbour(address)) return *guid;
  }
  throw Error{{"no-neighbour", address.text(), fmt::format("does not answer on {}", by.name),
               "See `weft ipoib` on both hosts, or name the node by host name, LID or GUID."}};
}

}  // namespace

std::optional<LinkAddress> LinkAddress::of(std::span<const std::uint8_t> bytes) {
  if (bytes.size() != 20) return std::nullopt;
  return LinkAddress{bytes[0], mad::get<std::uint32_t>(bytes, mad::at_byte(1, 24)),
                     mad::get_gid(bytes, 4)};
}

std::string to_string(const LinkAddress& address) {
  std::array<std::uint8_t, 20> bytes{address.flags};
  mad::set(bytes, mad::at_byte(1, 24), address.queue_pair);
  mad::set_gid(bytes, 4, address.gid);
  return fmt::format("{:02x}", fmt::join(bytes, ":"));
}

std::string to_string(const Prefix& prefix) {
  return fmt::format("{}/{}", prefix.address.text(), prefix.length);
}

std::vector<Interface> list_interfaces() {
  std::vector<Interface> interfaces;
  const auto load_links = [](nl_sock* socket, nl_cache** cache) {
    return rtnl_link_alloc_cache(socket, AF_UNSPEC, cache);
  };
  for_each_in_kernel<rtnl_link>(load_links, [&](rtnl_link* link) {
    if (auto interface = read_interface(link)) interfaces.push_back(std::move(*interface));
  });
  if (interfaces.empty()) return interfaces;
  std::ranges::sort(interfaces, {}, &Interface::name);

  for_each_in_kernel<rtnl_addr>(rtnl_addr_alloc_cache, [&](rtnl_addr* entry) {
    const auto owner =
        std::ranges::find(interfaces, rtnl_addr_get_ifindex(entry), &Interface::index);
    const auto address = ip_address_of(rtnl_addr_get_local(entry));
    if (owner == interfaces.end() || !address) return;
    owner->prefixes.push_back({*address, static_cast<unsigned>(rtnl_addr_get_prefixlen(entry))});
  });
  const std::vector<mad::LocalPort> ports = mad::list_local_ports().ports;
  for (Interface& interface : interfaces) {
    const auto port = std::ranges::find(ports, interface.address.guid(), &mad::LocalPort::guid);
    if (port != ports.end()) interface.port = *port;
  }
  return interfaces;
}

std::vector<Problem> ask_for_groups(std::vector<Interface>& interfaces) {
  std::vector<Problem> problems;
  std::vector<Guid> given_up;
  for (Interface& interface : interfaces) {
    if (!interface.port || interface.port->state != PortState::active) continue;
    if (std::ranges::find(given_up, interface.port->guid) != given_up.end()) continue;
    try {
      SaClient sa{*interface.port};
      interface.group = ask_for_group(sa, interface.broadcast);
    } catch (const Error& error) {
      problems.push_back(error.problem());
      given_up.push_back(interface.port->guid);
    }
  }
  return problems;
}

std::vector<Problem> check_this_host() {
  std::vector<Interface> interfaces = list_interfaces();
  ask_for_groups(interfaces);
  return check(interfaces);
}

std::optional<Guid> guid_behind(const std::string& words) {
  const std::optional<IpAddress> address = IpAddress::parse(words);
  if (!address) return std::nullopt;
  const std::vector<Interface> interfaces = list_interfaces();
  const Interface* on_link = nullptr;
  for (const Interface& interface : interfaces) {
    for (const Prefix& prefix : interface.prefixes) {
      if (prefix.address.as_gid() == address->as_gid()) return interface.address.guid();
      if (prefix.contains(*address) && !prefix.is_link_local()) on_link = &interface;
    }
  }
  if (on_link == nullptr) return std::nullopt;
  return find_neighbour(*address, *on_link);
}

}  // namespace weft::ipoib
