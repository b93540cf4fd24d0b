#include "mad/cable_registers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace weft::mad {
namespace {

constexpr std::size_t register_page_at = 8;

struct Connector {
  const char* name;
  unsigned lanes;
  bool is_cmis;
};

// By PDDR's cable_identifier.
constexpr auto connectors = std::to_array<Connector>({{"QSFP28", 4, false},
                                                      {"QSFP+", 4, false},
                                                      {"SFP", 1, false},
                                                      {"QSA", 1, false},
                                                      {"backplane", 4, false},
                                                      {"SFP-DD", 2, true},
                                                      {"QSFP-DD", 8, true},
                                                      {"QSFP", 4, true},
                                                      {"OSFP", 8, true},
                                                      {"chip to chip", 4, false},
                                                      {"DSFP", 2, true},
                                                      {"QSFP split", 4, false}});

RegisterQuery port_register(std::uint16_t id, RegisterPort port) {
  constexpr std::uint8_t infiniband_numbering = 0x40;
  RegisterQuery query{.id = id, .size = 256};
  query.index[1] = raw(port.number);
  query.index[2] = port.of_switch ? infiniband_numbering : 0;
  return query;
}

RegisterQuery pddr_page(RegisterPort port, std::uint8_t page) {
  RegisterQuery query = port_register(0x5031, port);
  query.index[7] = page;
  return query;
}

std::optional<double> module_length(std::uint8_t code, bool is_cmis) {
  // CMIS has six bits of tenths of a metre, under two bits of a power of ten.
  const double metres = is_cmis ? (code & 0x3F) * std::pow(10, code >> 6) / 10 : code;
  return metres > 0 ? std::optional{metres} : std::nullopt;
}

void decode_optical_power(Bytes page, unsigned lanes, Module& module) {
  constexpr unsigned receive_at = 0x50, transmit_at = 0x60, receive_low_alarm_at = 0x8A;
  if (page.size() < receive_low_alarm_at + 2) return;
  const auto value = [&](unsigned at) { return get<std::int16_t>(page, at_byte(at, 16)); };
  const auto is_dark = [&](unsigned first, unsigned last) {
    for (unsigned lane = first; lane < last; ++lane) {
      if (value(receive_at + 2 * lane) != 0 || value(transmit_at + 2 * lane) != 0) return false;
    }
    return true;
  };
  // A module that measures nothing has no alarm level either, unlike one whose lasers are off.
  if (is_dark(0, lanes) && value(receive_low_alarm_at) == 0) return;
  if (lanes == 8 && is_dark(4, 8)) lanes = 4;
  // Older firmware ignores the request for microwatts, and gives whole dBm. No level in microwatts
  // is negative, and every low alarm level in dBm is.
  bool in_dbm = value(receive_low_alarm_at) < 0;
  for (unsigned lane = 0; lane < lanes; ++lane) in_dbm |= value(receive_at + 2 * lane) < 0;
  const auto milliwatts = [&](unsigned at) {
    const double level = value(at);
    return in_dbm ? std::pow(10, std::clamp(level, -40.0, 40.0) / 10) : std::max(level, 0.0) / 1000;
  };
  for (unsigned lane = 0; lane < lanes; ++lane) {
    module.receive_milliwatts.push_back(milliwatts(receive_at + 2 * lane));
    module.transmit_milliwatts.push_back(milliwatts(transmit_at + 2 * lane));
  }
}

}  // namespace

RegisterQuery module_query(RegisterPort port) {
  constexpr std::uint8_t in_microwatts = 0x20;
  RegisterQuery query = pddr_page(port, 3);
  query.index[4] = in_microwatts;
  return query;
}

RegisterQuery trouble_query(RegisterPort port) { return pddr_page(port, 1); }

// The top bit of the second word stays 0. It would clear the counters, even in a read.
RegisterQuery bit_errors_query(RegisterPort port) {
  constexpr std::uint8_t physical_statistics = 0x16;
  RegisterQuery query = port_register(0x5008, port);
  query.index[3] = physical_statistics;
  return query;
}

Module decode_module(Bytes pddr) {
  const Bytes page = pddr.subspan(register_page_at);
  const unsigned type = page[4] >> 4;
  Module module{.type = type <= raw(CableType::unplugged) ? static_cast<CableType>(type)
                                                          : CableType::unknown};
  if (module.type == CableType::unplugged) return module;
  module.vendor = device_text(page, 0x14, 16);
  module.part = device_text(page, 0x24, 16);
  module.revision = device_text(page, 0x34, 4);
  module.serial = device_text(page, 0x3C, 16);
  if (module.type == CableType::unknown) return module;

  const Connector connector =
      page[6] < connectors.size() ? connectors.at(page[6]) : Connector{"", 4, true};
  module.connector = connector.name;
  module.length_metres = module_length(page[5], connector.is_cmis);
  if (module.type == CableType::passive_copper) return module;
  if (const auto reading = get<std::int16_t>(page, at_byte(0x4C, 16)); reading != 0) {
    module.celsius = reading / 256.0;
  }
  if (const auto reading = get<std::uint16_t>(page, at_byte(0x4E, 16)); reading != 0) {
    module.volts = reading / 10'000.0;
  }
  decode_optical_power(page, connector.lanes, module);
  return module;
}

std::optional<LinkTrouble> decode_trouble(Bytes pddr) {
  const Bytes page = pddr.subspan(register_page_at);
  LinkTrouble trouble{get<std::uint16_t>(page, at_byte(6, 16)), device_text(page, 0xC, 236)};
  if (trouble.code == 0 && trouble.message.empty()) return std::nullopt;
  if (page.back() != 0) trouble.message += "...";
  return trouble;
}

std::optional<BitErrorRates> decode_bit_errors(Bytes ppcnt) {
  constexpr unsigned raw_at = 0x60, effective_at = 0x64;
  const Bytes group = ppcnt.subspan(register_page_at);
  if (group.size() < effective_at + 4) return std::nullopt;
  const auto rate = [&](unsigned at) -> std::optional<double> {
    constexpr unsigned no_errors = 255;
    const unsigned magnitude = group[at + 2];
    if (magnitude == 0) return std::nullopt;  // firmware that does not work it out
    return magnitude == no_errors ? 0 : (group[at + 3] & 0xF) / std::pow(10, magnitude);
  };
  return BitErrorRates{rate(raw_at), rate(effective_at), get<std::uint64_t>(group, at_byte(0, 64))};
}

}  // namespace weft::mad
