#include "tests/sim/cables.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"

namespace weft::sim {
namespace {

std::pair<std::string_view, std::string> name_and_value(std::string_view setting) {
  const std::size_t equals = std::min(setting.find('='), setting.size());
  std::string value;
  for (std::size_t at = equals + 1; at < setting.size(); ++at) {
    const auto escaped = setting[at] == '%' ? parse_hex(setting.substr(at + 1, 2)) : std::nullopt;
    value += escaped ? static_cast<char>(*escaped) : setting[at];
    at += escaped ? 2 : 0;
  }
  return {setting.substr(0, equals), value};
}

bool take_real(const std::string& text, double& value) {
  char* end = nullptr;
  value = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0';
}

template <typename T>
bool take_whole(std::string_view text, T& value) {
  const auto number = parse_number(text);
  value = static_cast<T>(number.value_or(0));
  return number.has_value();
}

template <typename List>
bool take_list(std::string_view text, List& values) {
  const auto words = split(text, ",");
  if (words.size() != values.size()) return false;
  auto value = values.begin();
  return std::ranges::all_of(words, [&](auto word) { return take_whole(word, *value++); });
}

// As in 3e-9.
bool take_error_rate(std::string_view text, ErrorRate& rate) {
  const auto parts = split(text, "e-");
  return parts.size() == 2 && take_whole(parts[0], rate.coefficient) &&
         take_whole(parts[1], rate.magnitude);
}

bool take_text(const std::string& text, std::string& value) {
  value = text;
  return true;
}

}  // namespace

bool holds_cable(const Port& port) {
  return !port.unplugged && (port.peer != nullptr || port.last_peer != nullptr);
}

Cable& cable_at(Port& port) {
  if (port.cable) return *port.cable;
  Port* other = port.peer != nullptr ? port.peer : port.last_peer;
  const auto rank = [](const Port& end) { return std::pair{end.device->index, end.number}; };
  const Port& first = other != nullptr && rank(*other) < rank(port) ? *other : port;
  const bool is_optical =
      other != nullptr && port.device->is_switch() && other->device->is_switch();
  port.cable =
      std::make_shared<Cable>(Cable{.vendor = "Simulated",
                                    .part = is_optical ? "SIM-AOC-10M" : "SIM-DAC-2M",
                                    .serial = fmt::format("SN{:05}{:03}{}", first.device->index,
                                                          first.number, first.cables_replaced),
                                    .type = is_optical ? Cable::Type::active : Cable::Type::copper,
                                    .metres = is_optical ? 10.0 : 2.0});
  if (other != nullptr && (other->peer == &port || other->last_peer == &port) && !other->cable) {
    other->cable = port.cable;
  }
  return *port.cable;
}

void accrue_counters(const Network& network, Port& port) {
  const auto total = [](Time when, double per_second) {
    const std::chrono::duration<long double> time = when.time_since_epoch();
    return static_cast<std::uint64_t>(std::floor(time.count() * per_second));
  };
  const Time since = std::exchange(port.counters_accrued, network.now());
  const auto add = [&](const std::string& name, double per_second) {
    port.counters[name] += total(network.now(), per_second) - total(since, per_second);
  };
  for (const auto& [name, per_second] : port.counter_rates) add(name, per_second);
  if (port.plug.errors_per_second > 0 && port.link_is_up()) {
    add("SymbolErrorCounter", port.plug.errors_per_second);
  }
}

void set_cable_errors(Network& network, Port& end, double per_second) {
  accrue_counters(network, end);
  end.plug.errors_per_second = per_second;
}

void raise_counter(Network& network, Port& port, std::string_view name, double per_second) {
  accrue_counters(network, port);
  port.counter_rates[std::string{name}] = per_second;
}

void redirect_counters(Port& end_port, const Redirect& redirect) {
  if (const auto& old = end_port.redirect) old->to->serves_counters_of.erase(old->queue_pair);
  end_port.redirect = redirect;
  redirect.to->serves_counters_of[redirect.queue_pair] = &end_port;
}

bool set_cable_value(Network& network, Port& port, std::string_view setting) {
  const auto [name, value] = name_and_value(setting);
  Cable& cable = cable_at(port);
  Plug& plug = port.plug;
  if (name == "vendor") return take_text(value, cable.vendor);
  if (name == "part") return take_text(value, cable.part);
  if (name == "serial") return take_text(value, cable.serial);
  if (name == "length") return take_real(value, cable.metres);
  if (name == "type") {
    cable.type = value == "active"   ? Cable::Type::active
                 : value == "copper" ? Cable::Type::copper
                                     : Cable::Type::transceiver;
    return value == "active" || value == "copper" || value == "transceiver";
  }
  if (name == "connector") {
    cable.is_osfp = value == "OSFP";
    return cable.is_osfp || value == "QSFP28";
  }
  if (name == "celsius") return take_real(value, plug.celsius);
  if (name == "rx") return take_list(value, plug.receive_microwatts);
  if (name == "tx") return take_list(value, plug.transmit_microwatts);
  if (name == "raw-ber") return take_error_rate(value, plug.raw);
  if (name == "effective-ber") return take_error_rate(value, plug.effective);
  if (name == "down-code") return take_whole(value, plug.down_code);
  if (name == "down-reason") return take_text(value, plug.down_reason);
  accrue_counters(network, port);
  return name == "errors" && take_real(value, plug.errors_per_second);
}

bool set_box_value(Network& network, Device& device, std::string_view setting) {
  const auto [name, value] = name_and_value(setting);
  Box& box = device.box;
  if (name == "serial") return take_text(value, box.serial);
  if (name == "part") return take_text(value, box.part);
  if (name == "product") return take_text(value, box.product);
  if (name == "celsius") return take_real(value, box.celsius);
  if (name == "fans") {
    box.fans.resize(split(value, ",").size());
    return box.fans.size() < 16 && take_list(value, box.fans);
  }
  unsigned seconds = 0;
  if (name != "uptime" || !take_whole(value, seconds)) return false;
  device.booted = network.now() - seconds * 1s;
  return true;
}

}  // namespace weft::sim
