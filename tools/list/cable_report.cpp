#include "tools/list/cable_report.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "tools/cli/fabric_view.hpp"

namespace weft {
namespace {

using discovery::CableEnd;

Styled unknown_cell() { return {"unknown", Style::faint}; }

std::optional<std::string> if_not_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

Styled text_cell(const std::string& text) { return text.empty() ? unknown_cell() : Styled{text}; }

std::string cable_type_name(const mad::Module& module) {
  return std::array{"", "active", "transceiver", "copper", "unplugged"}.at(raw(module.type));
}

bool tells_of_cable(const CableEnd& end) {
  return end.module && (end.module->type != mad::CableType::unknown || identity_of_end(end));
}

// The end whose EEPROM stands for the cable.
mad::Module module_of(const ListedCable& cable) {
  const auto rank = [](const CableEnd& end) {
    return identity_of_end(end) ? 2 : tells_of_cable(end) ? 1 : 0;
  };
  const CableEnd& end = rank(cable.to_end) > rank(cable.from_end) ? cable.to_end : cable.from_end;
  return end.module.value_or(mad::Module{});
}

// No light at all is shown as -40 dBm, the least that a module can report.
double in_dbm(double milliwatts) {
  return std::round(1000 * std::log10(std::max(milliwatts, 0.0001))) / 100 + 0.0;
}

std::vector<double> lanes_in_dbm(std::vector<double> levels) {
  std::ranges::transform(levels, levels.begin(), in_dbm);
  return levels;
}

std::string error_rate_text(std::optional<double> rate) {
  if (!rate) return "";
  if (*rate == 0) return "0";
  std::string text = fmt::format("{:.1e}", *rate);
  if (text.substr(1, 2) == ".0") text.erase(1, 2);
  return text;
}

std::string length_text(const mad::Module& module) {
  return module.length_metres ? fmt::format("{:g} m", *module.length_metres) : "";
}

std::string trouble_text(const mad::LinkTrouble& trouble) {
  return fmt::format("{}{}(code {})", trouble.message, trouble.message.empty() ? "" : " ",
                     trouble.code);
}

// Two transceivers on one fibre are two parts.
std::string of_both_ends(const ListedCable& cable, std::string mad::Module::* field) {
  std::string near = cable.from_end.module.value_or(mad::Module{}).*field;
  const std::string far = cable.to_end.module.value_or(mad::Module{}).*field;
  if (far.empty() || far == near) return near;
  return near.empty() ? far : fmt::format("{} / {}", near, far);
}

// The worse value of the two ends.
struct WorstReadings {
  std::optional<double> celsius, receive_milliwatts, raw, effective;

