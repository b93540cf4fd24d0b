// The strict simulator: devices, cables and the packets between them, in virtual time.
//
//   Network network{make_shape("fat2 4 2 4"), {.seed = 7, .vary = true}};
//   Process process{network, network.origin()};          // process.hpp: a Transport and Executor
//   ...
//   network.run_until([&] { return why_not_up(network, network.origin()).empty(); }, 10s);
//   EXPECT_EQ(network.journal.complaints(), "");
//
// checks.hpp judges the subnet, forwarding.hpp follows data packets, and host.hpp plays Linux.
#pragma once

#include <deque>
#include <functional>
#include <string_view>
#include <unordered_map>

#include "fabric/fabric.hpp"
#include "tests/sim/clock.hpp"
#include "tests/sim/datagram.hpp"
#include "tests/sim/device.hpp"
#include "tests/sim/journal.hpp"

namespace weft::sim {

struct Options {
  std::uint64_t seed = 1;
  bool vary{};                          // draw each device's traits from the seed
  bool invariants{};                    // look for loops after every write that could make one
  unsigned spare_ports{};               // added to every switch
  std::function<void(Device&)> adjust;  // sees each device before it first boots
};

// Probabilities, for each packet that crosses a cable. Requests on one path keep their order.
struct Faults {
  double loss{};
  double duplication{};
  double delay{};  // by up to longest_delay, which also reorders
  Duration longest_delay = 50ms;
  double busy{};  // that an agent answers "busy"
};

class Network {
 public:
  // Links start in Init and tables empty. LIDs, link modes and kinds of port 0 are the fabric's.
  explicit Network(const Fabric& fabric, Options options = {});
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  [[nodiscard]] Time now() const { return clock.now(); }
  void run_for(Duration span) { clock.run_to(now() + span); }
  // Asks `done` at most once a step, and only after something has happened. False at the limit.
  bool run_until(const std::function<bool()>& done, Duration limit, Duration step = 10ms);

  // By description, its first word, or GUID. These throw Error if there is no such thing.
  Device& device(std::string_view name);
  Port& port(std::string_view name) { return device(name).first_end_port(); }
  Port& port(std::string_view name, unsigned number);
  Port& port(PortKey key);
  Port& free_port(Device& device);

  // The fabric's origin, or else its first end port.
  Port& origin() { return *origin_; }
  // In the order of the fabric's node ids, and then as added.
  std::deque<Device>& devices() { return devices_; }
  [[nodiscard]] const std::deque<Device>& devices() const { return devices_; }
  std::vector<Port*> host_ports();  // that have a cable
  std::vector<Port*> cables();      // one end of each

  // With new GUIDs and no cable.
  Device& add(NodeKind kind, std::string description, unsigned port_count = 1);
  // Gives `copy` the node and port GUIDs of `original`.
  static void duplicate_guids(const Device& original, Device& copy);

  void pull(Port& either_end);
  void plug(Port& either_end);     // back where it was, if both ports are still free
  void connect(Port& a, Port& b);  // with a new cable
  // Moves one end of a cable, which keeps its serial number and its faults, to another port.
  void move_cable(Port& end, Port& to);
  // These kill the device's processes, and reset all that an SM has written.
  void power_off(Device& device);
  void power_on(Device& device);
  // For `silence` after the downtime, its links are up but its manner is silent.
  void reboot(Device& device, Duration downtime = 100ms, Duration silence = {});

  void rename(Device& device, std::string description);  // with trap 144
  // Traps about this port, each with a transaction id of its own.
  void trap_storm(Port& port, std::uint16_t number, unsigned count, Duration interval);

  Clock clock;
  Dice dice;
  Faults faults;
  Journal journal;
  bool invariants;
  // Linux lets an agent await 128 SMPs or 16 SA requests, and holds further ones back in order.
  bool kernel_cap = true;
  // For this long after a link goes down, an SM is not blamed for not knowing it.
  Duration time_to_notice = 5s;
  // Runs after each Set, outside any process: a test may kill one or pull a cable in it.
  std::function<void(const Write&)> on_write;
  // Sees each packet as it is sent, and may alter it. False loses it.
  std::function<bool(const Port& sender, Datagram&)> tap;

  // For the simulator's own parts.
  std::uint32_t next_id() { return ++last_id_; }
  std::unordered_map<std::uint64_t, Time> last_arrival;  // by path, while packets are delayed

 private:
  Device& create(const NodeInfo& info, std::string description);
  void copy_node(const Fabric& fabric, NodeId id);
  void first_boot(Device& device);

  Options options_;
  std::deque<Device> devices_;
  Port* origin_{};
  std::uint32_t last_id_{};
};

}  // namespace weft::sim
