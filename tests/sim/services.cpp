#include "tests/sim/services.hpp"

#include <algorithm>

#include "tests/sim/cables.hpp"
#include "tests/sim/registers.hpp"

namespace weft::sim {
namespace {

constexpr std::size_t service_data_at = 64;

struct CounterField {
  std::string_view name;
  unsigned bit, width;  // counted from the top of the first byte
  unsigned select;      // the bit that resets it: CounterSelect, then CounterSelect2 from 16
};

constexpr std::array<CounterField, 18> narrow_counters{{
    {"SymbolErrorCounter", 32, 16, 0},
    {"LinkErrorRecoveryCounter", 48, 8, 1},
    {"LinkDownedCounter", 56, 8, 2},
    {"PortRcvErrors", 64, 16, 3},
    {"PortRcvRemotePhysicalErrors", 80, 16, 4},
    {"PortRcvSwitchRelayErrors", 96, 16, 5},
    {"PortXmitDiscards", 112, 16, 6},
    {"PortXmitConstraintErrors", 128, 8, 7},
    {"PortRcvConstraintErrors", 136, 8, 8},
    {"LocalLinkIntegrityErrors", 152, 4, 9},
    {"ExcessiveBufferOverrunErrors", 156, 4, 10},
    {"QP1Dropped", 160, 16, 17},
    {"VL15Dropped", 176, 16, 11},
    {"PortXmitData", 192, 32, 12},
    {"PortRcvData", 224, 32, 13},
    {"PortXmitPkts", 256, 32, 14},
    {"PortRcvPkts", 288, 32, 15},
    {"PortXmitWait", 320, 32, 16},
}};

// In their order in PortCountersExtended, which is that of their select bits too.
constexpr std::size_t wide_traffic_counters = 8;
constexpr std::array<std::string_view, 22> wide_counters{"PortXmitData",
                                                         "PortRcvData",
                                                         "PortXmitPkts",
                                                         "PortRcvPkts",
                                                         "PortUnicastXmitPkts",
                                                         "PortUnicastRcvPkts",
                                                         "PortMulticastXmitPkts",
                                                         "PortMulticastRcvPkts",
                                                         "SymbolErrorCounter",
                                                         "LinkErrorRecoveryCounter",
                                                         "LinkDownedCounter",
                                                         "PortRcvErrors",
                                                         "PortRcvRemotePhysicalErrors",
                                                         "PortRcvSwitchRelayErrors",
                                                         "PortXmitDiscards",
                                                         "PortXmitConstraintErrors",
                                                         "PortRcvConstraintErrors",
                                                         "LocalLinkIntegrityErrors",
                                                         "ExcessiveBufferOverrunErrors",
                                                         "VL15Dropped",
                                                         "PortXmitWait",
                                                         "QP1Dropped"};

std::string next_of(std::string_view name) { return "next " + std::string{name}; }

// The sum over the ports, after resetting them if asked.
std::uint64_t read_counter(std::span<Port> ports, std::string_view name, bool reset) {
  std::uint64_t sum = 0;
  for (Port& port : ports) {
    const auto found = port.counters.find(name);
    if (found == port.counters.end()) continue;
    if (reset) found->second = 0;
    sum += found->second;
    if (const auto next = port.counters.extract(next_of(name))) found->second = next.mapped();
  }
  return sum;
}

void access_narrow_counters(std::span<Port> ports, bool is_set, Span data) {
  const unsigned selected = is_set ? load16(data, 2) | data[18] << 16 : 0;
  std::ranges::fill(data.subspan(4), 0);
  for (const CounterField& field : narrow_counters) {
    const std::uint64_t value = std::min<std::uint64_t>(
        read_counter(ports, field.name, (selected >> field.select & 1) != 0),
        (1ULL << field.width) - 1);
    if (field.width == 4) {
      data[field.bit / 8] |= static_cast<std::uint8_t>(value << (4 - field.bit % 8));
    } else {
      store(data, field.bit / 8, field.width / 8, value);
    }
  }
}

void access_wide_counters(std::span<Port> ports, bool is_set, Span data) {
  const bool has_errors = ports.front().device->traits.wide_error_counters;
  const std::uint64_t selected = is_set ? data[3] | load(data, 4, 4) << wide_traffic_counters : 0;
  std::ranges::fill(data.subspan(8), 0);
  for (std::size_t i = 0; i < (has_errors ? wide_counters.size() : wide_traffic_counters); ++i) {
    store(data, 8 + 8 * i, 8, read_counter(ports, wide_counters[i], (selected >> i & 1) != 0));
  }
}

void describe_class(Span data, unsigned mask, unsigned mask2) {
  constexpr unsigned response_time = 18;
  std::ranges::fill(data, 0);
  data[0] = data[1] = 1;
  store(data, 2, 2, mask);
  store(data, 4, 4, mask2 << 5 | response_time);
}

struct FecField {
  std::string name;
  std::size_t at;
};

// The counters of 32 bits in PortExtendedSpeedsCounters, of its first four lanes.
std::vector<FecField> fec_fields(bool reed_solomon) {
  std::vector<FecField> fields;
  const auto add_lanes = [&](std::string_view name, std::size_t at) {
    for (std::size_t lane = 0; lane < 4; ++lane) {
      fields.push_back({fmt::format("{}Lane{}", name, lane), at + 4 * lane});
    }
  };
  if (reed_solomon) {
    fields = {{"PortFECCorrectableBlockCtr", 140},
              {"PortFECUncorrectableBlockCtr", 144},
              {"PortFECCorrectedSymbolCtr", 148}};
    add_lanes("FECCorrectableSymbolCtr", 44);
  } else {
    add_lanes("FECCorrectableBlockCtr", 44);
    add_lanes("FECUncorrectableBlockCtr", 92);
  }
  return fields;
}

void access_fec_counters(std::span<Port> ports, bool is_set, Span data) {
  std::ranges::fill(data.subspan(16), 0);
  for (const auto& [name, at] : fec_fields(ports.front().mode.speed >= Speed::hdr)) {
    store(data, at, 4, std::min<std::uint64_t>(read_counter(ports, name, is_set), 0xFFFF'FFFF));
  }
}

std::uint16_t serve_performance(const Network& network, Port& port, const Message& message,
                                Span data) {
  constexpr std::uint16_t narrow = 0x12, wide = 0x1D, fec = 0x1F;
  Device& device = *port.device;
  const Traits& traits = device.traits;
  const bool all_port_select = traits.all_port_select && device.is_switch();
  if (message.attribute() == attributes::class_port_info) {
    const bool has_reed_solomon = (port.capabilities().bits & 0x2ULL << 32) != 0;
    describe_class(data,
                   0x1000 | (has_reed_solomon ? 0x4000 : 0) | (all_port_select ? 0x100 : 0) |
                       (traits.wide_counters ? 0x200 : 0),
                   traits.wide_counters && traits.wide_error_counters ? 2 : 0);
    return 0;
  }
  const bool is_fec = message.attribute() == fec && (port.capabilities().bits & 0x4000) != 0;
  if (!is_fec && message.attribute() != narrow &&
      (message.attribute() != wide || !traits.wide_counters)) {
    return statuses::unsupported;
  }
  std::span<Port> ports{device.ports};
  if (data[1] != 255 || !all_port_select) {
    if (device.is_switch() ? data[1] >= ports.size() : data[1] != port.number) {
      return statuses::bad_field;
    }
    ports = ports.subspan(data[1], 1);
  }
  for (Port& each : ports) accrue_counters(network, each);
  const auto access = is_fec                          ? access_fec_counters
                      : message.attribute() == narrow ? access_narrow_counters
                                                      : access_wide_counters;
  access(ports, message.method() == methods::set, data);
  return 0;
}

void describe_controller(const Device& device, const SrpTarget& target, Span data) {
  store(data, 0, 8, target.controller);
  store(data, 8, 3, device.info.vendor_id);
  store(data, 28, 2, 0x0100);  // I/O class: SRP, revision 16a
  store(data, 30, 2, 0x609E);
  store(data, 32, 2, 0x0108);
  store(data, 34, 2, 1);
  store(data, 54, 1, target.extensions.size());
  std::copy_n(target.name.begin(), std::min<std::size_t>(target.name.size(), 63), &data[64]);
}

std::uint16_t list_services(const SrpTarget& target, std::uint32_t modifier, Span data) {
  constexpr std::size_t entry_bytes = 48;
  const std::size_t first = modifier & 0xFF;
  const std::size_t last = modifier >> 8 & 0xFF;
  if (last < first || last - first > 3 || last >= target.extensions.size()) {
    return statuses::bad_field;
  }
  for (std::size_t i = first; i <= last; ++i) {
    const Span entry = data.subspan((i - first) * entry_bytes, entry_bytes);
    std::ranges::copy(fmt::format("SRP.T10:{:016x}", target.extensions[i]), entry.begin());
    store(entry, 40, 8, target.extensions[i]);
  }
  return 0;
}

std::uint16_t serve_device_management(const Device& device, const Message& message, Span data) {
  constexpr std::uint16_t unit_info = 0x10, profile = 0x11, services = 0x12, no_controller = 0x0100;
  const std::vector<SrpTarget>& targets = device.srp_targets;
  const std::uint16_t attribute = message.attribute();
  if (attribute == attributes::class_port_info) {
    describe_class(data, 0, 0);
    return 0;
  }
  if (message.method() != methods::get || attribute < unit_info || attribute > services) {
    return statuses::unsupported;
  }
  std::ranges::fill(data, 0);
  if (attribute == unit_info) {
    store(data, 0, 2, 1);
    store(data, 2, 1, targets.size());
    for (std::size_t i = 0; i < targets.size(); ++i) data[4 + i / 2] |= i % 2 == 0 ? 0x10 : 0x01;
    return 0;
  }
  const std::size_t slot = attribute == profile ? message.modifier() : message.modifier() >> 16;
  if (slot == 0 || slot > targets.size()) return no_controller;
  if (attribute == services) return list_services(targets[slot - 1], message.modifier(), data);
  describe_controller(device, targets[slot - 1], data);
  return 0;
}

}  // namespace

std::optional<std::uint16_t> serve(Network& network, Port& end_port, Message& message) {
  const Span data = Span{message.bytes}.subspan(service_data_at);
  if (message.management_class() == mellanox_class) {
    return serve_mellanox_class(network, *end_port.device, message);
  }
  const bool is_performance = message.management_class() == classes::performance;
  const bool is_storage = message.management_class() == classes::device_management &&
                          !end_port.device->srp_targets.empty();
  if (!is_performance && !is_storage) return statuses::unsupported;
  if (message.version() != 1) return statuses::bad_version;
  return is_performance ? serve_performance(network, end_port, message, data)
                        : serve_device_management(*end_port.device, message, data);
}

void set_next_count(Port& port, std::string_view name, std::uint64_t value) {
  port.counters[next_of(name)] = value;
}

bool is_counter(std::string_view name) {
  return std::ranges::count(wide_counters, name) != 0 ||
         std::ranges::count(fec_fields(true), name, &FecField::name) != 0 ||
         std::ranges::count(fec_fields(false), name, &FecField::name) != 0;
}

}  // namespace weft::sim
