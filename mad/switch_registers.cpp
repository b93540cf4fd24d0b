#include "mad/switch_registers.hpp"

namespace weft::mad {

RegisterQuery fan_speed_query(unsigned tachometer) {
  return {.id = 0x9003, .size = 8, .index = {static_cast<std::uint8_t>(tachometer)}};
}

SystemLabel decode_label(Bytes msgi) {
  SystemLabel label{.serial = device_text(msgi, 0, 24)};
  // An SMP holds only the start of the part number, which would name another part.
  if (msgi.size() < label_query.size) return label;
  label.part = device_text(msgi, 0x20, 20);
  label.revision = device_text(msgi, 0x38, 4);
  label.product = device_text(msgi, 0x40, 64);
  return label;
}

Temperature decode_temperature(Bytes mtmp) {
  const auto celsius = [&](unsigned at) { return get<std::int16_t>(mtmp, at_byte(at, 16)) / 8.0; };
  const auto if_given = [&](unsigned at) {
    return celsius(at) != 0 ? std::optional{celsius(at)} : std::nullopt;
  };
  return {celsius(6), if_given(0xA), if_given(0xE)};
}

std::vector<unsigned> decode_tachometers(Bytes mfcr) {
  const auto mask = get<unsigned>(mfcr, at_byte(4, 16));
  std::vector<unsigned> present;
  for (unsigned tachometer = 0; tachometer < most_tachometers; ++tachometer) {
    if ((mask >> tachometer & 1) != 0) present.push_back(tachometer);
  }
  return present;
}

FanAlarms decode_fan_alarms(Bytes fore) {
  return {get<std::uint16_t>(fore, at_byte(0, 16)), get<std::uint16_t>(fore, at_byte(4, 16))};
}

unsigned decode_fan_speed(Bytes mfsm) { return get<unsigned>(mfsm, at_byte(6, 16)); }

}  // namespace weft::mad
