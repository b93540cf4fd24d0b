// A small fabric whose counters a test advances, sampled into a real history in a folder of its
// own.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "history/reader.hpp"
#include "history/writer.hpp"
#include "tests/support/site.hpp"

namespace weft::test {

class HistoryRig {
 public:
  using Counter = mad::Counter;

  // 2031-03-09 00:00:00 UTC.
  static constexpr WallTime midnight{std::chrono::seconds{1'930'780'800}};
  static constexpr std::uint64_t bytes_a_second = 1'000'000'000;

  explicit HistoryRig(std::string_view shape = "fat2 2 2 2") : site{shape} { restart(); }
  HistoryRig(const HistoryRig&) = delete;
  HistoryRig& operator=(const HistoryRig&) = delete;
  ~HistoryRig() { std::filesystem::remove_all(folder); }

  // As a new weftd, whose first sample has no increments.
  void restart() {
    writer_ = std::make_unique<history::Writer>(path, std::vector{folder + "/events.jsonl"});
    last_.reset();
    sample(0s);
  }

  // Every port sends and receives bytes_a_second, and the samples wait for write().
  void sample(Duration after) {
    now += after;
    wall += std::chrono::floor<WallTime::duration>(after);
    const Fabric& fabric = *site.fabric();
    auto next = std::make_shared<discovery::CounterSample>(
        discovery::CounterSample{site.fabric(), now, now, after});
    for (const PortId id : fabric.ports()) {
      if (!fabric[id].is_cabled()) continue;
      const auto same = last_ ? last_->fabric->find_port(fabric.key(id)) : std::nullopt;
      auto& port = next->ports.emplace_back(id, same ? last_->find(*same) : nullptr);
      add(fabric.key(id), Counter::transmit_bytes, bytes_a_second * (after / 1s));
      add(fabric.key(id), Counter::receive_bytes, bytes_a_second * (after / 1s));
      if (!silent.contains(fabric.key(id))) port.take(counters[fabric.key(id)], now, Rate{});
    }
    last_ = next;
    backlog.samples.push_back({subnet, next, wall, open_findings});
  }

  void add(PortKey port, Counter counter, std::uint64_t amount) {
    const auto [entry, is_new] = counters.try_emplace(port);
    if (is_new) entry->second.readings.fill(mad::Reading{});
    entry->second[counter]->value += amount;
  }

  void write() {
    writer_->write(backlog, now, limits, [this](Finding event) { reports.push_back(event); });
  }

  void run(Duration length, Duration interval) {
    for (Duration done{}; done < length; done += interval) sample(interval);
    write();
  }

  [[nodiscard]] history::PastCounters read(history::Period period, std::size_t steps = 2) const {
    history::PastCounters past{period, steps};
    history::Reader{path}.add_counters(past, [](std::string_view) { return true; });
    return past;
  }

  // With no GUID if the port was not read then.
  [[nodiscard]] history::PastPort read(PortKey key, history::Period period,
                                       std::size_t steps = 2) const {
    for (const history::PastPort& port : read(period, steps).ports) {
      if (port.link.port == key) return port;
    }
    return {};
  }

  Site site;
  std::string folder = make_folder();
  std::string path = folder + "/history.db";
  std::string subnet = "mlx5_0:1";
  history::Limits limits{31 * 24h, 1000 << 20};
  Time now = Time{} + 1h;
  WallTime wall = midnight;
  std::map<PortKey, mad::PortCounters> counters;
  std::set<PortKey> silent;
  std::set<std::string> open_findings;
  history::Backlog backlog;
  std::vector<Finding> reports;

 private:
  // In memory if possible, as every write is synced.
  static std::string make_folder() {
    std::string name = "/dev/shm/weft history?XXXXXX";
    if (::mkdtemp(name.data()) != nullptr) return name;
    name = std::filesystem::temp_directory_path() / "weft history?XXXXXX";
    return ::mkdtemp(name.data());
  }

  std::unique_ptr<history::Writer> writer_;
  discovery::SamplePointer last_;
};

}  // namespace weft::test
