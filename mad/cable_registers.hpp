// The registers that describe the cable at a port: PDDR for its module and for what keeps its link
// down, and PPCNT for its bit error rates. All text is safe to print, and is empty if not given.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mad/registers.hpp"

namespace weft::mad {

enum class CableType : std::uint8_t { unknown, active, transceiver, passive_copper, unplugged };

// The plug at one end of a cable, as its EEPROM describes it.
struct Module {
  CableType type{};
  std::string connector;  // "QSFP28"
  std::string vendor, part, revision, serial;
  std::optional<double> length_metres, celsius, volts;
  std::vector<double> receive_milliwatts, transmit_milliwatts;  // by lane; empty if not measured
};

// Since the port's physical counters were last cleared.
struct BitErrorRates {
  std::optional<double> raw, effective;  // before and after FEC
  std::uint64_t milliseconds{};
};

// The firmware's own diagnosis of a link.
struct LinkTrouble {
  std::uint16_t code{};
  std::string message;
};

struct RegisterPort {
  PortNumber number{};
  bool of_switch{};  // whose chip numbers its ports otherwise than InfiniBand does
};

RegisterQuery module_query(RegisterPort port);
RegisterQuery trouble_query(RegisterPort port);
RegisterQuery bit_errors_query(RegisterPort port);

// These take as much of the register as was read.
Module decode_module(Bytes pddr);
std::optional<LinkTrouble> decode_trouble(Bytes pddr);
std::optional<BitErrorRates> decode_bit_errors(Bytes ppcnt);

}  // namespace weft::mad
