// Fills a history through the daemon's writer, with samples that end now. Every port is busy at up
// to 400 Gb/s and waits in every sample, and one in a hundred counts errors. A link goes down
// and comes up every five minutes.
//
//   bench_history FILE SHAPE DAYS INTERVAL_SECONDS [every]
//
// Without "every", the days that would by now have been thinned get fewer samples, of the length
// that they would have been summed to. It prints what the last hour cost, as JSON.
#include <algorithm>
#include <ctime>
#include <fstream>
#include <random>

#include <fmt/format.h>
#include <malloc.h>

#include "fabric/names.hpp"
#include "history/writer.hpp"
#include "tests/support/site.hpp"

namespace weft {
namespace {

constexpr const char* subnet = "mlx5_0:1";

class BusyFabric {
 public:
  explicit BusyFabric(std::string_view shape)
      : site_{shape}, counters_(site_.fabric()->ports().size()) {
    for (mad::PortCounters& port : counters_) port.readings.fill(mad::Reading{});
  }

  discovery::SamplePointer sample(Time now, Duration interval) {
    using enum mad::Counter;
    const Fabric& fabric = *site_.fabric();
    const auto seconds = static_cast<std::uint64_t>(interval / 1s);
    auto next = std::make_shared<discovery::CounterSample>(
        discovery::CounterSample{site_.fabric(), now, now, interval});
    next->ports.reserve(counters_.size());
    for (const PortId id : fabric.ports()) {
      if (!fabric[id].is_cabled()) continue;
      mad::PortCounters& port = counters_[raw(id)];
      port[transmit_bytes]->value += random_() % (50'000'000'000 * seconds);
      port[receive_bytes]->value += random_() % (50'000'000'000 * seconds);
      port[transmit_wait]->value += random_() % (20'000'000 * seconds);
      if (raw(id) % 100 == 1) port[symbol_errors]->value += random_() % (10 * seconds);
      const discovery::PortSample* before = last_ ? &last_->ports[next->ports.size()] : nullptr;
      next->ports.emplace_back(id, before).take(port, now - random_() % 40 * 1ms, Rate{});
    }
    last_ = next;
    return next;
  }

  void add_bounce(WallTime time, std::vector<control::PastEvent>& events) {
    const Fabric& fabric = *site_.fabric();
    const PortId port = last_->ports[random_() % last_->ports.size()].port();
    const std::vector<PortKey> ends = fabric.keys({port, fabric[port].peer});
    const std::string place = cable_name(fabric, port);
    events.push_back(
        {time - 1s, Severity::warning, subnet, {"link-down", place, "went down", "", ends}});
    events.push_back({time, Severity::info, subnet, {"link-up", place, "came up", "", ends}});
  }

 private:
  test::Site site_;
  std::vector<mad::PortCounters> counters_;
  std::mt19937_64 random_;
  discovery::SamplePointer last_;
};

double mebibytes_in_status(std::string_view field) {
  std::ifstream status{"/proc/self/status"};
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field) status >> kibibytes;
  }
  return kibibytes / 1024;
}

void fill(const std::vector<std::string>& words) {
  const Duration length = std::stoi(words[2]) * 24h;
  const Duration interval = std::stoi(words[3]) * 1s;
  const bool writes_every_sample = words.size() > 4;
  const history::Limits limits{31 * 24h, std::int64_t{1000} << 20};
  const auto end = std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now());

  BusyFabric fabric{words[1]};
  history::Writer writer{words[0]};
  std::clock_t last_hour = 0;
  double memory = 0;
  WallTime next_bounce = end - std::chrono::floor<WallTime::duration>(length);
  for (Duration left = length, step = interval; left >= 0s; left -= step) {
    const Time now = Time{} + 1h + length - left;
    history::Backlog backlog;
    const WallTime time = end - std::chrono::floor<WallTime::duration>(left);
    backlog.samples.push_back({subnet, fabric.sample(now, step), time});
    for (; next_bounce <= time; next_bounce += 5min) fabric.add_bounce(next_bounce, backlog.events);
    if (left < 1h) std::ofstream{"/proc/self/clear_refs"} << "5";  // resets the peak
    const double memory_before = left < 1h ? mebibytes_in_status("VmRSS:") : 0;
    const std::clock_t before = std::clock();
    writer.write(backlog, now, limits, [](const Finding& event) { throw Error{event.what}; });
    if (left < 1h) {
      last_hour += std::clock() - before;
      memory = std::max(memory, mebibytes_in_status("VmHWM:") - memory_before);
    }
    const Duration thinned = left > 4 * 24h ? Duration{1h} : left > 12h ? 5min : interval;
    step = writes_every_sample ? interval : std::max(thinned, interval);
  }
  const double percent = 100.0 * static_cast<double>(last_hour) / CLOCKS_PER_SEC / 3600;
  fmt::print("{}\n", Json{{"percent_of_a_core", percent}, {"mebibytes", memory}}.on_one_line());
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  if (argc < 5) {
    fmt::print(stderr, "usage: bench_history FILE SHAPE DAYS INTERVAL_SECONDS [every]\n");
    return 2;
  }
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // as weftd does
  weft::fill({argv + 1, argv + argc});
}
