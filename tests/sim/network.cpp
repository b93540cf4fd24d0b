#include "tests/sim/network.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "ib/problem.hpp"
#include "tests/sim/cables.hpp"
#include "tests/sim/kernel.hpp"
#include "tests/sim/links.hpp"

namespace weft::sim {
namespace {

[[noreturn]] void no_such(std::string_view place, std::string fault) {
  throw Error{{.code = Code::received("sim-unknown"),
               .place = std::string{place},
               .fault = std::move(fault),
               .cure = "Name a node by its description, its first word or its GUID."}};
}

void note_fall(Network& network, Port& port) {
  port.fell_at = network.now();
  if (port.peer != nullptr) port.peer->fell_at = network.now();
}

// A dump says what a link runs at, and only sometimes what its ends could do.
void copy_link_mode(const PortInfo& info, Port& port) {
  if (info.mode.lanes == 0 || info.mode.speed == Speed::unknown) return;
  const LinkMode best = info.supported.best();
  port.mode = info.mode;
  port.best_mode = {std::max(best.lanes, info.mode.lanes), std::max(best.speed, info.mode.speed)};
}

}  // namespace

Network::Network(const Fabric& fabric, Options options)
    : dice{options.seed}, invariants{options.invariants}, options_{std::move(options)} {
  for (const NodeId id : fabric.nodes()) copy_node(fabric, id);
  const auto twin = [&](PortId id) -> Port& {
    return devices_[raw(fabric[id].node)].ports[raw(fabric[id].number)];
  };
  for (const PortId id : fabric.ports()) {
    if (!fabric[id].is_cabled()) continue;
    Port& port = twin(id);
    port.peer = &twin(fabric[id].peer);
    port.state = PortState::init;
    port.device->port_state_changed = true;
  }
  for (const PortId id : fabric.end_ports()) {
    twin(id).settings.lids = fabric[id].info.settings.lids;
    twin(id).settings.sm_lid = fabric[id].info.settings.sm_lid;
    if (twin(id).is_base_port0()) twin(id).settings.lids.lmc = 0;
  }
  if (!fabric.end_ports().empty()) {
    origin_ = &twin(fabric.origin() != no_port ? fabric.origin() : fabric.end_ports().front());
  }
}

Device& Network::create(const NodeInfo& info, std::string description) {
  Device& device = devices_.emplace_back();
  device.index = devices_.size() - 1;
  device.info = info;
  device.description = std::move(description);
  if (device.is_switch()) {
    device.info.port_count =
        static_cast<std::uint8_t>(std::min(info.port_count + options_.spare_ports, 254U));
  }
  device.ports.resize(device.info.port_count + 1U);
  std::uint8_t number = 0;
  for (Port& port : device.ports) {
    port.device = &device;
    port.number = number++;
    if (port.is_end_port())
      port.guid = Guid{raw(info.node_guid) + (device.has_planes() ? 1 : port.number)};
  }
  return device;
}

void Network::copy_node(const Fabric& fabric, NodeId id) {
  const Node& node = fabric[id];
  Device& device = create(node.info, node.description);
  Traits& traits = device.traits;
  if (node.info.pkey_capacity != 0) traits.pkey_capacity = node.info.pkey_capacity;
  traits.enhanced_port0 = node.switch_info.enhanced_port0;
  device.manner = node.silent ? Manner::silent : Manner::sound;

  for (unsigned number = 0; number <= node.info.port_count; ++number) {
    const weft::Port& seen = fabric[fabric.port(id, static_cast<PortNumber>(number))];
    if (seen.is_end_port()) device.ports[number].guid = seen.guid;
    if (!seen.is_cabled()) continue;
    copy_link_mode(seen.info, device.ports[number]);
    if (seen.info.mtu_capacity != Mtu::unknown) traits.mtu_capacity = seen.info.mtu_capacity;
    if (seen.info.vl_capacity != 0) traits.vl_capacity = seen.info.vl_capacity;
  }
  if (device.is_switch()) {
    for (const Port& port : device.ports) {
      Port& own = device.ports[0];
      own.mode.speed = own.best_mode.speed = std::max(own.best_mode.speed, port.best_mode.speed);
    }
  }
  first_boot(device);
}

void Network::first_boot(Device& device) {
  device.booted = now() - 1h;
  if (options_.vary) device.traits = varied(device.traits, dice);
  if (options_.adjust) options_.adjust(device);
  device.reset();
}

Device& Network::add(NodeKind kind, std::string description, unsigned port_count) {
  const Guid guid{0x0002'C9AD'0000'0000 + 16 * devices_.size()};
  Device& device = create({.kind = kind,
                           .port_count = static_cast<std::uint8_t>(port_count),
                           .system_guid = guid,
                           .node_guid = guid,
                           .vendor_id = 0x2C9},
                          std::move(description));
  first_boot(device);
  return device;
}

void Network::duplicate_guids(const Device& original, Device& copy) {
  copy.info.node_guid = original.info.node_guid;
  for (std::size_t i = 0; i < std::min(original.ports.size(), copy.ports.size()); ++i) {
    copy.ports[i].guid = original.ports[i].guid;
  }
}

bool Network::run_until(const std::function<bool()>& done, Duration limit, Duration step) {
  const Time end = now() + limit;
  while (!done()) {
    const auto next = clock.next();
    if (!next || *next > end) {
      clock.run_to(end);
      return done();
    }
    clock.run_to(std::min(std::max(*next, now() + step), end));
  }
  return true;
}

Device& Network::device(std::string_view name) {
  const auto guid = name.starts_with("0x") ? parse_guid(name) : std::nullopt;
  Device* by_word = nullptr;
  for (Device& device : devices_) {
    const std::string_view description = device.description;
    if (description == name || device.info.node_guid == guid) return device;
    if (by_word == nullptr && description.substr(0, description.find(' ')) == name) {
      by_word = &device;
    }
  }
  if (by_word == nullptr) no_such(name, "is not in the simulated network");
  return *by_word;
}

Port& Network::port(std::string_view name, unsigned number) {
  Device& found = device(name);
  if (number >= found.ports.size() || (number == 0 && !found.is_switch())) {
    no_such(name, fmt::format("has no port {}", number));
  }
  return found.ports[number];
}

Port& Network::port(PortKey key) { return port(to_string(key.node), raw(key.number)); }

Port& Network::free_port(Device& device) {
  for (Port& port : device.ports) {
    if (port.number != 0 && port.peer == nullptr && port.last_peer == nullptr) return port;
  }
  no_such(device.description, "has no port that was never used");
}

std::vector<Port*> Network::host_ports() {
  std::vector<Port*> found;
  for (Device& device : devices_) {
    if (device.info.kind != NodeKind::host) continue;
    for (Port& port : device.ports) {
      if (port.peer != nullptr) found.push_back(&port);
    }
  }
  return found;
}

std::vector<Port*> Network::cables() {
  const auto rank = [](const Port& port) { return std::pair{port.device->index, port.number}; };
  std::vector<Port*> found;
  for (Device& device : devices_) {
    for (Port& port : device.ports) {
      if (port.peer != nullptr && rank(port) < rank(*port.peer)) found.push_back(&port);
    }
  }
  return found;
}

void Network::pull(Port& either_end) {
  Port* other = either_end.peer;
  if (other == nullptr) return;
  note_fall(*this, either_end);
  bounce_link(*this, either_end);
  either_end.unplugged = true;
  either_end.last_peer = std::exchange(either_end.peer, nullptr);
  other->last_peer = std::exchange(other->peer, nullptr);
}

void Network::plug(Port& either_end) {
  Port* other = either_end.last_peer;
  if (other == nullptr || either_end.peer != nullptr || other->peer != nullptr) return;
  either_end.peer = other;
  other->peer = &either_end;
  either_end.unplugged = other->unplugged = false;
  other->cable = either_end.cable;
  other->mode = either_end.mode;
  other->cable_mode = either_end.cable_mode;
  train_link(*this, either_end);
}

void Network::connect(Port& a, Port& b) {
  if (a.number == 0 || b.number == 0 || &a == &b) no_such(a.name(), "cannot take that cable");
  for (Port* end : {&a, &b}) {
    pull(*end);
    if (end->last_peer != nullptr) cable_at(*end);  // which stays with its far end
    end->cable.reset();
    end->plug = {};
    ++end->cables_replaced;
  }
  a.mode = {std::min(a.best_mode.lanes, b.best_mode.lanes),
            std::min(a.best_mode.speed, b.best_mode.speed)};
  a.cable_mode.reset();
  a.last_peer = &b;
  plug(a);
}

void Network::move_cable(Port& end, Port& to) {
  if (end.peer == nullptr || end.peer == &to || &end == &to)
    no_such(end.name(), "has no cable to move there");
  Port& far = *end.peer;
  cable_at(end);
  const std::shared_ptr<Cable> cable = end.cable;
  const Plug moved = end.plug, staying = far.plug;
  pull(end);
  connect(far, to);
  far.cable = to.cable = cable;
  far.plug = staying;
  to.plug = moved;
  end.plug = {};
}

void Network::power_off(Device& device) {
  if (!std::exchange(device.powered, false)) return;
  for (Port& port : device.ports) {
    note_fall(*this, port);
    bounce_link(*this, port);
    UmadFile::announce(*this, port, PortEvent::power_off);
  }
  device.reset();
}

void Network::power_on(Device& device) {
  if (std::exchange(device.powered, true)) return;
  device.booted = now();
  for (Port& port : device.ports) {
    note_fall(*this, port);
    train_link(*this, port);
  }
}

void Network::reboot(Device& device, Duration downtime, Duration silence) {
  power_off(device);
  clock.after(downtime, [this, &device] { power_on(device); });
  if (!device.booting_until && (silence == 0s || device.manner != Manner::sound)) return;
  device.manner = Manner::silent;
  device.booting_until = now() + downtime + silence;
  clock.at(*device.booting_until, [this, &device] {
    if (device.booting_until != now()) return;
    device.booting_until.reset();
    if (device.manner == Manner::silent) device.manner = Manner::sound;
  });
}

void Network::rename(Device& device, std::string description) {
  constexpr std::uint16_t description_changed = 1;
  device.description = std::move(description);
  for (Port& port : device.ports) {
    if (port.is_end_port()) raise_local_change(*this, port, description_changed);
  }
}

void Network::trap_storm(Port& port, std::uint16_t number, unsigned count, Duration interval) {
  if (count == 0) return;
  raise_trap(*this, end_port_of(port), make_notice(port, number));
  clock.after(interval, [=, this, &port] { trap_storm(port, number, count - 1, interval); });
}

}  // namespace weft::sim
