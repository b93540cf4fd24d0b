#include "tools/counters/past_counters.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "tools/cli/fabric_view.hpp"

namespace weft {
namespace {

constexpr std::size_t most_sparkline_steps = 31;
constexpr std::size_t most_ports_with_series = 100;
constexpr std::size_t past_ports_on_terminal = 20;
constexpr double congested_ticks = 25e6;  // a second, as the doctor has it

struct PastRow {
  const history::PastPort* counted{};
  PortId port{}, peer{};
};

struct PastTable {
  Fabric fabric;
  history::PastCounters counters;
  std::vector<Unwatched> gaps;
  std::vector<PastRow> rows;
  std::size_t all_rows{};
};

PastTable read_past_table(const PastCountersOrder& order, Console& console) {
  const history::Period period = order.when.period();
  const Past past{order.when.file, order.socket, order.source};
  PastTable table{past.fabric(), past.counters(period, most_sparkline_steps),
                  past.unwatched(period)};
  if (table.counters.ports.empty() && table.counters.damaged_records == 0) {
    throw Error{past.nothing_of(period, console)};
  }
  return table;
}

// In the order of their names.
std::vector<PastRow> past_rows(const PastTable& table, const std::vector<std::string>& nodes) {
  const Fabric& fabric = table.fabric;
  std::vector<PortId> wanted = ports_named(fabric, nodes);
  if (nodes.empty()) {
    for (const NodeId node : sorted_by_name(fabric, fabric.nodes())) {
      for (const PortId port : fabric.external_ports(node)) wanted.push_back(port);
    }
  }
  std::vector<std::size_t> rank(fabric.ports().size(), SIZE_MAX);
  for (std::size_t i = 0; i < wanted.size(); ++i) rank[raw(wanted[i])] = i;
  std::vector<PastRow> rows;
  for (const history::PastPort& counted : table.counters.ports) {
    const auto port = fabric.find_port(counted.link.port);
    if (!port || rank[raw(*port)] == SIZE_MAX) continue;
    const auto peer = counted.link.peer ? fabric.find_port(*counted.link.peer) : std::nullopt;
    rows.push_back({&counted, *port, peer.value_or(no_port)});
  }
  std::ranges::stable_sort(rows, {}, [&](const PastRow& row) { return rank[raw(row.port)]; });
  return rows;
}

void sort_past_rows(std::vector<PastRow>& rows, std::string_view order) {
  if (order == "name") return;
  using Badness = std::array<double, 5>;
  std::vector<std::pair<Badness, PastRow>> ranked;
  for (const PastRow& row : rows) {
    const history::PastPort& port = *row.counted;
    const double traffic = port.traffic.sent + port.traffic.received;
    ranked.emplace_back(order == "traffic"
                            ? Badness{traffic}
                            : Badness{static_cast<double>(port.cable_errors()),
                                      static_cast<double>(port.all_errors()),
                                      port.saturated ? 1.0 : 0.0, port.traffic.waited, traffic},
                        row);
  }
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<Badness, PastRow>::first);
  std::ranges::transform(ranked, rows.begin(), &std::pair<Badness, PastRow>::second);
}

using StepValue = std::optional<double> (*)(const history::Step&);

std::optional<double> step_errors(const history::Step& step) { return step.errors; }
std::optional<double> step_wait(const history::Step& step) { return step.traffic.wait_rate(); }
std::optional<double> step_sent(const history::Step& step) { return step.traffic.send_rate(); }
std::optional<double> step_received(const history::Step& step) {
  return step.traffic.receive_rate();
}
std::optional<double> step_traffic(const history::Step& step) {
  const auto sent = step_sent(step);
  return sent ? std::optional{*sent + step_received(step).value_or(0)} : std::nullopt;
}

double highest_step(const history::PastPort& port, StepValue value) {
  double highest = 0;
  for (const history::Step& step : port.steps) highest = std::max(highest, value(step).value_or(0));
  return highest;
}

// Only 0 gets the lowest bar, so a few errors beside many can still be seen.
std::string sparkline(const history::PastPort& port, StepValue value) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double highest = highest_step(port, value);
  std::string line;
  for (const history::Step& step : port.steps) {
    const auto amount = value(step);
    const double level = amount > 0.0 ? std::max(1.0, std::round(*amount / highest * 7)) : 0;
    line += amount ? bars.at(static_cast<std::size_t>(level)) : "·";
  }
  return line;
}

// Of what matters most at that port.
Styled sparkline_cell(const history::PastPort& port, std::string_view order) {
  if (order != "traffic" && port.all_errors() > 0) {
    return {sparkline(port, step_errors) + " errors", Style::warning};
  }
  if (order != "traffic" && highest_step(port, step_wait) > congested_ticks) {
    return {sparkline(port, step_wait) + " wait", Style::warning};
  }
  return sparkline(port, step_traffic) + " traffic";
}

Styled past_rate_cell(std::optional<double> rate, double unit, int decimals) {
  if (!rate) return {"-", Style::faint};
  return fmt::format("{:.{}f}", *rate / unit, decimals);
}

Styled past_errors_cell(const history::PastPort& port) {
  std::string text = errors_text(port);
  if (port.errors_time) text += fmt::format(" ({})", local_text(*port.errors_time));
  if (port.saturated) text += text.empty() ? "unknown: a counter is saturated" : "; saturated";
  return {text, text.empty() ? Style::plain : Style::warning};
}

