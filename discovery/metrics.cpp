#include "discovery/metrics.hpp"

#include "base/text.hpp"
#include "fabric/names.hpp"

namespace weft::discovery {

std::string metric_name(mad::Counter counter) {
  return fmt::format("weft_port_{}_total", mad::counter_names()[raw(counter)].name);
}

void add_link_metrics(Metrics& metrics, const Labels& labels, const Fabric& fabric, PortId id) {
  const Port& port = fabric[id];
  metrics.add("weft_port_state", "1 Down, 2 Initializing, 3 Armed, 4 Active.", labels,
              raw(port.info.state));
  if (!port.info.link_is_up()) return;
  metrics.add("weft_port_rate_bytes_per_second", "The link's nominal rate.", labels,
              std::uint64_t{raw(port.info.mode.rate())} * 1'000'000 / 8);
  metrics.add("weft_port_link_info", "The link's width and speed, and its far end.",
              labels.with("mode", to_string(port.info.mode))
                  .with("peer", port.is_cabled() ? name_of(fabric, port.peer) : ""),
              1);
}

void add_counter_metrics(Metrics& metrics, const Labels& labels,
                         const std::optional<mad::PortCounters>& counters) {
  metrics.add("weft_port_answers", "1 if the port's counters could be read.", labels,
              counters ? 1 : 0);
  if (!counters) return;
  static const auto names = [] {
    std::array<std::string, mad::counter_count> all;
    for (const mad::CounterName& named : mad::counter_names()) {
      all[raw(named.counter)] = metric_name(named.counter);
    }
    return all;
  }();
  for (const mad::CounterName& named : mad::counter_names()) {
    const auto& reading = (*counters)[named.counter];
    if (!reading) continue;
    // A saturated counter would look like a rate of zero, so it is left out.
    if (reading->saturated) {
      metrics.add("weft_port_counter_saturated", "A counter that is stuck at its maximum.",
                  labels.with("counter", named.name), 1);
    } else {
      metrics.add(names[raw(named.counter)], named.standard, labels, reading->value);
    }
  }
}

Labels Labels::with(std::string_view name, std::string_view value) const {
  Labels longer = *this;
  longer.text_ += fmt::format("{}{}=\"", text_.empty() ? "" : ",", name);
  for (const char letter : printable(value)) {
    if (letter == '\\' || letter == '"') longer.text_ += '\\';
    longer.text_ += letter;
  }
  longer.text_ += '"';
  return longer;
}

void Metrics::add(std::string_view name, std::string_view help, const Labels& labels,
                  std::uint64_t value) {
  add_line(name, help, labels, std::to_string(value));
}

void Metrics::add(std::string_view name, std::string_view help, const Labels& labels,
                  Duration value) {
  add_line(name, help, labels, fmt::format("{:.6f}", std::chrono::duration<double>{value}.count()));
}

void Metrics::add_line(std::string_view name, std::string_view help, const Labels& labels,
                       std::string_view value) {
  auto family = families_.find(name);
  if (family == families_.end()) {
    const std::string_view type = name.ends_with("_total") ? "counter" : "gauge";
    std::string heading = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    family = families_.emplace(name, Family{.heading = std::move(heading)}).first;
  }
  std::string& lines = family->second.lines;
  lines += name;
  if (!labels.text().empty()) lines.append("{").append(labels.text()).append("}");
  lines.append(" ").append(value).append("\n");
}

std::string Metrics::text() const {
  std::size_t size = 0;
  for (const auto& [name, family] : families_) size += family.heading.size() + family.lines.size();
  std::string text;
  text.reserve(size);
  for (const auto& [name, family] : families_) text.append(family.heading).append(family.lines);
  return text;
}

void for_each_labelled_port(std::string_view subnet, const Fabric& fabric,
                            const std::function<void(PortId, const Labels&)>& visit) {
  const Labels whole = Labels{}.with("subnet", subnet);
  for (const NodeId node : fabric.nodes()) {
    const Labels of_node =
        whole.with("node", name_of(fabric, node)).with("guid", to_string(fabric[node].guid()));
    for (const PortId port : fabric.external_ports(node)) {
      if (fabric[port].info.state == PortState::unknown) continue;  // on another subnet
      visit(port, of_node.with("port", to_string(fabric[port].number)));
    }
  }
}

void add_size_metrics(Metrics& metrics, std::string_view subnet, const Fabric& fabric) {
  const Labels whole = Labels{}.with("subnet", subnet);
  metrics.add("weft_fabric_switches", "Switches in the subnet.", whole, fabric.switches().size());
  metrics.add("weft_fabric_adapters", "Host adapters and routers in the subnet.", whole,
              fabric.adapters().size());
  metrics.add("weft_fabric_links", "Cables whose link is up.", whole, fabric.cables().size());
}

void add_fabric_metrics(Metrics& metrics, std::string_view subnet, const Fabric& fabric,
                        const FabricCounters& counters) {
  add_size_metrics(metrics, subnet, fabric);
  for_each_labelled_port(subnet, fabric, [&](PortId port, const Labels& labels) {
    add_link_metrics(metrics, labels, fabric, port);
    if (const auto read = counters.find(port); read != counters.end()) {
      add_counter_metrics(metrics, labels, read->second);
    }
  });
}

}  // namespace weft::discovery
