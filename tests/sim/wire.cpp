#include "tests/sim/wire.hpp"

#include <algorithm>

#include "tests/sim/agent.hpp"
#include "tests/sim/forwarding.hpp"
#include "tests/sim/kernel.hpp"
#include "tests/sim/links.hpp"
#include "tests/sim/redirection.hpp"
#include "tests/sim/services.hpp"

namespace weft::sim {
namespace {

constexpr Duration time_per_hop = 1us;
constexpr std::size_t hop_pointer_at = 6, hop_count_at = 7, path_at = 128, return_path_at = 192;

struct Way {
  Port* entry{};  // by which the packet enters the last device; null if it is lost
  unsigned hops{};
  std::uint64_t name{};                // the same for packets that take the same way
  std::vector<Device*> busy_switches;  // that pass it on, the last first
};

// One step of a directed route. Only a switch has a choice of exits, and only one passes a packet
// on.
Port* cross(Port& at, std::uint8_t exit, bool is_first) {
  Device& device = *at.device;
  if (!is_first && (!device.is_switch() || device.manner == Manner::silent)) return nullptr;
  if (exit >= device.ports.size() || (!device.is_switch() && exit != at.number)) return nullptr;
  const Port& out = device.ports[exit];
  return out.link_is_up() ? out.peer : nullptr;
}

Way follow_directed(Port& from, Message& message) {
  std::vector<std::uint8_t>& bytes = message.bytes;
  if (load(bytes, 32, 4) != 0xFFFF'FFFF) return {};
  const bool returning = (bytes[4] & 0x80) != 0;
  Way way{.entry = &from, .hops = bytes[hop_count_at]};
  for (unsigned hop = 1; hop <= way.hops; ++hop) {
    const std::uint8_t exit =
        bytes[returning ? return_path_at + way.hops + 1 - hop : path_at + hop];
    if (Device* device = way.entry->device; hop > 1 && device->transit_time > 0s) {
      way.busy_switches.insert(way.busy_switches.begin(), device);
    }
    way.entry = cross(*way.entry, exit, hop == 1);
    if (way.entry == nullptr) return {};
    if (!returning) bytes[return_path_at + hop] = way.entry->number;
    way.name = way.name * 257 + exit;
  }
  bytes[hop_pointer_at] = static_cast<std::uint8_t>(returning ? 0 : way.hops + 1);
  return way;
}

Way follow_tables(Network& network, Port& from, const Datagram& datagram) {
  const Flight flight{.destination = datagram.destination,
                      .pkey = datagram.pkey,
                      .sl = datagram.sl,
                      .management = datagram.message.is_smp()};
  Port* entry = &from;
  const Trace path = trace(from, flight, [&](Port& port) {
    if (port.number != 0) entry = &port;
    if (flight.management || port.state != PortState::armed) return;
    if (!port.device->traits.activates_on_traffic) return;
    port.activated_by_traffic = true;
    activate(network, port);
  });
  if (!path) return {};
  return {entry, path.hops, raw(datagram.destination) * 0x1'0001ULL};
}

bool has_gid(const Port& port, const Gid& gid) {
  const Guid guid{gid.interface_id};
  return (gid.prefix == port.settings.prefix || gid.prefix == default_subnet_prefix) &&
         (guid == port.guid || std::ranges::count(port.aliases, guid) != 0);
}

void arrive(Network& network, const Port& sender, Port& entry, Datagram& datagram) {
  if (!entry.device->powered) return;
  if (datagram.message.is_smp()) {
    receive_smp(network, sender, entry, datagram);
    return;
  }
  Port& port = end_port_of(entry);
  const Manner manner = port.device->manner;
  const bool answers = manner != Manner::mute && manner != Manner::silent;
  if (answers && serve_redirected(network, port, datagram)) return;
  const bool misaddressed = datagram.global && !has_gid(port, datagram.global->destination);
  if (misaddressed || datagram.destination_qp == 0 || datagram.qkey != gsi_qkey) {
    ++network.journal.counts.unroutable;
    return;
  }
  if (!answers || UmadFile::dispatch(port, datagram)) return;

  const std::uint8_t method = datagram.message.method();
  if (datagram.destination_qp != 1 || (method != methods::get && method != methods::set)) return;
  datagram.message.bytes.resize(mad_bytes);
  const auto status = serve(network, port, datagram.message);
  if (!status) return;
  datagram.turn_round(*status);
  if (const auto index = port.pkey_index(datagram.pkey)) datagram.pkey = port.pkeys[*index];
  transmit(network, port, std::move(datagram));
}

// The packet waits its turn at each busy switch that it has yet to pass, and then arrives.
void carry(Network& network, const Port& sender, Port& entry, Datagram datagram, Time due,
           std::vector<Device*> busy_switches) {
  network.clock.at(due, [&network, &sender, &entry, datagram = std::move(datagram),
                         ahead = std::move(busy_switches)]() mutable {
    if (ahead.empty()) {
      arrive(network, sender, entry, datagram);
      return;
    }
    Device& device = *ahead.back();
    ahead.pop_back();
    const Time passed = std::max(device.transit_busy_until, network.now()) + device.transit_time;
    if (device.transit_queue != 0 &&
        passed - network.now() > device.transit_time * device.transit_queue) {
      ++network.journal.counts.transit_losses;
      return;
    }
    device.transit_busy_until = passed;
    carry(network, sender, entry, std::move(datagram), passed, std::move(ahead));
  });
}

// A late packet holds back the requests behind it.
Time arrival_time(Network& network, const Port& from, const Way& way, bool is_request, Time due) {
  if (way.hops > 0 && network.dice.chance(network.faults.delay)) {
    due += network.dice.up_to(network.faults.longest_delay);
  }
  if (!is_request || (network.faults.delay == 0 && network.last_arrival.empty())) return due;
  Time& last =
      network.last_arrival[way.name * 0x9E37'79B9 + (from.device->index << 8) + from.number];
  return last = std::max(last, due);
}

void count_packet(Counts& counts, const Message& message) {
  ++counts.packets;
  if (message.is_smp()) {
    counts.smp_gets += message.method() == methods::get ? 1 : 0;
    counts.smp_sets += message.method() == methods::set ? 1 : 0;
    counts.represses += message.method() == methods::repress ? 1 : 0;
  } else if (message.management_class() == classes::administration && !message.is_response()) {
    ++counts.sa_requests;
  }
}

}  // namespace

void transmit(Network& network, Port& from, Datagram datagram, Duration wait) {
  Counts& counts = network.journal.counts;
  count_packet(counts, datagram.message);
  if (!from.device->powered || (network.tap && !network.tap(from, datagram))) return;

  Way way;
  if (!datagram.message.is_directed()) {
    way = follow_tables(network, from, datagram);
  } else if (datagram.destination == permissive_lid) {
    way = follow_directed(from, datagram.message);
  }
  if (way.entry == nullptr || (datagram.message.is_smp() && datagram.destination_qp != 0)) {
    ++counts.unroutable;
    return;
  }
  if (way.hops > 0 && network.dice.chance(network.faults.loss)) {
    ++counts.lost;
    return;
  }

  const Time due = arrival_time(network, from, way, !datagram.message.is_response(),
                                network.now() + wait + (way.hops + 1) * time_per_hop);
  const auto deliver = [&](Datagram copy) {
    carry(network, from, *way.entry, std::move(copy), due, way.busy_switches);
  };
  if (way.hops > 0 && network.dice.chance(network.faults.duplication)) deliver(datagram);
  deliver(std::move(datagram));
}

}  // namespace weft::sim
