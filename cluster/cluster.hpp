// A switchless cluster as a whole, put together from its hosts' records. Hosts whose daemons reach
// each other get the same one.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/records.hpp"

namespace weft::cluster {

enum class HostState {
  up,        // its weftd reports
  no_weftd,  // it has a link, but runs another SM or none
  stopped,   // it has a link, but its weftd no longer answers
  lost,      // it had several cables, and each is seen to have no link
  unseen     // no host that reports has a link to it, so it may be off or only cut off
};

enum class CableState {
  up,     // it has a link, which may not be Active yet
  lost,   // it had one
  unseen  // neither of its hosts reports on it
};

// Ids are those of Cluster::cabling.
struct Member {
  std::string name;
  std::vector<NodeId> adapters;
  HostState state{};
  bool is_local{};
  bool runs_sm{};               // an SM answers on one of its ports
  Contact contact{};            // why its neighbours get no record from it
  std::optional<Duration> age;  // of its last record
};

struct Cable {
  std::array<PortId, 2> ends{};  // in the order of their hosts
  CableState state{};
  PortId master = no_port;
  PortId standby = no_port;
  std::string health;  // of its subnet, as `weft status` words it; empty if it has no link
  std::optional<WallTime> lost;
};

struct Cluster {
  Fabric fabric;                          // what has a link now
  Fabric cabling;                         // also the hosts and cables that are lost or unseen
  std::vector<Member> hosts;              // in natural order of their names
  std::vector<Cable> cables;              // in the order of their ends
  std::vector<PortId> reporting;          // the ports that a current record tells of
  std::vector<PortId> switched;           // but not these, which lead to a switch
  std::vector<Problem> problems;          // what the daemons report of their own subnets
  std::map<NodeId, std::string> devices;  // the kernel's names of the adapters
  std::map<Guid, std::vector<std::uint32_t>> addresses;  // IPv4, by port

  // Null if the port has no cable.
  [[nodiscard]] const Cable* cable_at(PortId port) const;
  // Null for a router.
  [[nodiscard]] const Member* host_of(PortId port) const;
  // "mlx5_0". Empty on a host that has sent no record.
  [[nodiscard]] std::string device_of(PortId port) const;
};

Cluster assemble(std::span<const AgedRecord> records);

std::string to_string(HostState state);
std::string to_string(CableState state);

}  // namespace weft::cluster
