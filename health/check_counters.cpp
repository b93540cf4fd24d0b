// Checks two samples of PortCounters for bad cables, flapping links and congestion.

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "fabric/arguments.hpp"
#include "fabric/names.hpp"
#include "health/checks.hpp"

namespace weft::health {
namespace {

using mad::Counter;

// Others may be reading the counters too, so the advice names only the ports in question.
std::string reset_cure(DiagnosisContext& context, std::span<const PortId> ports) {
  constexpr std::size_t most_named = 8;
  std::string words;
  for (const PortId port : ports.first(std::min(ports.size(), most_named))) {
    words += argument_for(context.fabric, context.names(), port) + ' ';
  }
  return fmt::format(
      "Clear the counters with `weft counters {}--reset`, and run the doctor again{}.", words,
      ports.size() > most_named ? " for the other ports" : "");
}

// What one cable's counters did between the samples.
class CableCounters {
 public:
  struct Shown {
    std::string words;
    std::vector<PortId> ports;  // whose counters those are
  };

  CableCounters(const DiagnosisContext& context, PortId end)
      : context_{context}, ends_{end, context.fabric[end].peer} {}

  // "SymbolErrorCounter +12 at leaf1 port 3", for each that rose.
  [[nodiscard]] Shown rises(std::span<const Counter> counters) const {
    return list(counters, [](mad::Reading before, mad::Reading after) {
      const mad::Growth growth = mad::growth(before, after);
      if (growth.amount == 0) return std::string{};
      return growth.reset ? fmt::format("was reset, and rose by at least {}", growth.amount)
                          : fmt::format("+{}", growth.amount);
    });
  }
  [[nodiscard]] Shown saturated(std::span<const Counter> counters) const {
    return list(counters, [](mad::Reading, mad::Reading after) {
      return std::string{after.saturated ? "is stuck at its maximum" : ""};
    });
  }
  [[nodiscard]] Shown totals(std::span<const Counter> counters, std::uint64_t least) const {
    return list(counters, [&](mad::Reading, mad::Reading after) {
      return after.value >= least ? std::to_string(after.value) : "";
    });
  }

 private:
  template <typename Describe>
  [[nodiscard]] Shown list(std::span<const Counter> counters, Describe describe) const {
    std::vector<std::string> items;
    std::vector<PortId> ports;
    for (const PortId port : ends_) {
      for (const Counter counter : counters) {
        const auto readings = context_.subnet.counters.readings(port, counter);
        const std::string words = readings ? describe(readings->first, readings->second) : "";
        if (words.empty()) continue;
        if (ports.empty() || ports.back() != port) ports.push_back(port);
        items.push_back(fmt::format("{} {} at {}", mad::counter_names()[raw(counter)].standard,
                                    words, name_of(context_.fabric, port)));
      }
    }
    return {fmt::format("{}", fmt::join(items, ", ")), std::move(ports)};
  }

