#include "tests/sim/registers.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "tests/sim/cables.hpp"

namespace weft::sim {
namespace {

// The values are the statuses of an operation TLV.
enum class RegisterResult {
  read = 0,
  busy = 1,
  lacking = 4,
  bad_method = 6,
  bad_parameter = 7,
  ignored
};

using RegisterBytes = std::array<std::uint8_t, 256>;

void store_text(Span bytes, std::size_t at, std::size_t size, std::string text, char padding = 0) {
  text.resize(size, padding);
  std::ranges::copy(text, &bytes[at]);
}

void violate(Network& network, const Device& device, std::string_view what) {
  network.journal.violations.push_back(fmt::format("{}: {}", printable(device.description), what));
}

// A switch's chip numbers its ports otherwise than InfiniBand does: here, backwards.
Port* port_of_register(Device& device, View reg) {
  const unsigned count = device.info.port_count;
  const bool is_infiniband_number = reg[2] >> 6 == 1;
  if (reg[1] == 0 || reg[1] > count) return nullptr;
  return &device.ports[device.is_switch() && !is_infiniband_number ? count + 1 - reg[1] : reg[1]];
}

unsigned length_code(const Cable& cable) {
  if (!cable.is_osfp) return static_cast<unsigned>(cable.metres);
  unsigned power = 0;
  auto tenths = static_cast<unsigned>(std::lround(cable.metres * 10));
  for (; tenths > 63; tenths /= 10) ++power;
  return power << 6 | tenths;
}

void describe_module(Port& port, bool in_microwatts, Span page) {
  if (!holds_cable(port)) return store(page, 4, 1, 0x40);
  const Cable& cable = cable_at(port);
  store(page, 4, 4, raw(cable.type) << 28 | length_code(cable) << 16 | (cable.is_osfp ? 0x800 : 0));
  store_text(page, 20, 16, cable.vendor, ' ');
  store_text(page, 36, 16, cable.part, ' ');
  store_text(page, 52, 4, std::string(4 - cable.revision.size(), '\0') + cable.revision);
  store_text(page, 60, 16, cable.serial, ' ');
  if (cable.type == Cable::Type::copper) return;
  const auto store_power = [&](std::size_t at, unsigned microwatts) {
    const long dbm = microwatts == 0 ? -40 : std::lround(10 * std::log10(microwatts / 1000.0));
    store(page, at, 2, in_microwatts ? long{microwatts} : dbm);
  };
  store(page, 76, 2, std::lround(port.plug.celsius * 256));
  store(page, 78, 2, 33'000);
  for (std::size_t lane = 0; lane < 4; ++lane) {
    store_power(80 + 2 * lane, port.plug.receive_microwatts.at(lane));
    store_power(96 + 2 * lane, port.plug.transmit_microwatts.at(lane));
  }
  for (const std::size_t alarm_levels : {136, 140}) {
    store_power(alarm_levels, 3500);
    store_power(alarm_levels + 2, 50);
  }
}

std::pair<unsigned, std::string> diagnose_link(const Port& port) {
  if (port.link_is_up()) return {0, "No issue was observed."};
  if (!holds_cable(port)) return {1024, "Cable is unplugged."};
  if (!port.plug.down_reason.empty()) return {port.plug.down_code, port.plug.down_reason};
  if (port.disabled) return {1, "The port is closed by command."};
  return {2, "No partner was detected."};
}

RegisterResult read_pddr(Port& port, View asked, Span page) {
  if (asked[7] == 3) {
    describe_module(port, (asked[4] >> 5 & 3) == 1 && port.device->traits.gives_microwatts, page);
  } else if (asked[7] == 1) {
    const auto [code, message] = diagnose_link(port);
    store(page, 4, 4, code);
    store_text(page, 12, 235, message);
  } else {
    return RegisterResult::bad_parameter;
  }
  return RegisterResult::read;
}

RegisterResult read_ppcnt(Network& network, const Port& port, View asked, Span group) {
  if ((asked[4] & 0x80) != 0) violate(network, *port.device, "PPCNT was read with its clear bit");
  if ((asked[3] & 0x3F) != 0x16) return RegisterResult::bad_parameter;
  store(group, 0, 8, (network.now() - port.device->booted) / 1ms);
  store(group, 96, 4, port.plug.raw.magnitude << 8 | port.plug.raw.coefficient);
  store(group, 100, 4, port.plug.effective.magnitude << 8 | port.plug.effective.coefficient);
  store(group, 104, 4, 0xFF0F);
  return RegisterResult::read;
}

RegisterResult read_fan_register(const Box& box, unsigned id, View asked, Span reg) {
  const auto mask_of = [&](auto is_wanted) {
    unsigned mask = 0;
    for (std::size_t i = 0; i < box.fans.size(); ++i) mask |= is_wanted(box.fans[i]) ? 2U << i : 0;
    return mask;
  };
  if (id == 0x9001) {
    store(reg, 4, 2, mask_of([](unsigned) { return true; }));
  } else if (id == 0x9007) {
    store(reg, 0, 2, mask_of([](unsigned rpm) { return rpm < 2000; }));
    store(reg, 4, 2, mask_of([](unsigned rpm) { return rpm > 25'000; }));
  } else {
    if (asked[0] == 0 || asked[0] > box.fans.size()) return RegisterResult::bad_parameter;
    reg[0] = asked[0];
    store(reg, 4, 4, box.fans[asked[0] - 1]);
  }
  return RegisterResult::read;
}

RegisterResult read_box_register(Network& network, const Device& device, unsigned id, View asked,
                                 Span reg) {
  const Box& box = device.box;
  const auto or_else = [](const std::string& set, const std::string& usual) {
    return set.empty() ? usual : set;
  };
  if (id == 0x9020) {
    describe_hardware(network, device, reg);
    describe_firmware(device, reg.subspan(32));
  } else if (id == 0x900A) {
    if ((asked[8] & 0x40) != 0) violate(network, device, "MTMP was read with its reset bit");
    if (load(asked, 2, 2) != 0) return RegisterResult::bad_parameter;
    store(reg, 6, 2, std::lround(box.celsius * 8));
    store(reg, 10, 2, std::lround(box.celsius * 8) + 40);
    store(reg, 14, 2, 105 * 8);
    store(reg, 18, 2, 95 * 8);
  } else if (id == 0x9021) {
    store_text(reg, 0, 24, or_else(box.serial, fmt::format("SW{:08}", device.index)));
    store_text(reg, 32, 20, or_else(box.part, "SIM-SWITCH-1"));
    store_text(reg, 56, 4, "A2");
    store_text(reg, 64, 64, or_else(box.product, "Simulated unmanaged switch"));
  } else if ((id == 0x9001 || id == 0x9003 || id == 0x9007) && device.is_switch()) {
    return read_fan_register(box, id, asked, reg);
  } else {
    return RegisterResult::lacking;
  }
  return RegisterResult::read;
}

// `carried` holds the start of the request's register, and gets the reply's from byte `from` on.
RegisterResult read_register(Network& network, Device& device, unsigned id, Span carried,
                             std::size_t from = 0) {
  for (const unsigned key : {id, 0U}) {
    const auto fault = device.register_faults.find(key);
    if (fault == device.register_faults.end()) continue;
    using enum RegisterResult;
    return std::array{lacking, bad_parameter, ignored, busy}.at(raw(fault->second));
  }
  RegisterBytes asked{}, reg{};
  std::ranges::copy(carried, asked.begin());
  RegisterResult result = RegisterResult::bad_parameter;
  if (id != 0x5031 && id != 0x5008) {
    result = read_box_register(network, device, id, asked, reg);
  } else if (Port* port = port_of_register(device, asked)) {
    std::copy_n(asked.begin(), 8, reg.begin());
    const Span page = Span{reg}.subspan(8);
    result = id == 0x5031 ? read_pddr(*port, asked, page) : read_ppcnt(network, *port, asked, page);
  }
  if (result != RegisterResult::read) return result;
  std::ranges::fill(carried, 0);
  if (from < reg.size()) {
    std::copy_n(&reg.at(from), std::min(carried.size(), reg.size() - from), carried.begin());
  }
  return result;
}

bool is_model_with_registers(const NodeInfo& info) {
  const unsigned id = info.device_id;
  const bool is_before_switchx = (id >= 0x5000 && id < 0xA000) || (id >= 0xA87C && id < 0xC738);
  return (info.vendor_id == 0x2C9 || info.vendor_id == 0x119F) && !is_before_switchx;
}

bool has_carrier(Network& network, const Device& device, RegisterAccess carrier) {
  if (!is_model_with_registers(device.info)) {
    violate(network, device, "a model without registers was asked for one");
  }
  return register_access(device) >= carrier;
}

std::optional<std::uint16_t> serve_register_get(Network& network, Device& device,
                                                Message& message) {
  if (!has_carrier(network, device, RegisterAccess::vendor_get)) return statuses::unsupported;
  if (message.method() != methods::get) {
    violate(network, device, "a register was written");
    return statuses::unsupported;
  }
  const Span block = Span{message.bytes}.subspan(36);
  switch (read_register(network, device, message.modifier(), block,
                        load16(message.bytes, 32) * block.size())) {
    case RegisterResult::read: return 0;
    case RegisterResult::busy: return statuses::busy;
    case RegisterResult::lacking: return 20;
    case RegisterResult::ignored: return std::nullopt;
    default: return statuses::bad_field;
  }
}

}  // namespace

RegisterAccess register_access(const Device& device) {
  return is_model_with_registers(device.info) ? device.traits.registers : RegisterAccess::none;
}

void describe_hardware(const Network& network, const Device& device, Span data) {
  store(data, 0, 2, 0xA0);
  store(data, 2, 2, device.info.device_id);
  store(data, 28, 4, (network.now() - device.booted) / 1s);
}

// The node's revision is the minor version.
void describe_firmware(const Device& device, Span data) {
  store_text(data, 16, 16, device.is_switch() ? "SIM_SWITCH" : "SIM_HOST");
  store(data, 36, 4, 20);
  store(data, 40, 4, device.info.revision);
  store(data, 44, 4, 1000);
}

std::optional<std::uint16_t> serve_register_tlvs(Network& network, Device& device, Span tlvs) {
  const bool is_smp = tlvs.size() == 64;
  if (!has_carrier(network, device, is_smp ? RegisterAccess::smp : RegisterAccess::vendor_tlv)) {
    return statuses::unsupported;
  }
  const std::size_t words = load16(tlvs, 16) & 0x7FF;
  if (load16(tlvs, 0) != 0x0804 || tlvs[7] != (is_smp ? 0x01 : 0x0A) || tlvs[16] >> 3 != 3 ||
      words < 2) {
    violate(network, device, "the TLVs of a register access are malformed");
    return statuses::bad_field;
  }
  RegisterResult result = RegisterResult::bad_method;
  if (tlvs[6] == 1) {
    const Span carried = tlvs.subspan(20, std::min(4 * (words - 1), tlvs.size() - 20));
    result = read_register(network, device, load16(tlvs, 4), carried);
  } else {
    violate(network, device, "a register was written");
  }
  if (result == RegisterResult::ignored) return std::nullopt;
  store(tlvs, 2, 1, result);
  tlvs[6] |= 0x80;
  return 0;
}

std::uint16_t access_config_space(const Device& device, std::uint32_t modifier, bool is_set,
                                  Span data) {
  constexpr unsigned quantum = 0xD2F0;
  constexpr std::uint32_t chip_id = 0xF'0014, command_interface = 0x10'0000, mailbox = 0x20'0000,
                          semaphore = 0xA'68F8;
  const std::uint32_t first = (modifier >> 24) << 16 | (modifier & 0xFFFF);
  const std::size_t words = modifier >> 16 & 0xFF;
  if (device.info.device_id != quantum || 4 * words > data.size()) return statuses::bad_field;
  // The command interface is always idle, and its mailbox always says that registers may be read.
  const bool is_command = first == semaphore || (first >= mailbox && first < mailbox + 0x400);
  if (is_set) return is_command ? 0 : statuses::bad_field;
  std::ranges::fill(data, 0);
  if (first == chip_id) store(data, 0, 4, 0x24D);
  if (first == command_interface) store(data, 0, 4, 1U << 24 | mailbox);
  if (first == mailbox) store(data, 0, 4, 1U << 29);
  return 0;
}

std::optional<std::uint16_t> serve_mellanox_class(Network& network, Device& device,
                                                  Message& message) {
  const Span data = Span{message.bytes}.subspan(32);
  const bool is_get = message.method() == methods::get;
  switch (message.attribute()) {
    case attributes::class_port_info: return is_get ? 0 : statuses::unsupported;
    case 0x17:
      std::ranges::fill(data, 0);
      describe_hardware(network, device, data);
      describe_firmware(device, data.subspan(32));
      store(data, 128, 4, register_access(device) == RegisterAccess::vendor_get ? 1U << 20 : 0);
      return 0;
    case 0x50: return access_config_space(device, message.modifier(), !is_get, data);
    case 0x51: return serve_register_get(network, device, message);
    case attributes::mellanox_register:
      return is_get ? statuses::unsupported : serve_register_tlvs(network, device, data);
    default: return statuses::unsupported;
  }
}

}  // namespace weft::sim
