// weft counters: reads each port's PortCounters and shows them as rates or metrics, or clears them.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "discovery/metrics.hpp"
#include "fabric/names.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/cli/source.hpp"
#include "tools/counters/past_counters.hpp"
#include "tools/diagnosis/gather.hpp"
#include "tools/probe/counter_view.hpp"

namespace weft {
namespace {

using mad::Counter;

struct SampledSubnet {
  SeenSubnet seen;
  std::vector<PortId> ports;  // by name
  health::CounterSamples samples;
  Time read_at;

  void sample(Console& console) {
    const Time now = Time::clock::now();
    samples.apart = now - std::exchange(read_at, now);
    samples.before = std::exchange(samples.after, diagnosis::read_counters(seen, ports, console));
  }
  [[nodiscard]] bool answers(PortId port) const {
    return samples.readings(port, Counter::symbol_errors).has_value();
  }
};

struct CounterRow {
  const SampledSubnet* subnet{};
  PortId port{};
  double new_errors{}, errors{}, traffic{};
};

CounterRow row_of(const SampledSubnet& subnet, PortId port) {
  CounterRow row{&subnet, port};
  for (const mad::CounterName& named : mad::counter_names()) {
    const auto readings = subnet.samples.readings(port, named.counter);
    if (!readings || !counts_errors(named.counter)) continue;
    row.new_errors += static_cast<double>(mad::growth(readings->first, readings->second).amount);
    row.errors += static_cast<double>(readings->second.value);
  }
  for (const Counter counter : {Counter::transmit_bytes, Counter::receive_bytes}) {
    row.traffic += per_second(subnet.samples, port, counter).value_or(0);
  }
  return row;
}

Styled rate_cell(const CounterRow& row, Counter counter, double unit, int decimals) {
  const auto readings = row.subnet->samples.readings(row.port, counter);
  if (!readings) return {"-", Style::faint};
  const auto rate = per_second(row.subnet->samples, row.port, counter);
  if (!rate) return {"saturated", Style::warning};
  const bool reset = mad::growth(readings->first, readings->second).reset;
  return fmt::format("{}{:.{}f}", reset ? ">=" : "", *rate / unit, decimals);
}

TextTable counters_table(std::span<const CounterRow> rows) {
  constexpr double gigabit = 1e9 / 8;
  TextTable table{{"PORT", "TO", ">SEND Gb/s", ">RECEIVE Gb/s", ">WAIT ticks/s", "ERRORS"}};
  for (const CounterRow& row : rows) {
    const Fabric& fabric = row.subnet->seen.fabric;
    table.add({name_of(fabric, row.port), far_end_cell(fabric, row.port),
               rate_cell(row, Counter::transmit_bytes, gigabit, 2),
               rate_cell(row, Counter::receive_bytes, gigabit, 2),
               rate_cell(row, Counter::transmit_wait, 1, 0),
               row.subnet->answers(row.port) ? errors_cell(row.subnet->samples, row.port)
                                             : Styled{"(no answer)", Style::bad}});
  }
  return table;
}

Json counters_json(std::span<const CounterRow> rows, std::span<const SampledSubnet> subnets) {
  Json ports = Json::array();
  for (const auto& row : rows) {
    const Fabric& fabric = row.subnet->seen.fabric;
    ports.push({{"port", port_json(fabric, row.port)},
                {"peer", port_json(fabric, fabric[row.port].peer)},
                {"counters", rates_json(row.subnet->samples, row.port)}});
  }
  Json problems = Json::array();
  for (const SampledSubnet& subnet : subnets) {
    for (const Problem& problem : subnet.seen.problems) problems.push(problem);
  }
  return {{"seconds", std::chrono::duration<double>{subnets.front().samples.apart}.count()},
          {"ports", ports},
          {"problems", problems}};
}

class CountersCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "counters",
            .summary = "Show each port's errors and traffic, the worst or the busiest first",
            .details =
                "It reads the counters twice, and shows the rates in between. It uses 64-bit\n"
                "counters where they exist, and clears nothing unless it is given --reset.\n"
                "With --since it reads weftd's history instead, and sends nothing to the fabric.",
            .examples =
                "weft counters --top 10\nweft counters leaf1 --watch --sort traffic\n"
                "weft counters --since 02:00 --until 03:00\n"
                "weft counters leaf1:7 --reset\nweft counters --prometheus > weft.prom"};
  }

  void declare(Options& options) override {
    or_ipoib_address(options.list("NODE", "", nodes_, "Show only these nodes or ports"));
    options.duration("-i,--interval", interval_, "Wait this long between readings (default: 1s)");
    options.choice("--sort", {"errors", "traffic", "name"}, order_,
                   "Sort the ports by this (default: errors)");
    options.number("--top", top_,
                   "Show only this many ports (default: 20 with --watch or --since on a terminal)",
                   {1});
    options.flag("-w,--watch", watch_,
                 "Repeat until stopped; with --json, write one line each time");
    options.flag("--reset", reset_, "Clear the counters, for every program that reads them");
    options.flag("--prometheus", prometheus_, "Write the fabric's metrics, as weftd serves them");
    when_.declare(options, "Show the past from this time on, such as 2h, 02:00 or yesterday");
    options.text("--socket", "PATH", socket_, "Read the history of the weftd at this socket");
    source_.declare_live(options);
  }

  Exit run(Console& console) override {
    if (int{watch_} + int{reset_} + int{prometheus_} > 1 || (prometheus_ && console.wants_json())) {
      refuse_usage("counters",
                   "takes one of --watch, --reset and --prometheus, the last without --json", "");
    }
    if (when_.is_given()) return show_past(console);
    std::vector<SampledSubnet> subnets = find_ports(console);
    if (reset_) return reset(subnets, console);
    for (SampledSubnet& subnet : subnets) subnet.sample(console);
    if (prometheus_) return write_metrics(subnets, console);
    bool any_answer = false;
    do {
      std::this_thread::sleep_until(subnets.front().read_at + std::max(interval_, 10ms));
      for (SampledSubnet& subnet : subnets) subnet.sample(console);
      any_answer = show(subnets, console);
    } while (watch_);
    return any_answer ? Exit::fine : Exit::problems_found;
  }

 private:
  Exit show_past(Console& console) const {
    if (watch_ || reset_ || prometheus_) {
      refuse_usage("--since", "shows the past", "Leave out --watch, --reset and --prometheus.");
    }
    show_past_counters({when_, socket_, source_, nodes_, order_, top_}, console);
    return Exit::fine;
  }

  std::vector<SampledSubnet> find_ports(Console& console) const {
    std::vector<SampledSubnet> subnets;
    for (SeenSubnet& seen : subnets_with(source_, nodes_, console)) {
      const Fabric& fabric = seen.fabric;
      std::vector<PortId> ports = ports_named(fabric, nodes_);
      if (nodes_.empty()) {
        console.warn(seen.problems);
        for (const NodeId node : sorted_by_name(fabric, fabric.nodes())) {
          for (const PortId port : fabric.external_ports(node)) ports.push_back(port);
        }
      }
      // A port that is named by itself is of interest even when it is down.
      if (ports.size() != 1 || !fabric.node_of(ports.front()).is_switch()) {
        std::erase_if(ports, [&](PortId port) { return !fabric[port].info.link_is_up(); });
      }
      subnets.push_back({std::move(seen), std::move(ports)});
    }
    return subnets;
  }

  static Exit write_metrics(std::span<const SampledSubnet> subnets, Console& console) {
    discovery::Metrics metrics;
    for (const SampledSubnet& subnet : subnets) {
      add_fabric_metrics(metrics, control::subnet_label(subnet.seen.ca, subnet.seen.port),
                         subnet.seen.fabric, subnet.samples.after);
    }
    console.write(metrics.text());
    return Exit::fine;
  }

  static Exit reset(std::span<const SampledSubnet> subnets, Console& console) {
    std::size_t cleared = 0;
    std::vector<Problem> problems;
    for (const SampledSubnet& subnet : subnets) {
      std::vector<PortId> failed;
      mad::Batch batch{subnet.seen.live->session().window()};
      discovery::reset_counters(batch, subnet.seen.fabric, subnet.ports, failed);
      subnet.seen.live->run(batch, "Clearing counters", console);
      cleared += subnet.ports.size() - failed.size();
      for (const PortId port : failed) {
        problems.push_back({"counters-silent", cable_name(subnet.seen.fabric, port),
                            "did not clear its counters", "Run `weft doctor` to find the cause.",
                            subnet.seen.fabric.keys({port})});
      }
    }
    if (console.wants_json()) {
      console.print(Json{{"cleared", cleared}, {"problems", problems}});
    } else {
      console.warn(problems);
      console.line(fmt::format("Cleared the counters of {}.", counted(cleared, "port")));
    }
    return problems.empty() ? Exit::fine : Exit::problems_found;
  }

  // False if no port answered.
  bool show(std::span<const SampledSubnet> subnets, Console& console) const {
    std::vector<CounterRow> rows;
    for (const SampledSubnet& subnet : subnets) {
      for (const PortId port : subnet.ports) rows.push_back(row_of(subnet, port));
    }
    const auto answers = [](const CounterRow& row) { return row.subnet->answers(row.port); };
    const std::size_t all = rows.size();
    const std::size_t answering = std::ranges::count_if(rows, answers);
    if (order_ != "name") std::ranges::stable_sort(rows, std::greater{}, &CounterRow::traffic);
    if (order_ == "errors") {
      std::ranges::stable_sort(rows, std::greater{}, [&](const CounterRow& row) {
        return std::tuple{row.new_errors, !answers(row), row.errors};
      });
    }
    const bool redraws = watch_ && console.is_terminal() && !console.wants_json();
    rows.resize(std::min(all, top_.value_or(redraws ? 20 : all)));
    if (console.wants_json() && watch_) {
      console.write(counters_json(rows, subnets).on_one_line() + "\n");
    } else if (console.wants_json()) {
      console.print(counters_json(rows, subnets));
    } else {
      if (redraws) console.write("\033[H\033[2J");
      console.print(counters_table(rows));
      console.line(
          {fmt::format("{} of {} answered, over {:.1f} s.{}", answering, counted(all, "port"),
                       std::chrono::duration<double>{subnets.front().samples.apart}.count(),
                       answering == 0 ? " Counters need Active links: see `weft doctor`." : ""),
           Style::faint});
    }
    console.flush();
    return answering > 0;
  }

  FabricSource source_;
  PastFlags when_;
  std::string socket_;
  std::vector<std::string> nodes_;
  std::chrono::milliseconds interval_ = 1s;
  std::string order_ = "errors";
  std::optional<std::size_t> top_;
  bool watch_{}, reset_{}, prometheus_{};
};

}  // namespace

std::unique_ptr<Command> counters_command() { return std::make_unique<CountersCommand>(); }

}  // namespace weft