  const DiagnosisContext& context_;
  std::array<PortId, 2> ends_;
};

void check_cable_counters(DiagnosisContext& context, PortId end) {
  // A host's every boot takes its link down, so a low LinkDownedCounter means nothing.
  constexpr std::uint64_t many_downs = 20;
  constexpr std::array downs{Counter::link_downed};
  const Fabric& fabric = context.fabric;
  const CableCounters cable{context, end};
  // With no cure, the advice is to clear the counters that are the evidence.
  const auto report = [&](Code code, std::string_view lead, const CableCounters::Shown& evidence,
                          std::string_view cure = {}) {
    if (evidence.ports.empty()) return false;
    context.add({code, cable_name(fabric, end), fmt::format("{}: {}", lead, evidence.words),
                 cure.empty() ? reset_cure(context, evidence.ports) : std::string{cure}},
                {end, fabric[end].peer});
    return true;
  };
  report("pkey-violations", "drops packets of a partition that its host is not in",
         cable.rises(refusal_counters), "A program there uses a wrong P_Key: see `weft reach`.");
  // Only the first of these that applies is reported.
  report("link-flapping", "went down and came back just now", cable.rises(downs), cable_cure) ||
      report("link-errors", "is damaging packets", cable.rises(damage_counters), cable_cure) ||
      report("counter-saturated", "has had more errors than it can count, so new ones do not show",
             cable.saturated(damage_counters)) ||
      report("counter-saturated", "has gone down more often than it can count",
             cable.saturated(downs)) ||
      report("link-flapped", "has often gone down in the past", cable.totals(downs, many_downs)) ||
      report("errors-past", "has had errors, which are not rising now",
             cable.totals(damage_counters, 1));
}

// What shows that a port is congested; empty if it is not.
std::string signs_of_congestion(const CounterSamples& samples, PortId port) {
  const double seconds = std::chrono::duration<double>{samples.apart}.count();
  const auto rise = [&](Counter counter) {
    const auto readings = samples.readings(port, counter);
    return readings ? mad::growth(readings->first, readings->second).amount : 0;
  };
  if (const auto dropped = rise(Counter::transmit_discards); dropped > 0) {
    return fmt::format("dropped {} that it could not send", counted(dropped, "packet"));
  }
  const auto ticks = static_cast<double>(rise(Counter::transmit_wait));
  if (ticks <= most_wait_ticks_a_second * seconds) return {};
  return fmt::format("waits to send for {:.0f} million ticks a second", ticks / seconds / 1e6);
}

// Congestion spreads back toward the senders, so only the ports at its head are named.
void check_congestion(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  std::map<PortId, std::string> congested;
  std::set<NodeId> blocked_switches;
  for (const auto& [port, counters] : context.subnet.counters.after) {
    std::string signs = signs_of_congestion(context.subnet.counters, port);
    if (signs.empty() || !fabric[port].is_cabled()) continue;
    congested.emplace(port, std::move(signs));
    if (fabric.node_of(port).is_switch()) blocked_switches.insert(fabric[port].node);
  }
  std::map<PortId, std::string> heads = congested;
  std::erase_if(heads, [&](const auto& entry) {
    return blocked_switches.contains(fabric.far_node(entry.first));
  });
  for (const auto& [port, signs] : heads.empty() ? congested : heads) {
    if (context.is_explained(port)) continue;
    const PortId peer = fabric[port].peer;
    context.add(
        {"congestion", name_of(fabric, port),
         fmt::format("{}, toward {}", signs, name_of(fabric, peer)),
         fabric.node_of(peer).is_switch()
             ? "More flows meet here than the link carries. `weft counters` shows the busiest."
             : "That host takes data more slowly than it is sent. Check its load and its PCIe "
               "slot, and how many send to it."},
        {port});
  }
}

// On a busy fabric with 32-bit counters this is true of most ports, so it is said once.
void check_saturated_congestion_counters(DiagnosisContext& context) {
  std::vector<PortId> ports;
  for (const auto& [port, read] : context.subnet.counters.after) {
    const auto is_stuck = [&read = read](Counter counter) {
      return read && (*read)[counter].value_or(mad::Reading{}).saturated;
    };
    if (!is_stuck(Counter::transmit_wait) && !is_stuck(Counter::transmit_discards)) continue;
    ports.push_back(port);
  }
  if (ports.empty()) return;
  context.add({"congestion-unknown", names_of(context.fabric, ports, 3),
               "cannot show congestion: PortXmitWait or PortXmitDiscards is stuck at its maximum",
               reset_cure(context, ports)},
              ports);
}

}  // namespace

void check_counters(DiagnosisContext& context) {
  const Fabric& fabric = context.fabric;
  const discovery::FabricCounters& counters = context.subnet.counters.after;
  if (counters.empty()) return;
  for (const PortId end : fabric.cables()) {
    if (counters.contains(end) || counters.contains(fabric[end].peer)) {
      check_cable_counters(context, end);
    }
  }
  check_congestion(context);
  check_saturated_congestion_counters(context);
  std::set<PortId> silent_agents;
  for (const auto& [port, read] : counters) {
    if (!read && !context.is_explained(port)) silent_agents.insert(fabric.end_port_of(port));
  }
  for (const PortId agent : silent_agents) {
    context.add({"counters-silent", name_of(fabric, agent),
                 "did not give its counters, so its errors were not checked",
                 "They need a route both ways, and full membership of the default partition at one "
                 "end."},
                {agent});
  }
}

}  // namespace weft::health
