#include "sm/watch/counter_trends.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "fabric/names.hpp"
#include "health/checks.hpp"

namespace weft::watch {
namespace {

using discovery::CounterSample;
using discovery::PortSample;
using mad::Counter;

// The standard allows a bit error rate of 1e-12, which is two errors a minute at 40 Gb/s. With this
// half-life they add up to six.
constexpr double errors_to_report = 10;
constexpr Duration half_life_of_errors = 2min;
constexpr Duration period_of_downs = 10min;
constexpr int high_samples_of_a_bad_link = 3;
constexpr int samples_to_report_refusals = 2;
constexpr int samples_to_report_congestion = 4;

double seconds_of(Duration time) { return std::chrono::duration<double>{time}.count(); }

bool is_stuck(const PortSample& port, Counter counter) {
  return port.reading(counter).value_or(mad::Reading{}).saturated;
}

// An increment may cover hours in which its port was silent. Only its share of them is recent.
double share_within(const PortSample& port, Duration recent) {
  return port.span() <= recent ? 1 : seconds_of(recent) / seconds_of(port.span());
}

double waits_a_second(const PortSample& port) {
  const auto ticks = port.increment(Counter::transmit_wait);
  return ticks ? static_cast<double>(*ticks) / seconds_of(port.span()) : 0;
}

bool is_congested(const PortSample& port) {
  return port.increment(Counter::transmit_discards).value_or(0) > 0 ||
         waits_a_second(port) > health::most_wait_ticks_a_second;
}

// Adds this sample, and says whether it has now been so that often.
bool keeps_happening(std::uint8_t& recent, bool happens, int times) {
  recent = static_cast<std::uint8_t>(recent << 1 | (happens ? 1 : 0));
  return happens && std::popcount(recent) >= times;
}

}  // namespace

// One cable in one sample.
class CounterTrends::Cable {
 public:
  Cable(const CounterSample& sample, PortId end, Trend& trend, health::CounterSamples& evidence)
      : sample_{sample}, fabric_{*sample.fabric}, end_{end}, trend_{trend}, evidence_{evidence} {
    for (const PortId id : {end, fabric_[end].peer}) {
      const PortSample* port = sample.find(id);
      if (port == nullptr || !port->answered()) continue;
      ports_.push_back(port);
      const std::uint64_t downs = port->increment(Counter::link_downed).value_or(0);
      const double recent = static_cast<double>(downs) * share_within(*port, period_of_downs);
      downs_ = std::max(downs_, static_cast<std::uint64_t>(std::ceil(recent)));
    }
  }

  [[nodiscard]] bool joins_switches() const {
    return fabric_.node_of(end_).is_switch() && fabric_.is_switch(fabric_.far_node(end_));
  }

  std::optional<Problem> judge_downs() {
    // A host that boots takes its link down two or three times.
    const std::size_t most = joins_switches() ? 3 : 6;
    std::erase_if(trend_.downs, [&](Time when) { return sample_.ended - when > period_of_downs; });
    trend_.downs.insert(trend_.downs.end(), std::min<std::uint64_t>(downs_, most), sample_.ended);
    if (downs_ == 0 || trend_.downs.size() < most) return std::nullopt;
    return Problem{"link-flapping", cable_name(fabric_, end_),
                   fmt::format("has gone down at least {} times in {} minutes", trend_.downs.size(),
                               period_of_downs / 1min),
                   std::string{health::cable_cure}, fabric_.keys({end_, fabric_[end_].peer})};
  }

  // True if the link is bad.
  bool judge_errors(unsigned bad_errors_a_minute) {
    // A link that loses its signal counts a burst of errors, which says nothing of its cable.
    if (downs_ > 0) {
      trend_.high = static_cast<Recent>(trend_.high << 1);
      return false;
    }
    double a_minute = 0;
    for (const PortSample* port : ports_) {
      for (const Counter counter : health::damage_counters) {
        const auto count = static_cast<double>(port->increment(counter).value_or(0));
        if (count == 0) continue;
        // Each of the others stands for many bit errors.
        const bool is_single =
            counter == Counter::symbol_errors || counter == Counter::receive_errors;
        trend_.errors += (is_single ? count : count * errors_to_report * 2 / 3) *
                         share_within(*port, half_life_of_errors);
        a_minute += count * 60 / seconds_of(port->span());
      }
    }
    // The worst links soon fill a 16-bit counter, which does not make them any better.
    const bool has_gone_blind =
        (trend_.high & 1) != 0 &&
        std::ranges::any_of(ports_, [](const PortSample* port) { return is_blind(*port); });
    const bool is_bad = keeps_happening(
        trend_.high, a_minute >= bad_errors_a_minute || has_gone_blind, high_samples_of_a_bad_link);
    if (a_minute > 0 && (is_bad || trend_.errors >= errors_to_report)) {
      for (const PortSample* port : ports_) show_increments(*port, health::damage_counters);
    }
    return is_bad;
  }

  void judge_traffic() {
    bool refuses = false;
    for (const PortSample* port : ports_) {
      for (const Counter counter : health::refusal_counters) {
        refuses |= port->increment(counter).value_or(0) > 0;
      }
      const bool lasts =
          keeps_happening(trend_.congested.at(port->port() == end_ ? 0 : 1),
                          downs_ == 0 && is_congested(*port), samples_to_report_congestion);
      if (!lasts) continue;
      show_increments(*port, std::array{Counter::transmit_discards});
      const double ticks = waits_a_second(*port) * seconds_of(evidence_.apart);
      show(*port, Counter::transmit_wait, {}, {static_cast<std::uint64_t>(ticks)});
    }
    if (!keeps_happening(trend_.refusing, refuses, samples_to_report_refusals)) return;
    for (const PortSample* port : ports_) show_increments(*port, health::refusal_counters);
  }

