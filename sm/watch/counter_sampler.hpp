// Reads the counters of every port in small bursts, so that the event loop stays free for the SM.
// Agents that keep silent are asked last, and only some of them each time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "discovery/counter_sample.hpp"

namespace weft::watch {

// For the window that carries the samples. A port that is missed is read again in the next sample.
inline constexpr mad::WindowLimits sampling_limits{.in_flight = 64, .retries = 1};

// How many times longer the samples are apart on this fabric: 1 up to 5,000 ports with a link.
double interval_scale(const Fabric& fabric);

class CounterSampler {
 public:
  struct Hooks {
    std::function<std::shared_ptr<const Fabric>()> fabric;
    std::function<bool()> is_busy;  // the SM has work that comes first
    std::function<void(const discovery::SamplePointer&)> on_sample;
  };

  CounterSampler(mad::Window& window, Hooks hooks);

  void start(Duration interval);
  // Drops the sample under way, and the last one.
  void stop();
  [[nodiscard]] bool is_running() const { return next_ != nullptr; }
  [[nodiscard]] const discovery::SamplePointer& last() const { return last_; }

 private:
  struct KnownAgent {
    Lid lid{};
    std::optional<mad::CounterSupport> support;
    unsigned misses{};  // samples in a row in which it was asked, and gave nothing
    std::uint64_t seen_in{}, asked_in{};
  };

  // The ports of one agent, as a range of the sample's.
  struct Job {
    PortId end_port{};
    std::size_t first{}, count{};
    KnownAgent* agent{};
  };

  void burst();
  std::size_t add_node(NodeId node);
  std::size_t add_agent(PortId end_port, std::size_t first);
  [[nodiscard]] const discovery::PortSample* earlier(PortId port) const;
  void ask(const Job& job);
  void read_ports(const Job& job);
  void forget_readings(const Job& job);
  void drop_moved_agents();
  void finish();

  Executor& executor_;
  Hooks hooks_;
  mad::Batch batch_;
  Alarm alarm_;
  std::map<PortKey, KnownAgent> agents_;
  std::uint64_t number_{};
  discovery::SamplePointer last_;

  // The sample under way.
  std::shared_ptr<discovery::CounterSample> next_;
  std::uint32_t next_node_{};
  std::vector<Job> asked_, silent_;
  Time last_burst_{};
};

}  // namespace weft::watch
