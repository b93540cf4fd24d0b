#include "discovery/switch_health.hpp"

#include <memory>

#include "discovery/register_reader.hpp"

namespace weft::discovery {
namespace {

void read_fans(RegisterReader& reader, std::vector<Fan>& fans) {
  for (Fan& fan : fans) {
    reader.read(mad::fan_speed_query(fan.tachometer), [&fan](mad::Bytes bytes) {
      fan.rpm = mad::decode_fan_speed(bytes);
      if (fan.rpm == 0U) fan.state = FanState::too_slow;
    });
  }
  reader.read(mad::fan_alarms_query, [&fans](mad::Bytes bytes) {
    const mad::FanAlarms alarms = mad::decode_fan_alarms(bytes);
    for (Fan& fan : fans) {
      if ((alarms.too_slow >> fan.tachometer & 1) != 0) fan.state = FanState::too_slow;
      if ((alarms.too_fast >> fan.tachometer & 1) != 0) fan.state = FanState::too_fast;
      if (fan.state == FanState::unknown) fan.state = FanState::ok;
    }
  });
}

}  // namespace

void read_switch_health(mad::Batch& batch, const Fabric& fabric, std::span<const NodeId> switches,
                        const Discovery& routes, std::map<NodeId, SwitchHealth>& found) {
  for (const NodeId node : switches) {
    SwitchHealth& health = found[node];
    const auto owner =
        std::make_shared<RegisterReader>(batch, fabric, fabric[node].first_port, &routes);
    RegisterReader& reader = *owner;
    reader.read_firmware([&health](const mad::Firmware& firmware) { health.firmware = firmware; });
    reader.read(mad::label_query,
                [&health](mad::Bytes bytes) { health.label = mad::decode_label(bytes); });
    reader.read(mad::temperature_query, [&health](mad::Bytes bytes) {
      health.temperature = mad::decode_temperature(bytes);
    });
    reader.read(mad::tachometers_query, [&health, &reader](mad::Bytes bytes) {
      std::vector<Fan>& fans = health.fans.emplace();
      for (const unsigned tachometer : mad::decode_tachometers(bytes)) fans.push_back({tachometer});
      read_fans(reader, fans);
    });
    reader.start([] {});
  }
}

}  // namespace weft::discovery
