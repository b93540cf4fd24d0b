#include "tests/sim/agent.hpp"

#include <algorithm>
#include <utility>

#include "tests/sim/checks.hpp"
#include "tests/sim/kernel.hpp"
#include "tests/sim/links.hpp"
#include "tests/sim/wire.hpp"

namespace weft::sim {
namespace {

void get_node_info(Access& access) {
  const Device& device = access.device;
  const Span data = access.data;
  const bool has_guids = device.manner != Manner::zero_guid;
  std::ranges::fill(data, 0);
  data[0] = data[1] = 1;
  data[2] = raw(device.info.kind);
  data[3] = device.info.port_count;
  store(data, 4, 8, device.info.system_guid);
  store(data, 12, 8, has_guids ? device.info.node_guid : Guid{});
  store(data, 20, 8, has_guids ? end_port_of(access.entry).guid : Guid{});
  store(data, 28, 2, end_port_of(access.entry).pkeys.size());
  store(data, 30, 2, device.info.device_id);
  store(data, 32, 4, device.info.revision);
  store(data, 36, 1,
        device.manner == Manner::bad_local_port ? device.info.port_count + 1 : access.entry.number);
  store(data, 37, 3, device.info.vendor_id);
}

void get_description(Access& access) {
  const std::string& text = access.device.description;
  std::ranges::fill(access.data, 0);
  std::copy_n(text.begin(), std::min(text.size(), access.data.size()), access.data.begin());
}

// Links at HDR and above run Reed-Solomon FEC, and those at FDR and EDR Fire code.
void get_port_info_extended(Access& access) {
  access.require((access.entry.capabilities().bits & 0x2ULL << 32) != 0,
                 "the port does not claim to have PortInfoExtended");
  const Port* port = access.select_port(access.modifier);
  if (port == nullptr) return;
  std::ranges::fill(access.data, 0);
  access.data[3] = 1;
  access.data[5] = port->mode.speed >= Speed::hdr ? 2 : port->mode.speed >= Speed::fdr ? 1 : 0;
}

using Accessor = void (*)(Access&);

Accessor accessor_for(const Access& access) {
  constexpr std::uint32_t mellanox = 0x2C9;
  const bool is_switch = access.device.is_switch();
  switch (access.record.attribute) {
    case attributes::description: return access.is_set ? nullptr : get_description;
    case attributes::node_info: return access.is_set ? nullptr : get_node_info;
    case attributes::switch_info: return is_switch ? access_switch_info : nullptr;
    case attributes::linear: return is_switch ? access_linear_table : nullptr;
    case attributes::multicast: return is_switch ? access_multicast_table : nullptr;
    case attributes::guid_info: return access_guids;
    case attributes::port_info: return access_port_info;
    case attributes::pkeys: return access_pkeys;
    case attributes::sl_to_vl: return access_sl_to_vl;
    case attributes::arbitration: return access_arbitration;
    case attributes::mellanox_port_info:
      return access.device.info.vendor_id == mellanox ? access_mellanox_port_info : nullptr;
    case attributes::mellanox_general_info:
      return access.device.info.vendor_id == mellanox && !access.is_set ? get_mellanox_general_info
                                                                        : nullptr;
    case attributes::port_info_extended: return access.is_set ? nullptr : get_port_info_extended;
    case attributes::mellanox_config_space: return access_mellanox_config_space;
    case attributes::mellanox_register: return access.is_set ? access_mellanox_register : nullptr;
    case attributes::ar_info: return access.is_set ? nullptr : get_ar_info;
    default: return nullptr;
  }
}

bool knows_m_key(Network& network, Port& port, const Message& message) {
  if (port.lease_end && *port.lease_end <= network.now()) {
    port.lease_end.reset();
    port.settings.m_key_protection = 0;
  }
  if (port.settings.m_key != 0 && port.settings.m_key != load(message.bytes, 24, 8)) return false;
  port.lease_end.reset();
  return true;
}

void note_wrong_key(Network& network, Port& port, const Datagram& datagram) {
  ++network.journal.counts.wrong_keys;
  if (port.m_key_violations < 0xFFFF) ++port.m_key_violations;
  if (!port.lease_end && port.settings.m_key_lease != 0) {
    port.lease_end = network.now() + std::chrono::seconds{port.settings.m_key_lease};
  }
  // A TrapRepress with the wrong M_Key would otherwise raise a new trap at once, without end.
  if (std::ranges::count(port.traps, 256, &PendingTrap::number) != 0) return;
  Block notice = make_notice(port, 256);
  store(notice, 12, 2, datagram.source);
  notice[16] = datagram.message.method();
  store(notice, 18, 2, datagram.message.attribute());
  store(notice, 20, 4, datagram.message.modifier());
  raise_trap(network, port, notice);
}

void keep_record(Access& access) {
  Network& network = access.network;
  const Write& record = access.record;
  if (record.verdict == Verdict::refused) network.journal.refusals.push_back(record);
  if (!access.is_set) return;
  network.journal.writes.push_back(record);
  if (record.changed) check_write(network, record);
}

void execute(Access& access, const Message& message) {
  if (message.bytes[0] != 1 || message.version() != 1) {
    access.refuse("the version is not 1");
    access.status = statuses::bad_version;
  } else if (const Accessor accessor = accessor_for(access)) {
    accessor(access);
  } else {
    // An SM may Get an attribute to learn whether a device has it, but may not Set it to find out.
    if (access.is_set && message.attribute() != attributes::sm_info) {
      access.refuse("the attribute cannot be set here");
    }
    access.status = statuses::unsupported;
  }
}

// A Set that a quirk stops is carried out as a Get, so that the reply shows what the device holds.
void execute_with_quirks(Access& access, const Message& message) {
  const Verdict verdict = apply_quirks(access);
  if (verdict == Verdict::accepted) {
    execute(access, message);
    return;
  }
  const bool was_set = std::exchange(access.is_set, false);
  execute(access, message);
  access.is_set = was_set;
  if (access.status != 0 && verdict != Verdict::quirk_dropped) return;
  access.refuse("the device has a quirk", verdict);
  if (verdict == Verdict::quirk_ignored) access.status = 0;
}

// How long the reply takes; nothing if the agent's queue is full.
std::optional<Duration> join_queue(Network& network, Device& device, Duration service_time) {
  std::vector<Time>& queue = device.agent_queue;
  queue.erase(queue.begin(), std::ranges::upper_bound(queue, network.now()));
  if (queue.size() >= device.traits.queue_depth) {
    ++network.journal.counts.overflows;
    return std::nullopt;
  }
  device.worked += service_time;
  queue.push_back((queue.empty() ? network.now() : queue.back()) + service_time);
  return queue.back() - network.now();
}

void spoil_reply(Network& network, Manner manner, Message& reply) {
  if (manner == Manner::wrong_attribute) store(reply.bytes, 16, 2, reply.attribute() ^ 1);
  if (manner != Manner::garbage) return;
  for (std::size_t at = 0; at < 64; at += 8) store(reply.payload(), at, 8, network.dice.roll());
}

// Whether the request is for a program on the port, and not for the device.
bool is_for_program(const Message& message) {
  return message.attribute() == attributes::sm_info ||
         (message.method() != methods::get && message.method() != methods::set);
}

Access access_for(Network& network, const Port& sender, Port& entry, Message& message) {
  return {.network = network,
          .device = *entry.device,
          .entry = entry,
          .modifier = message.modifier(),
          .is_set = message.method() == methods::set,
          .data = message.payload(),
          .record = {network.now(), &sender, entry.device, &end_port_of(entry), message.attribute(),
                     message.modifier()}};
}

void serve_smp(Access& access, Datagram& datagram, Duration wait) {
  Network& network = access.network;
  Message& message = datagram.message;
  const bool is_busy = network.dice.chance(network.faults.busy);
  const bool is_device_write = access.is_set && !is_busy && !is_for_program(message);
  if (!is_busy) execute_with_quirks(access, message);
  if (is_device_write || !access.is_set) keep_record(access);
  if (access.record.verdict != Verdict::quirk_dropped) {
    datagram.turn_round(is_busy ? statuses::busy : access.status);
    spoil_reply(network, access.device.manner, message);
    transmit(network, end_port_of(access.entry), std::move(datagram), wait);
  }
  if (is_device_write && network.on_write) network.on_write(access.record);
}

}  // namespace

void Access::refuse(std::string reason, Verdict verdict) {
  status = statuses::bad_field;
  if (record.verdict == Verdict::refused) return;
  record.verdict = verdict;
  record.reason = std::move(reason);
}

bool Access::require(bool condition, const char* otherwise) {
  if (!condition) refuse(otherwise);
  return condition;
}

Port* Access::select_port(std::uint32_t number) {
  if (!device.is_switch()) return &entry;
  if (!require(number < device.ports.size(), "the switch has no such port")) return nullptr;
  record.port = &device.ports[number];
  return &device.ports[number];
}

void receive_smp(Network& network, const Port& sender, Port& entry, Datagram& datagram) {
  Device& device = *entry.device;
  Port& port = end_port_of(entry);
  Message& message = datagram.message;
  const std::uint8_t method = message.method();
  if (device.manner == Manner::mute || device.manner == Manner::silent) return;

  Access access = access_for(network, sender, entry, message);
  const bool is_get_or_set = method == methods::get || method == methods::set;
  const auto trap = std::ranges::find(port.traps, message.transaction(), &PendingTrap::transaction);
  const bool represses_own_trap = method == methods::repress && trap != port.traps.end();
  if (is_get_or_set || represses_own_trap) {
    access.has_key = knows_m_key(network, port, message);
    if (!access.has_key && (method != methods::get || port.settings.m_key_protection >= 2)) {
      note_wrong_key(network, port, datagram);
      access.refuse("the M_Key is wrong", Verdict::wrong_key);
      keep_record(access);
      return;
    }
  }
  if (represses_own_trap) {
    port.traps.erase(trap);
    return;
  }
  if (is_for_program(message) && (UmadFile::dispatch(port, datagram) || !is_get_or_set)) return;

  const Duration service_time = service_time_of(access);
  const auto wait = join_queue(network, device, service_time);
  if (!wait) return;
  // A quick agent acts at once and only its reply waits, which saves an event for each SMP.
  if (service_time < 1ms && device.unserved == 0) {
    serve_smp(access, datagram, *wait);
    return;
  }
  ++device.unserved;
  network.clock.after(*wait, [&network, &sender, &entry, datagram, boots = device.boots,
                              has_key = access.has_key]() mutable {
    if (entry.device->boots != boots) return;
    --entry.device->unserved;
    Access late = access_for(network, sender, entry, datagram.message);
    late.has_key = has_key;
    serve_smp(late, datagram, {});
  });
}

}  // namespace weft::sim