  void show_saturation() {
    const auto show_if_stuck = [&](const PortSample& port, Counter counter) {
      const auto reading = port.reading(counter);
      const auto shown = evidence_.readings(port.port(), counter);
      if (reading && reading->saturated && !shown) show(port, counter, *reading, *reading);
    };
    for (const PortSample* port : ports_) {
      for (const Counter counter : health::damage_counters) show_if_stuck(*port, counter);
      show_if_stuck(*port, Counter::link_downed);
    }
  }

 private:
  void show_increments(const PortSample& port, std::span<const Counter> counters) {
    for (const Counter counter : counters) {
      if (const auto count = port.increment(counter)) show(port, counter, {}, {*count});
    }
  }

  void show(const PortSample& port, Counter counter, mad::Reading before, mad::Reading after) {
    const auto put = [&](discovery::FabricCounters& counters, mad::Reading reading) {
      (*counters.try_emplace(port.port(), mad::PortCounters{}).first->second)[counter] = reading;
    };
    put(evidence_.before, before);
    put(evidence_.after, after);
  }

  const CounterSample& sample_;
  const Fabric& fabric_;
  PortId end_;
  Trend& trend_;
  health::CounterSamples& evidence_;
  std::vector<const PortSample*> ports_;  // those of its ends that have answered
  std::uint64_t downs_{};
};

bool is_blind(const PortSample& port) {
  return std::ranges::any_of(health::damage_counters,
                             [&](Counter counter) { return is_stuck(port, counter); });
}

bool has_remote_answer(const CounterSample& sample) {
  return std::ranges::any_of(sample.ports, [&fabric = *sample.fabric](const PortSample& port) {
    return port.answered() && fabric[port.port()].node != fabric[fabric.origin()].node;
  });
}

CounterVerdict CounterTrends::judge(const CounterSample& sample, unsigned bad_errors_a_minute) {
  const Fabric& fabric = *sample.fabric;
  const Duration apart = sample.began - std::exchange(last_judged_, sample.began);
  const double decay = std::exp2(-seconds_of(apart) / seconds_of(half_life_of_errors));
  std::set<PortId> cables;
  const auto add_cable = [&](PortId end) {
    if (fabric[end].is_cabled()) cables.insert(std::min(end, fabric[end].peer));
  };
  for (const PortSample& port : sample.ports) {
    if (port.has_new_errors() || is_congested(port) || is_blind(port) ||
        is_stuck(port, Counter::link_downed)) {
      add_cable(port.port());
    }
  }
  auto earlier = std::exchange(trends_, {});
  for (const auto& [key, trend] : earlier) {
    if (const auto end = fabric.find_port(key)) add_cable(*end);
  }

  CounterVerdict verdict;
  health::SubnetEvidence evidence{.counters = {.apart = sample.interval}};
  for (const PortId end : cables) {
    Trend& trend = earlier[fabric.key(end)];
    trend.errors *= decay;
    Cable cable{sample, end, trend, evidence.counters};
    if (auto flapping = cable.judge_downs()) {
      verdict.findings.push_back(health::finding_of(std::move(*flapping)));
    }
    if (cable.judge_errors(bad_errors_a_minute) && cable.joins_switches()) {
      verdict.bad_links.push_back(fabric.key(end));
    }
    cable.judge_traffic();
    cable.show_saturation();
    const bool is_quiet =
        trend.errors < 0.1 && trend.downs.empty() &&
        (trend.high | trend.refusing | trend.congested[0] | trend.congested[1]) == 0;
    if (!is_quiet) trends_.emplace(fabric.key(end), std::move(trend));
  }
  std::vector<Finding> checked;
  health::DiagnosisContext context{evidence, fabric, checked};
  health::check_counters(context);
  for (Finding& one : checked) {
    if (one.severity != Severity::info) verdict.findings.push_back(std::move(one));
  }
  check_silence(sample, verdict.findings);
  return verdict;
}

// One silent agent is a note of the doctor's. If all are, nothing is being watched.
void CounterTrends::check_silence(const CounterSample& sample, std::vector<Finding>& findings) {
  constexpr unsigned samples_to_report = 3;
  const Fabric& fabric = *sample.fabric;
  const auto was_asked = [&](const PortSample& port) {
    return fabric[port.port()].node != fabric[fabric.origin()].node &&
           link_is_active(fabric, port.port()) && !fabric.node_of(port.port()).silent;
  };
  // If the local node is silent too, these are devices that have no counters.
  const bool is_silent = std::ranges::any_of(sample.ports, &PortSample::answered) &&
                         !has_remote_answer(sample) && std::ranges::any_of(sample.ports, was_asked);
  silent_samples_ = is_silent ? silent_samples_ + 1 : 0;
  if (silent_samples_ < samples_to_report) return;
  findings.push_back(
      {Severity::warning,
       {"counters-silent", name_of(fabric, fabric.origin()),
        "gets no counters from any other node, so their errors are not watched",
        "If this port is a limited member of the default partition, make it a full one.",
        fabric.keys({fabric.origin()})}});
}

}  // namespace weft::watch
