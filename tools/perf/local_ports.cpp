#include "tools/perf/local_ports.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <unistd.h>

#include "host/inventory.hpp"
#include "mad/field.hpp"
#include "tools/perf/rails.hpp"
#include "tools/perf/verbs.hpp"

namespace weft::perf {
namespace {

// The file holds "56 Gb/sec (4X FDR)". Only InfiniBand's rates count the line coding in.
Rate read_data_rate(const RdmaPort& port) {
  const std::string text = devices::read_rate({port.adapter, port.number});
  const auto mode = devices::mode_in(text);
  if (mode && port.transport == Transport::infiniband) return data_rate(*mode);
  return static_cast<Rate>(std::strtod(text.c_str(), nullptr) * 1000);
}

std::vector<GidEntry> read_roce_gids(ibv_context* context, std::uint8_t port, int count) {
  std::vector<GidEntry> gids;
  for (int index = 0; index < std::min(count, 256); ++index) {
    ibv_gid entry{};
    if (ibv_query_gid(context, port, index, &entry) != 0) continue;
    const Gid gid = mad::get_gid(entry.raw, 0);
    if (gid == Gid{}) continue;  // a free slot
    const mad::DevicePort place{ibv_get_device_name(context->device), PortNumber{port}};
    gids.push_back({static_cast<std::uint8_t>(index), gid,
                    devices::read_roce_version(place, static_cast<unsigned>(index))});
  }
  return gids;
}

GidEntry read_first_gid(ibv_context* context, std::uint8_t port) {
  ibv_gid entry{};
  ibv_query_gid(context, port, 0, &entry);
  return {0, mad::get_gid(entry.raw, 0)};
}

std::vector<PKey> read_pkeys(ibv_context* context, std::uint8_t port, int count) {
  std::vector<PKey> keys;
  for (int index = 0; index < count; ++index) {
    __be16 key{};
    ibv_query_pkey(context, port, index, &key);
    keys.push_back(PKey{be16toh(key)});
  }
  while (!keys.empty() && !is_valid(keys.back())) keys.pop_back();
  return keys;
}

RdmaPort read_port(ibv_context* context, const ibv_device_attr& device, std::uint8_t number) {
  const std::string adapter = ibv_get_device_name(context->device);
  ibv_port_attr attributes{};
  require(ibv_query_port(context, number, &attributes), adapter, "be queried");
  RdmaPort port{.adapter = adapter,
                .number = PortNumber{number},
                .active = attributes.state == IBV_PORT_ACTIVE,
                .needs_global_route = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0,
                .atomics = device.atomic_cap != IBV_ATOMIC_NONE,
                .reads = static_cast<std::uint8_t>(std::clamp(
                    std::min(device.max_qp_rd_atom, device.max_qp_init_rd_atom), 1, 128)),
                .lid = Lid{attributes.lid},
                .sm_lid = Lid{attributes.sm_lid},
                .mtu = mtu_of_code(attributes.active_mtu),
                .slot = read_pcie_slot(adapter),
                .pkeys = read_pkeys(context, number, attributes.pkey_tbl_len),
                .node = Guid{be64toh(device.node_guid)}};
  if (context->device->transport_type == IBV_TRANSPORT_IWARP) {
    port.transport = Transport::iwarp;
  } else if (attributes.link_layer == IBV_LINK_LAYER_ETHERNET) {
    port.transport = Transport::roce;
  }
  port.gids = port.transport == Transport::roce
                  ? read_roce_gids(context, number, attributes.gid_tbl_len)
                  : std::vector{read_first_gid(context, number)};
  port.rate = read_data_rate(port);
  return port;
}

std::optional<mad::DevicePort> cm_port_with(IpAddress address) {
  if (address.is_loopback()) return std::nullopt;
  const Owned<rdma_event_channel> events{rdma_create_event_channel()};
  const Owned<rdma_cm_id> id = make_cm_id(events.get());
  if (!id || rdma_bind_addr(id.get(), address.get()) != 0 || id->verbs == nullptr) {
    return std::nullopt;
  }
  return mad::DevicePort{ibv_get_device_name(id->verbs->device), PortNumber{id->port_num}};
}

// Such a port is Active, but reaches nothing outside its own server.
bool leads_to_nvswitch(const std::string& adapter) {
  static const std::vector<mad::LocalPort> ports = mad::list_local_ports().ports;
  return std::ranges::any_of(ports, [&](const mad::LocalPort& port) {
    return port.nvswitch && port.device.adapter == adapter;
  });
}

}  // namespace

std::vector<RdmaPort> query_ports(const mad::PortChoice& choice) {
  std::vector<RdmaPort> ports;
  const Owned<ibv_device*> list{ibv_get_device_list(nullptr)};
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
    const std::string adapter = ibv_get_device_name(*device);
    if (choice.adapter ? *choice.adapter != adapter : leads_to_nvswitch(adapter)) continue;
    // A container lists the adapters that it was not given too.
    const Owned<ibv_context> context{ibv_open_device(*device)};
    if (!context && !choice.adapter) continue;
    if (!context) fail_verb(adapter, "be opened", errno);
    ibv_device_attr attributes{};
    require(ibv_query_device(context.get(), &attributes), adapter, "be queried");
    for (unsigned number = 1; number <= attributes.phys_port_cnt; ++number) {
      if (choice.number && raw(*choice.number) != number) continue;
      ports.push_back(read_port(context.get(), attributes, static_cast<std::uint8_t>(number)));
    }
  }
  if (!ports.empty()) return ports;
  if (!choice.is_any()) {
    throw Error{{"no-such-port", "--ca and --port", "match no port that libibverbs can use",
                 "`weft devices` lists this host's ports."}};
  }
  throw Error{{"no-device", "this host", "has no RDMA device that libibverbs can use",
               "If `weft devices` shows one, load ib_uverbs and install ibverbs-providers. A "
               "simulated subnet moves no data."}};
}

HostPorts query_host(const LocalSettings& local, IpAddress address) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  HostPorts host{name.data(), address.as_gid(), query_ports(local.ports)};
  keep_rails(host, local.rails);
  const std::optional<mad::DevicePort> holder = cm_port_with(address.with_port(0));
  for (RdmaPort& port : host.ports) {
    port.holds_address = holder == mad::DevicePort{port.adapter, port.number};
  }
  return host;
}

}  // namespace weft::perf
