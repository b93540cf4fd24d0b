#include "tests/sim/links.hpp"

#include <algorithm>

#include "tests/sim/cables.hpp"
#include "tests/sim/checks.hpp"
#include "tests/sim/kernel.hpp"
#include "tests/sim/wire.hpp"

namespace weft::sim {
namespace {

constexpr Duration training_time = 1ms;
constexpr Duration trap_interval = 1s;

void note_link_change(Network& network, Port& port) {
  Device& device = *port.device;
  if (!device.is_switch() || !device.powered) return;
  device.port_state_changed = true;
  raise_trap(network, device.ports[0], make_notice(port, 128));
}

bool can_train(const Port& port) {
  return port.device->powered && !port.disabled && port.state == PortState::down;
}

void send_trap(Network& network, Port& port, std::uint64_t transaction) {
  const auto trap = std::ranges::find(port.traps, transaction, &PendingTrap::transaction);
  if (trap == port.traps.end()) return;
  network.clock.after(trap_interval,
                      [&network, &port, transaction] { send_trap(network, port, transaction); });
  if (port.device->manner == Manner::mute || port.device->manner == Manner::silent) return;

  Message message = Message::request(classes::lid_routed, methods::trap, attributes::notice);
  message.set_transaction(transaction);
  std::ranges::copy(trap->notice, message.payload().begin());
  const Lid sm = port.settings.sm_lid;
  ++network.journal.counts.traps;
  transmit(network, port,
           {.source = port.settings.lids.contains(sm) ? no_lid : port.lid(),
            .destination = sm,
            .sl = port.settings.sm_sl,
            .message = std::move(message)});
}

}  // namespace

void bounce_link(Network& network, Port& port) {
  for (Port* end : {&port, port.peer}) {
    if (end == nullptr) continue;
    ++end->trainings;
    accrue_counters(network, *end);
    if (std::exchange(end->state, PortState::down) == PortState::down) continue;
    end->activated_by_traffic = false;
    ++end->counters["LinkDownedCounter"];
    note_link_change(network, *end);
    UmadFile::announce(network, *end, PortEvent::down);
  }
  train_link(network, port);
}

void train_link(Network& network, Port& port) {
  network.clock.after(training_time, [&network, &port, training = port.trainings] {
    if (training != port.trainings || port.peer == nullptr) return;
    if (!can_train(port) || !can_train(*port.peer)) return;
    const LinkMode most = port.cable_mode.value_or(port.mode);
    const auto mode = trained_mode(port);
    if (!mode) return;
    for (Port* end : {&port, port.peer}) {
      accrue_counters(network, *end);
      end->mode = *mode;
      end->cable_mode = *mode == most ? std::nullopt : std::optional{most};
      end->state = PortState::init;
      end->until_training.reset();
      note_link_change(network, *end);
    }
  });
}

void activate(Network& network, Port& port) {
  port.state = PortState::active;
  UmadFile::announce(network, port, PortEvent::active);
  if (port.peer != nullptr) check_new_link(network, port);
}

Block make_notice(const Port& about, std::uint16_t number) {
  const Device& device = *about.device;
  const Lid lid = (device.is_switch() ? device.ports[0] : about).lid();
  const std::uint8_t type = number >= 256 ? 2 : number >= 144 ? 4 : 1;
  Block notice{static_cast<std::uint8_t>(0x80 | type)};
  store(notice, 1, 3, device.info.kind);
  store(notice, 4, 2, number);
  store(notice, 6, 2, lid);
  store(notice, number == 128 ? 10 : 12, 2, lid);
  if (number >= 129 && number <= 131) notice[14] = about.number;
  if (number == 144) store(notice, 16, 4, about.capabilities().bits);
  return notice;
}

void raise_trap(Network& network, Port& end_port, const Block& notice) {
  if (end_port.lid() == no_lid || end_port.settings.sm_lid == no_lid) return;
  const std::uint16_t number = load16(notice, 4);
  std::erase_if(end_port.traps, [&](const PendingTrap& trap) { return trap.number == number; });
  // The top half is not zero, so that a TrapRepress which echoes only the low half does not match.
  const std::uint64_t transaction = 0x7A90'0000ULL << 32 | network.next_id();
  end_port.traps.push_back({number, transaction, notice});
  network.clock.after(0s, [&, transaction] { send_trap(network, end_port, transaction); });
}

void raise_local_change(Network& network, Port& end_port, std::uint16_t flags) {
  if (!end_port.device->traits.capability_notice) return;
  Block notice = make_notice(end_port, 144);
  notice[15] = flags != 0 ? 1 : 0;
  store(notice, 20, 2, flags);
  raise_trap(network, end_port, notice);
}

}  // namespace weft::sim
