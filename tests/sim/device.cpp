#include "tests/sim/device.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::sim {

Traits varied(Traits traits, Dice& dice) {
  traits.mtu_capacity = dice.one_of({Mtu::b2048, Mtu::b4096});
  traits.vl_capacity = dice.one_of<std::uint8_t>({1, 2, 4, 8, 15});
  traits.arbitration_capacity = dice.one_of<std::uint8_t>({8, 16, 64});
  traits.guid_capacity = dice.one_of<std::uint8_t>({1, 8, 32, 128});
  traits.pkey_capacity = dice.one_of<std::uint16_t>({8, 32, 64, 128});
  traits.enforcement_capacity = dice.one_of<std::uint16_t>({0, 8, 32, 64});
  traits.linear_capacity = dice.one_of<std::uint16_t>({0x7800, 0xC000});
  traits.multicast_capacity = dice.one_of<std::uint16_t>({64, 1024, 4096});
  for (bool* flag :
       {&traits.enhanced_port0, &traits.multicast_top, &traits.optimized_sl_to_vl,
        &traits.wide_counters, &traits.wide_error_counters, &traits.all_port_select,
        &traits.applies_part_of_refused_set, &traits.echoes_client_reregister,
        &traits.hides_extended_speeds, &traits.boots_with_junk, &traits.activates_on_traffic}) {
    *flag = dice.chance(0.5);
  }
  traits.queue_depth = dice.one_of({4U, 8U, 16U});
  traits.service_time = dice.one_of<Duration>({5us, 20us, 200us});
  return traits;
}

bool Port::is_end_port() const { return device->is_switch() == (number == 0); }

bool Port::is_base_port0() const { return number == 0 && !device->traits.enhanced_port0; }

std::optional<std::uint16_t> Port::pkey_index(PKey key) const {
  auto found = std::ranges::find(pkeys, as_full_member(key));
  if (found == pkeys.end()) found = std::ranges::find(pkeys, partition_of(key));
  if (found == pkeys.end() || !is_valid(key)) return std::nullopt;
  return static_cast<std::uint16_t>(found - pkeys.begin());
}

std::uint64_t Port::sl_to_vl_from(std::uint8_t input) const {
  if (const auto found = sl_to_vl.find(input); found != sl_to_vl.end()) return found->second;
  std::uint64_t table = 0;
  for (unsigned sl = 0; sl < 16; ++sl) table = table << 4 | sl % device->traits.vl_capacity;
  return table;
}

Capabilities Port::capabilities() const {
  const Traits& traits = device->traits;
  Speed fastest{};
  bool two_lanes = false;
  for (const Port& port : device->ports) {
    fastest = std::max(fastest, port.best_mode.speed);
    two_lanes = two_lanes || port.best_mode.lanes == 2;
  }
  const bool is_switch = device->is_switch();
  // The bits are spelled out, so that a wrong one in ib/ shows.
  const std::initializer_list<std::pair<std::uint64_t, bool>> bits{
      {0x2, (is_switch ? device->ports[0] : *this).is_sm},
      {0x848, true},  // traps, SL mapping, system image GUID
      {0x4000, fastest >= Speed::fdr},
      {0x8000, fastest >= Speed::hdr || two_lanes},
      {0x8'0000, !device->srp_targets.empty()},
      {0x40'0000, traits.capability_notice},
      {0x200'0000, traits.client_reregister && !is_switch},
      {0x4000'0000, traits.multicast_top && is_switch},
      {0x2ULL << 32, fastest >= Speed::hdr},  // PortInfoExtended
      {0x10ULL << 32, fastest >= Speed::hdr || two_lanes},
      {0x20ULL << 32, fastest >= Speed::hdr},
      {0x400ULL << 32, fastest >= Speed::ndr},
      {0x1800ULL << 32, fastest >= Speed::xdr}};
  Capabilities all;
  for (const auto& [bit, present] : bits) all.bits |= present ? bit : 0;
  return all;
}

std::string Port::name() const {
  return fmt::format("{} port {}", printable(device->description), number);
}

std::uint8_t Device::linear_entry(Lid lid) const {
  if (raw(lid) < linear.size()) return linear[raw(lid)];
  return traits.boots_with_junk ? 0 : raw(no_route);
}

std::uint8_t Device::exit_for(Lid lid) const {
  const bool forwarded = lid <= settings.linear_top && is_unicast(settings.linear_top);
  return forwarded ? linear_entry(lid) : raw(no_route);
}

void Device::set_linear_entry(Lid lid, std::uint8_t exit) {
  if (raw(lid) >= linear.size()) linear.resize((raw(lid) | 63U) + 1, linear_entry(lid));
  linear[raw(lid)] = exit;
}

std::uint16_t Device::multicast_mask(Lid mlid, unsigned position) const {
  const std::size_t at = (raw(mlid) - 0xC000U) * multicast_positions() + position;
  return at < multicast.size() ? multicast[at] : 0;
}

std::vector<std::uint8_t> Device::exits_for(Lid mlid) const {
  std::vector<std::uint8_t> exits;
  if (settings.multicast_top != no_lid && mlid > settings.multicast_top) return exits;
  for (unsigned position = 0; position < multicast_positions(); ++position) {
    unsigned port = position * 16;
    for (unsigned mask = multicast_mask(mlid, position); mask != 0; mask >>= 1, ++port) {
      if ((mask & 1) != 0) exits.push_back(static_cast<std::uint8_t>(port));
    }
  }
  return exits;
}

void Device::set_multicast_mask(Lid mlid, unsigned position, std::uint16_t mask) {
  if (mask == multicast_mask(mlid, position)) return;
  const std::size_t row = (raw(mlid) - 0xC000U) * std::size_t{multicast_positions()};
  if (row >= multicast.size()) multicast.resize(row + multicast_positions());
  multicast[row + position] = mask;
}

void Device::reset() {
  settings = {.linear_top = traits.boots_with_junk ? permissive_lid : no_lid};
  port_state_changed = false;
  routes_adaptively = false;
  linear.clear();
  multicast.clear();
  agent_queue.clear();
  unserved = 0;
  ++boots;
  for (Port& port : ports) {
    const LinkSize boots_with{traits.boots_with_junk ? Mtu::b256 : traits.mtu_capacity,
                              traits.vl_capacity};
    const LinkSize had{port.settings.mtu, port.settings.vls};
    if (had != boots_with) port.before_reboot = had;
    static_cast<PortRegisters&>(port) = {};
    port.settings = {.prefix = port.is_end_port() ? default_subnet_prefix : 0,
                     .mtu = boots_with.mtu,
                     .vls = boots_with.vls};
    port.pkeys.resize(port.is_end_port() ? traits.pkey_capacity : traits.enforcement_capacity);
    if (!port.pkeys.empty()) port.pkeys[0] = PKey{0xFFFF};
  }
  if (is_switch()) ports[0].state = traits.enhanced_port0 ? PortState::init : PortState::active;
}

}  // namespace weft::sim
