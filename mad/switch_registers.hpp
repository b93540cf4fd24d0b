// The registers that describe a switch as a box: its label, its temperature and its fans.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mad/registers.hpp"

namespace weft::mad {

// Each is safe to print, and is empty if not given.
struct SystemLabel {
  std::string serial, part, revision, product;
};

struct Temperature {
  double celsius{};
  std::optional<double> highest, limit;
};

// Masks with one bit for each tachometer.
struct FanAlarms {
  std::uint16_t too_slow{}, too_fast{};
};

inline constexpr unsigned most_tachometers = 16;

inline constexpr RegisterQuery label_query{.id = 0x9021, .size = 128};       // MSGI
inline constexpr RegisterQuery temperature_query{.id = 0x900A, .size = 32};  // MTMP, of the chip
inline constexpr RegisterQuery tachometers_query{.id = 0x9001, .size = 8};   // MFCR
inline constexpr RegisterQuery fan_alarms_query{.id = 0x9007, .size = 12};   // FORE
RegisterQuery fan_speed_query(unsigned tachometer);                          // MFSM

SystemLabel decode_label(Bytes msgi);
Temperature decode_temperature(Bytes mtmp);
std::vector<unsigned> decode_tachometers(Bytes mfcr);
FanAlarms decode_fan_alarms(Bytes fore);
unsigned decode_fan_speed(Bytes mfsm);

}  // namespace weft::mad