void print_past_table(const PastTable& table, std::string_view order, Console& console) {
  constexpr double gigabit = 1e9 / 8;
  constexpr std::size_t most_gaps = 3;
  const bool draws = console.is_terminal();
  TextTable text{{"PORT", "TO", ">SEND Gb/s", ">RECEIVE Gb/s", ">WAIT ticks/s"}};
  if (draws) text.headings.emplace_back("OVER TIME");
  text.headings.emplace_back("ERRORS");
  for (const auto& [port, id, peer] : table.rows) {
    std::vector<Styled> cells{name_of(table.fabric, id),
                              peer == no_port ? "-" : name_of(table.fabric, peer),
                              past_rate_cell(port->traffic.send_rate(), gigabit, 2),
                              past_rate_cell(port->traffic.receive_rate(), gigabit, 2),
                              past_rate_cell(port->traffic.wait_rate(), 1, 0)};
    if (draws) cells.push_back(sparkline_cell(*port, order));
    cells.push_back(past_errors_cell(*port));
    text.add(std::move(cells));
  }
  console.print(text);

  const history::PastCounters& counters = table.counters;
  std::string summary = fmt::format(
      "{}{}, from {}. Rates are means over the time that was sampled.",
      table.rows.size() < table.all_rows ? fmt::format("{} of ", table.rows.size()) : "",
      counted(table.all_rows, "port"), local_text(counters.period));
  if (draws) {
    summary +=
        fmt::format(" A bar is {}, and · is no sample.", history::length_text(counters.step));
  }
  console.line({summary, Style::faint});
  if (counters.divided > 0ms) {
    console.line({fmt::format("Traffic at the ends of this time is known only as means over {}.",
                              history::length_text(counters.divided)),
                  Style::faint});
  }
  for (std::size_t i = 0; i < std::min(table.gaps.size(), most_gaps); ++i) {
    const Problem gap = not_watched(table.gaps[i]);
    console.line({fmt::format("T{} {}.", gap.place.substr(1), gap.fault), Style::warning});
    if (!table.gaps[i].masters.empty()) console.line({gap.cure, Style::faint});
  }
  if (table.gaps.size() > most_gaps) {
    console.line({fmt::format("--json lists all {} gaps.", table.gaps.size()), Style::warning});
  }
}

Json whole_number(std::optional<double> value) {
  return value ? Json(static_cast<std::uint64_t>(std::min(std::round(*value), 1.8e19))) : Json();
}

Json past_row_json(const Fabric& fabric, const PastRow& row, bool with_series) {
  const history::PastPort& port = *row.counted;
  const history::Traffic<double>& traffic = port.traffic;
  const auto known = [](double amount, double seconds) {
    return seconds > 0 ? whole_number(amount) : Json();
  };
  Json errors = Json::object();
  for (std::size_t i = 0; i < history::error_kinds; ++i) {
    if (port.errors[i] > 0) errors.set(mad::counter_names()[i].name, port.errors[i]);
  }
  Json object = Json::object(12);
  object.set("port", port_json(fabric, row.port))
      .set("peer", port_json(fabric, row.peer))
      .set("seconds", std::round(traffic.seconds * 1000) / 1000)
      .set("transmit_bytes", known(traffic.sent, traffic.seconds))
      .set("receive_bytes", known(traffic.received, traffic.seconds))
      .set("wait_seconds", std::round(traffic.wait_seconds * 1000) / 1000)
      .set("transmit_wait", known(traffic.waited, traffic.wait_seconds))
      .set("errors", std::move(errors))
      .set("saturated", port.saturated);
  if (port.errors_time) {
    object.set("errors_since", port.errors_time->since)
        .set("errors_until", port.errors_time->until);
  }
  if (!with_series) return object;
  const auto series = [&](StepValue value) {
    return Json::array(port.steps,
                       [&](const history::Step& step) { return whole_number(value(step)); });
  };
  object.set("series", Json{{"transmit_bytes", series(step_sent)},
                            {"receive_bytes", series(step_received)},
                            {"transmit_wait", series(step_wait)},
                            {"errors", series(step_errors)}});
  return object;
}

// A line for each port, which keeps a large fabric's quick and small.
void print_past_json(const PastTable& table, Console& console) {
  const history::PastCounters& counters = table.counters;
  std::string text =
      Json{{"since", counters.period.since},    {"until", counters.period.until},
           {"first_step", counters.first_step}, {"step_seconds", std::int64_t{counters.step / 1s}},
           {"gaps", gaps_json(table.gaps)},     {"problems", damage_in(counters)}}
          .indented();
  text.erase(text.rfind('\n', text.rfind('}')));
  text += ",\n  \"ports\": [";
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    past_row_json(table.fabric, table.rows[i], i < most_ports_with_series).append_to_list(text, 4);
  }
  console.write(text + "]\n}\n");
}

}  // namespace

void show_past_counters(const PastCountersOrder& order, Console& console) {
  PastTable table = read_past_table(order, console);
  table.rows = past_rows(table, order.nodes);
  if (table.rows.empty() && !order.nodes.empty()) {
    throw Error{{"no-history", some_of(order.nodes),
                 fmt::format("has no sample from {}", local_text(table.counters.period)),
                 "Its link was down, or it did not answer, or it was not in the fabric then."}};
  }
  sort_past_rows(table.rows, order.order);
  table.all_rows = table.rows.size();
  const bool is_brief = order.nodes.empty() && console.is_terminal() && !console.wants_json();
  table.rows.resize(std::min(
      table.all_rows, order.top.value_or(is_brief ? past_ports_on_terminal : table.all_rows)));
  if (console.wants_json()) return print_past_json(table, console);
  console.warn(damage_in(table.counters));
  print_past_table(table, order.order, console);
}

}  // namespace weft
