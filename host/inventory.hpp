// Lists this host's RDMA devices (InfiniBand, RoCE and iWARP) and their ports, from libibumad,
// libibverbs and sysfs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mad/local_ports.hpp"

namespace weft::devices {

struct GidEntry {
  unsigned index{};
  Gid gid;
  std::string type;    // "IB", "RoCE v1", "RoCE v2" or "iWARP"
  std::string netdev;  // on Ethernet
};

struct DevicePortFacts {
  mad::LocalPort port;
  std::optional<LinkMode> mode;
  Mtu active_mtu{}, max_mtu{};  // unknown without verbs
  std::vector<GidEntry> gids;
  std::vector<std::string> netdevs;
  bool complete = true;           // or else only its link is known, and no address
  std::string default_roce_mode;  // what rdma_cm uses; empty unless this is a RoCE port
};

// From ibv_query_device(), if the device can be opened.
struct VerbsLimits {
  std::uint32_t vendor_id{}, part_id{};
  std::uint64_t queue_pairs{}, work_requests{}, completion_queues{}, memory_regions{};
  std::uint64_t largest_region{};
};

struct Device {
  std::string name;
  std::string transport = "InfiniBand";  // which RoCE uses too; or "iWARP"
  std::string description;               // its node description
  std::string model, board, firmware, hardware;
  Guid node_guid{}, system_guid{};
  std::optional<VerbsLimits> limits;
  std::vector<DevicePortFacts> ports;
};

std::vector<Device> take_inventory(const mad::LocalHost& host);

// libibumad leaves out a whole adapter if one of its files cannot be read, as when its firmware
// hangs. These are the ports of such adapters, with what sysfs does tell of their links.
std::vector<mad::LocalPort> unlisted_ports(const mad::LocalHost& host);

// A port's `rate` file: "100 Gb/sec (4X EDR)".
std::string read_rate(const mad::DevicePort& port);
std::optional<LinkMode> mode_in(const std::string& rate);
// From sysfs, because verbs tells it only since rdma-core 32.
std::uint8_t read_roce_version(const mad::DevicePort& port, unsigned gid_index);

}  // namespace weft::devices
