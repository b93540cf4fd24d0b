#include "host/inventory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include <dirent.h>
#include <endian.h>
#include <infiniband/verbs.h>

#include "base/text.hpp"
#include "mad/adapter_files.hpp"

namespace weft::devices {
namespace {

std::string sysfs_line(const std::string& path) {
  return std::string{trimmed(mad::read_sysfs(path))};
}

std::string directory_of(const std::string& adapter) { return "/sys/class/infiniband/" + adapter; }

// ibsim's made-up /sys is seen through opendir(), but not through std::filesystem.
std::vector<std::string> entries_of(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = ::opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = ::readdir(directory)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  ::closedir(directory);
  std::ranges::sort(
      names, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return names;
}

// An iWARP GID starts with its interface's MAC address, and older kernels do not name the netdev.
std::string netdev_of_iwarp_gid(const Gid& gid) {
  for (const std::string& name : entries_of("/sys/class/net")) {
    std::string address = sysfs_line("/sys/class/net/" + name + "/address");
    std::erase(address, ':');
    if (parse_hex(address) == gid.prefix >> 16) return name;
  }
  return {};
}

bool is_roce_v2(const std::string& port_directory, const std::string& index) {
  return sysfs_line(port_directory + "/gid_attrs/types/" + index) == "RoCE v2";
}

std::vector<GidEntry> gid_table(const std::string& port_directory, const Device& device,
                                bool infiniband) {
  std::vector<GidEntry> table;
  for (const std::string& index : entries_of(port_directory + "/gids")) {
    const auto gid = parse_gid(sysfs_line(port_directory + "/gids/" + index));
    const bool iwarp = device.transport == "iWARP";
    if (!gid || (iwarp ? gid->prefix : gid->interface_id) == 0) continue;  // a free slot
    std::string type = is_roce_v2(port_directory, index) ? "RoCE v2" : "RoCE v1";
    if (infiniband) type = "IB";
    if (iwarp) type = device.transport;
    table.push_back({.index = static_cast<unsigned>(parse_number(index).value_or(0)),
                     .gid = *gid,
                     .type = type,
                     .netdev = sysfs_line(port_directory + "/gid_attrs/ndevs/" + index)});
    if (iwarp && table.back().netdev.empty()) table.back().netdev = netdev_of_iwarp_gid(*gid);
  }
  std::ranges::sort(table, {}, &GidEntry::index);
  return table;
}

// The GID table names an Ethernet port's netdevs. IPoIB interfaces are listed under the PCI device.
std::vector<std::string> netdevs_of(const DevicePortFacts& facts) {
  std::vector<std::string> names;
  for (const GidEntry& entry : facts.gids) {
    if (!entry.netdev.empty() && std::ranges::count(names, entry.netdev) == 0) {
      names.push_back(entry.netdev);
    }
  }
  if (!facts.port.infiniband) return names;
  const std::string directory = directory_of(facts.port.device.adapter) + "/device/net/";
  for (const std::string& name : entries_of(directory)) {
    const auto from_zero = parse_number(sysfs_line(directory + name + "/dev_port"));
    if (from_zero.value_or(0) + 1 == raw(facts.port.device.number)) names.push_back(name);
  }
  return names;
}

// The file is there only once someone has set a mode. Until then the kernel prefers v2.
std::string default_roce_mode(const DevicePortFacts& facts) {
  const std::string set =
      sysfs_line(fmt::format("/sys/kernel/config/rdma_cm/{}/ports/{}/default_roce_mode",
                             facts.port.device.adapter, facts.port.device.number));
  if (!set.empty()) return set == "RoCE v2" ? set : "RoCE v1";
  if (facts.gids.empty()) return {};
  return std::ranges::count(facts.gids, "RoCE v2", &GidEntry::type) > 0 ? "RoCE v2" : "RoCE v1";
}

void add_sysfs_facts(Device& device) {
  const std::string directory = directory_of(device.name);
  device.description = sysfs_line(directory + "/node_desc");
  device.board = sysfs_line(directory + "/board_id");
  for (DevicePortFacts& facts : device.ports) {
    const std::string of_port = fmt::format("{}/ports/{}", directory, facts.port.device.number);
    facts.mode = mode_in(read_rate(facts.port.device));
    facts.gids = gid_table(of_port, device, facts.port.infiniband);
    facts.netdevs = netdevs_of(facts);
    if (!facts.port.infiniband && device.transport != "iWARP") {
      facts.default_roce_mode = default_roce_mode(facts);
    }
  }
}

Device& device_named(std::vector<Device>& devices, const std::string& name) {
  const auto found = std::ranges::find(devices, name, &Device::name);
  return found != devices.end() ? *found : devices.emplace_back(Device{.name = name});
}

void add_verbs_port(Device& device, ibv_context* context, std::uint8_t number) {
  ibv_port_attr attributes{};
  if (ibv_query_port(context, number, &attributes) != 0) return;
  auto facts = std::ranges::find(device.ports, PortNumber{number},
                                 [](const auto& some) { return some.port.device.number; });
  if (facts == device.ports.end()) {  // libibumad does not list iWARP devices
    device.ports.push_back(
        {.port = {.device = {device.name, PortNumber{number}},
                  .infiniband = attributes.link_layer == IBV_LINK_LAYER_INFINIBAND,
                  .state = static_cast<PortState>(std::min<int>(attributes.state, IBV_PORT_ACTIVE)),
                  .physical_state = static_cast<PhysicalState>(attributes.phys_state & 7)}});
    facts = std::prev(device.ports.end());
  }
  facts->active_mtu = mtu_of_code(attributes.active_mtu);
  facts->max_mtu = mtu_of_code(attributes.max_mtu);
}

void add_verbs_facts(Device& device, ibv_device* handle) {
  if (handle->transport_type == IBV_TRANSPORT_IWARP) device.transport = "iWARP";
  device.node_guid = Guid{be64toh(ibv_get_device_guid(handle))};
  const std::unique_ptr<ibv_context, int (*)(ibv_context*)> context{ibv_open_device(handle),
                                                                    ibv_close_device};
  ibv_device_attr attributes{};
  if (!context || ibv_query_device(context.get(), &attributes) != 0) return;
  device.system_guid = Guid{be64toh(attributes.sys_image_guid)};
  device.firmware = attributes.fw_ver;
  device.limits = {.vendor_id = attributes.vendor_id,
                   .part_id = attributes.vendor_part_id,
                   .queue_pairs = static_cast<std::uint64_t>(attributes.max_qp),
                   .work_requests = static_cast<std::uint64_t>(attributes.max_qp_wr),
                   .completion_queues = static_cast<std::uint64_t>(attributes.max_cq),
                   .memory_regions = static_cast<std::uint64_t>(attributes.max_mr),
                   .largest_region = attributes.max_mr_size};
  for (unsigned number = 1; number <= attributes.phys_port_cnt; ++number) {
    add_verbs_port(device, context.get(), static_cast<std::uint8_t>(number));
  }
}

// The number in a file such as "4: ACTIVE"; 0 if there is none.
std::uint64_t leading_number(const std::string& path) {
  const std::string line = sysfs_line(path);
  return parse_number(line.substr(0, line.find(':'))).value_or(0);
}

mad::LocalPort port_from_sysfs(const mad::DevicePort& device) {
  const std::string adapter = directory_of(device.adapter);
  const std::string folder = fmt::format("{}/ports/{}/", adapter, device.number);
  std::string guid = sysfs_line(adapter + "/node_guid");
  std::erase(guid, ':');
  const std::uint64_t state = leading_number(folder + "state");
  const double gbps = std::strtod(read_rate(device).c_str(), nullptr);
  mad::LocalPort port{
      .device = device,
      .node_guid = Guid{parse_hex(guid).value_or(0)},
      .model = sysfs_line(adapter + "/hca_type"),
      .firmware = sysfs_line(adapter + "/fw_ver"),
      .infiniband = sysfs_line(folder + "link_layer") != "Ethernet",
      .state = static_cast<PortState>(
          std::clamp<std::uint64_t>(state, raw(PortState::down), raw(PortState::active))),
      .physical_state = static_cast<PhysicalState>(leading_number(folder + "phys_state") & 7),
      .rate = gbps > 0 && gbps < 1e6 ? static_cast<Rate>(gbps * 1000) : Rate{}};
  mad::identify_port(port);
  return port;
}

}  // namespace

std::vector<mad::LocalPort> unlisted_ports(const mad::LocalHost& host) {
  constexpr std::uint64_t last_infiniband_node_type = 3;  // iWARP and others follow
  std::vector<mad::LocalPort> ports;
  for (const std::string& adapter : entries_of("/sys/class/infiniband")) {
    const auto is_its = [&](const mad::LocalPort& port) { return port.device.adapter == adapter; };
    if (std::ranges::any_of(host.ports, is_its) ||
        leading_number(directory_of(adapter) + "/node_type") > last_infiniband_node_type) {
      continue;
    }
    for (const std::string& name : entries_of(directory_of(adapter) + "/ports")) {
      const auto number = parse_number(name);
      if (number) ports.push_back(port_from_sysfs({adapter, static_cast<PortNumber>(*number)}));
    }
  }
  return ports;
}

std::string read_rate(const mad::DevicePort& port) {
  return sysfs_line(fmt::format("{}/ports/{}/rate", directory_of(port.adapter), port.number));
}

std::uint8_t read_roce_version(const mad::DevicePort& port, unsigned gid_index) {
  const std::string directory = fmt::format("{}/ports/{}", directory_of(port.adapter), port.number);
  return is_roce_v2(directory, std::to_string(gid_index)) ? 2 : 1;
}

// Old kernels name no speed for SDR.
std::optional<LinkMode> mode_in(const std::string& rate) {
  const std::vector<std::string_view> words = split(rate, " ()");
  if (words.size() < 3) return std::nullopt;
  return parse_link_mode(lower_case(words[2]) + std::string{words.size() > 3 ? words[3] : "SDR"});
}

std::vector<Device> take_inventory(const mad::LocalHost& host) {
  std::vector<Device> devices;
  const auto add = [&](const mad::LocalPort& port, bool complete) {
    Device& device = device_named(devices, port.device.adapter);
    device.model = port.model;
    device.firmware = port.firmware;
    device.hardware = port.hardware;
    device.node_guid = port.node_guid;
    device.system_guid = port.system_guid;
    device.ports.push_back({.port = port, .complete = complete});
  };
  for (const mad::LocalPort& port : host.ports) add(port, true);
  // ibsim does not simulate verbs, so libibverbs would list the real host's devices.
  if (std::ranges::none_of(host.ports, &mad::LocalPort::is_simulated)) {
    for (const mad::LocalPort& port : unlisted_ports(host)) add(port, false);
    int count = 0;
    ibv_device** list = ibv_get_device_list(&count);
    for (int i = 0; list != nullptr && i < count; ++i) {
      add_verbs_facts(device_named(devices, ibv_get_device_name(list[i])), list[i]);
    }
    if (list != nullptr) ibv_free_device_list(list);
  }
  std::ranges::for_each(devices, add_sysfs_facts);
  return devices;
}

}  // namespace weft::devices
