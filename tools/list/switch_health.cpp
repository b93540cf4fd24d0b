#include "tools/list/switch_health.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>

#include "discovery/switch_health.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/list/live_choice.hpp"

namespace weft {
namespace {

using discovery::Fan;
using discovery::FanState;
using discovery::SwitchHealth;

Styled health_cell(const std::string& text) {
  return text.empty() ? Styled{"unknown", Style::faint} : Styled{text};
}

Json known_text(const std::string& text) { return text.empty() ? Json{} : Json(text); }

std::string uptime_cell(std::optional<std::uint32_t> seconds) {
  if (!seconds) return "";
  const std::uint32_t minutes = *seconds / 60, hours = minutes / 60;
  if (hours >= 24) return fmt::format("{} d {} h", hours / 24, hours % 24);
  if (hours > 0) return fmt::format("{} h {} min", hours, minutes % 60);
  return minutes > 0 ? fmt::format("{} min", minutes) : fmt::format("{} s", *seconds);
}

Styled temperature_cell(const std::optional<mad::Temperature>& temperature) {
  if (!temperature) return health_cell("");
  const std::string text = fmt::format("{:.0f} C", temperature->celsius);
  if (!temperature->limit || temperature->celsius < *temperature->limit) return text;
  return {fmt::format("{} (limit {:.0f})", text, *temperature->limit), Style::bad};
}

// "4 at 5300 to 6200 rpm", and then each that is at fault.
Styled fans_cell(const std::optional<std::vector<Fan>>& fans) {
  if (!fans) return health_cell("");
  if (fans->empty()) return "none";
  std::vector<unsigned> speeds;
  std::vector<std::string> parts;
  std::size_t unread = 0;
  for (const Fan& fan : *fans) {
    if (fan.state == FanState::too_slow || fan.state == FanState::too_fast) {
      parts.push_back(fmt::format("fan {} is too {}{}", fan.tachometer,
                                  fan.state == FanState::too_slow ? "slow" : "fast",
                                  fan.rpm ? fmt::format(" ({} rpm)", *fan.rpm) : ""));
    } else if (fan.rpm) {
      speeds.push_back(*fan.rpm);
    } else {
      ++unread;
    }
  }
  const Style style = parts.empty() ? Style::plain : Style::bad;
  if (!speeds.empty()) {
    const auto [least, most] = std::ranges::minmax(speeds);
    parts.push_back(fmt::format("{} at {}{} rpm", speeds.size(), least,
                                least == most ? "" : fmt::format(" to {}", most)));
  }
  if (unread > 0) parts.push_back(fmt::format("{} at an unknown speed", unread));
  return {fmt::format("{}", fmt::join(parts, ", ")), style};
}

Json fan_json(const Fan& fan) {
  return {{"number", fan.tachometer},
          {"rpm", fan.rpm},
          {"state", known_text(std::array{"", "ok", "too-slow", "too-fast"}.at(raw(fan.state)))}};
}

Json switch_health_json(const Fabric& fabric, NodeId node, const SwitchHealth& health) {
  const auto& temperature = health.temperature;
  return {{"name", name_of(fabric, node)},
          {"guid", fabric[node].guid()},
          {"lid", lid_of(fabric, fabric[node].first_port)},
          {"device_id", fabric[node].info.device_id},
          {"model", known_text(health.label.part)},
          {"product", known_text(health.label.product)},
          {"revision", known_text(health.label.revision)},
          {"serial", known_text(health.label.serial)},
          {"firmware", known_text(health.firmware.version)},
          {"psid", known_text(health.firmware.psid)},
          {"uptime_seconds", health.firmware.uptime_seconds},
          {"temperature_c", temperature ? Json(temperature->celsius) : Json{}},
          {"highest_temperature_c", temperature ? Json(temperature->highest) : Json{}},
          {"temperature_limit_c", temperature ? Json(temperature->limit) : Json{}},
          {"fans", health.fans ? Json::array(*health.fans, fan_json) : Json{}}};
}

std::vector<NodeId> chosen_switches(const ChosenSubnet& subnet) {
  const Fabric& fabric = subnet.seen.fabric;
  std::vector<NodeId> switches = sorted_by_name(fabric, fabric.switches());
  if (subnet.names.empty()) return switches;
  std::set<NodeId> named;
  for (const PortId port : ports_named(fabric, subnet.names)) named.insert(fabric[port].node);
  std::erase_if(switches, [&](NodeId node) { return !named.contains(node); });
  return switches;
}

}  // namespace

void print_switch_health(const FabricSource& source, const std::vector<std::string>& names,
                         Console& console) {
  if (!source.is_live()) {
    refuse_usage("--health", "asks the switches themselves, and a dump does not have it",
                 "Leave out --from.");
  }
  TextTable table{{"SWITCH", "MODEL", "SERIAL", "FIRMWARE", ">UPTIME", ">TEMP", "FANS"}};
  Json list = Json::array();
  for (const ChosenSubnet& subnet : choose_subnets(source, names, console)) {
    const Fabric& fabric = subnet.seen.fabric;
    LiveSubnet& live = *subnet.seen.live;
    const std::vector<NodeId> switches = chosen_switches(subnet);
    std::map<NodeId, SwitchHealth> found;
    mad::Batch batch{live.session().window()};
    discovery::read_switch_health(batch, fabric, switches, live.discovered(), found);
    live.run(batch, "Reading the switches' registers", console);
    for (const NodeId node : switches) {
      const SwitchHealth& health = found[node];
      list.push(switch_health_json(fabric, node, health));
      table.add({name_of(fabric, node), health_cell(health.label.part),
                 health_cell(health.label.serial), health_cell(health.firmware.version),
                 health_cell(uptime_cell(health.firmware.uptime_seconds)),
                 temperature_cell(health.temperature), fans_cell(health.fans)});
    }
  }
  if (console.wants_json()) return console.print(Json::object().set("switches", list));
  if (!table.rows.empty()) return console.print(table);
  console.line(names.empty() ? "No switch was found." : "None of these nodes is a switch.");
}

}  // namespace weft