  void add(const CableEnd& end) {
    if (end.bit_errors) {
      raw = std::max(raw, end.bit_errors->raw);
      effective = std::max(effective, end.bit_errors->effective);
    }
    if (!end.module) return;
    celsius = std::max(celsius, end.module->celsius);
    for (const double level : end.module->receive_milliwatts) {
      receive_milliwatts = std::min(receive_milliwatts.value_or(level), level);
    }
  }
};

std::vector<Styled> cable_row(const ListedCable& cable) {
  const Fabric& fabric = *cable.fabric;
  const mad::Module module = module_of(cable);
  const bool is_empty = module.type == mad::CableType::unplugged;
  const bool has_no_sensors = is_empty || module.type == mad::CableType::passive_copper;
  const bool is_down = !fabric[cable.from].info.link_is_up();
  const auto cell = [](const std::string& text, bool does_not_apply) {
    return text.empty() && does_not_apply ? Styled{"-", Style::faint} : text_cell(text);
  };
  WorstReadings worst;
  worst.add(cable.from_end);
  worst.add(cable.to_end);
  const auto& light = worst.receive_milliwatts;
  return {name_of(fabric, fabric[cable.from].node),
          number_and_socket(fabric, cable.from),
          cable.to == no_port ? far_end_cell(fabric, cable.from) : name_of(fabric, cable.to),
          cell(of_both_ends(cable, &mad::Module::vendor), is_empty),
          cell(of_both_ends(cable, &mad::Module::part), is_empty),
          cell(of_both_ends(cable, &mad::Module::serial), is_empty),
          cell(length_text(module), is_empty || module.type == mad::CableType::transceiver),
          text_cell(cable_type_name(module)),
          cell(worst.celsius ? fmt::format("{:.0f} C", *worst.celsius) : "", has_no_sensors),
          cell(light ? fmt::format("{:.1f}", in_dbm(*light)) : "", has_no_sensors),
          cell(error_rate_text(worst.raw), is_down),
          cell(error_rate_text(worst.effective), is_down)};
}

Styled down_cell(const ListedCable& cable) {
  if ((*cable.fabric)[cable.from].info.link_is_up()) return "";
  const auto& trouble = cable.from_end.trouble ? cable.from_end.trouble : cable.to_end.trouble;
  return {trouble ? trouble_text(*trouble) : "unknown", Style::warning};
}

std::string count_text(mad::Reading reading) {
  return fmt::format("{}{}", reading.saturated ? "at least " : "", reading.value);
}

// The facts of one end. One that does not apply to it is left out.
TextTable facts_of_end(const PortInfo& port, const CableEnd& end) {
  const mad::Module module = end.module.value_or(mad::Module{});
  TextTable facts;
  const auto add = [&](const char* label, const std::string& text) {
    facts.add_fact(label, text_cell(text));
  };
  const auto lanes = [](const std::vector<double>& levels) {
    return levels.empty() ? "" : fmt::format("{:.2f} dBm", fmt::join(lanes_in_dbm(levels), ", "));
  };
  add("Type", fmt::format("{}{}{}", cable_type_name(module), module.connector.empty() ? "" : ", ",
                          module.connector));
  if (module.type != mad::CableType::unplugged) {
    add("Vendor", module.vendor);
    add("Part", module.part);
    facts.add_fact("Revision", module.revision);
    add("Serial number", module.serial);
    add("Length", length_text(module));
  }
  if (module.type != mad::CableType::unplugged && module.type != mad::CableType::passive_copper) {
    add("Temperature", module.celsius ? fmt::format("{:.1f} C", *module.celsius) : "");
    facts.add_fact("Voltage", module.volts ? fmt::format("{:.2f} V", *module.volts) : "");
    add("Receive power", lanes(module.receive_milliwatts));
    add("Transmit power", lanes(module.transmit_milliwatts));
  }
  if (!port.link_is_up()) {
    facts.add_fact("Down because", end.trouble ? Styled{trouble_text(*end.trouble), Style::warning}
                                               : unknown_cell());
    return facts;
  }
  const mad::BitErrorRates rates = end.bit_errors.value_or(mad::BitErrorRates{});
  add("Raw BER", error_rate_text(rates.raw));
  add("Effective BER", error_rate_text(rates.effective));
  if (port.mode.speed < Speed::fdr) return facts;
  add("FEC blocks",
      end.fec ? fmt::format("{} corrected, {} uncorrectable", count_text(end.fec->corrected_blocks),
                            count_text(end.fec->uncorrectable_blocks))
              : "");
  return facts;
}

Json module_json(const mad::Module& module) {
  return {
      {"vendor", if_not_empty(module.vendor)},      {"part", if_not_empty(module.part)},
      {"revision", if_not_empty(module.revision)},  {"serial", if_not_empty(module.serial)},
      {"length_m", module.length_metres},           {"type", if_not_empty(cable_type_name(module))},
      {"connector", if_not_empty(module.connector)}};
}

Json fec_json(const mad::FecCounters& fec) {
  const mad::Reading symbols = fec.corrected_symbols.value_or(mad::Reading{});
  return {{"corrected_blocks", fec.corrected_blocks.value},
          {"uncorrectable_blocks", fec.uncorrectable_blocks.value},
          {"corrected_symbols", fec.corrected_symbols ? Json(symbols.value) : Json{}},
          {"saturated", fec.corrected_blocks.saturated || fec.uncorrectable_blocks.saturated ||
                            symbols.saturated}};
}

Json cable_end_json(const Fabric& fabric, PortId port, const CableEnd& end) {
  if (port == no_port) return {};
  const mad::Module module = end.module.value_or(mad::Module{});
  const mad::BitErrorRates rates = end.bit_errors.value_or(mad::BitErrorRates{});
  const auto lanes = [](const std::vector<double>& levels) {
    return levels.empty() ? Json{} : Json(lanes_in_dbm(levels));
  };
  return port_json(fabric, port)
      .set("module", end.module ? module_json(module) : Json{})
      .set("temperature_c", module.celsius)
      .set("voltage_v", module.volts)
      .set("rx_power_dbm", lanes(module.receive_milliwatts))
      .set("tx_power_dbm", lanes(module.transmit_milliwatts))
      .set("raw_ber", rates.raw)
      .set("effective_ber", rates.effective)
      .set("fec", end.fec ? fec_json(*end.fec) : Json{})
      .set("down_code", end.trouble ? Json(end.trouble->code) : Json{})
      .set("down_reason", end.trouble ? Json(if_not_empty(end.trouble->message)) : Json{});
}

}  // namespace

std::optional<discovery::CableIdentity> identity_of_end(const CableEnd& end) {
  return end.module ? discovery::identity_of(*end.module) : std::nullopt;
}

bool is_described(const ListedCable& cable) {
  return tells_of_cable(cable.from_end) || tells_of_cable(cable.to_end);
}

void print_cable_lines(std::span<const ListedCable> cables, Console& console) {
  TextTable table{{"FROM", ">PORT", "TO", "VENDOR", "PART", "SERIAL", ">LENGTH", "TYPE", ">TEMP",
                   ">RX dBm", ">RAW BER", ">EFF BER"}};
  const bool any_is_down = std::ranges::any_of(
      cables, [](const ListedCable& cable) { return !down_cell(cable).text.empty(); });
  if (any_is_down) table.headings.emplace_back("DOWN BECAUSE");
  for (const ListedCable& cable : cables) {
    table.add(cable_row(cable));
    if (any_is_down) table.rows.back().push_back(down_cell(cable));
  }
  console.print(table);
}

void print_cable_details(const ListedCable& cable, Console& console) {
  const Fabric& fabric = *cable.fabric;
  const bool is_up = fabric[cable.from].info.link_is_up();
  console.line_of({{name_of(fabric, cable.from), Style::strong},
                   {cable.to == no_port ? "" : " <-> " + name_of(fabric, cable.to), Style::strong},
                   ": ",
                   state_cell(fabric, cable.from),
                   is_up ? ", " + mode_cell(fabric, cable.from).text : ""});
  for (const auto& [port, end] :
       {std::pair{cable.from, &cable.from_end}, std::pair{cable.to, &cable.to_end}}) {
    if (port == no_port) continue;
    if (cable.to != no_port) console.line("  At " + name_of(fabric, port));
    console.print(facts_of_end(fabric[port].info, *end), "    ");
  }
}

Json cable_json(const ListedCable& cable) {
  const Fabric& fabric = *cable.fabric;
  Json object = module_json(module_of(cable));
  add_link_fields(fabric, cable.from, object);
  return object.set("from", cable_end_json(fabric, cable.from, cable.from_end))
      .set("to", cable_end_json(fabric, cable.to, cable.to_end));
}

}  // namespace weft
