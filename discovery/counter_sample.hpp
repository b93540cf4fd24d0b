// One reading of the counters of every port of a subnet, with what each has counted since the
// reading before. A sample never changes once it is handed out, so any thread may read it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/fabric.hpp"
#include "mad/performance.hpp"

namespace weft::discovery {

class PortSample {
 public:
  // A port that has not answered. It keeps the readings of `before`, if there is one, so that its
  // next answer can be compared with them.
  explicit PortSample(PortId port, const PortSample* before = nullptr);

  // Takes the port's answer, and works out the increments. `rate` is that of its link.
  void take(const mad::PortCounters& read, Time now, Rate rate);

  [[nodiscard]] PortId port() const { return port_; }
  [[nodiscard]] bool answered() const { return answered_; }
  // As the device gave it. Nothing if the port did not answer, or lacks the counter.
  [[nodiscard]] std::optional<mad::Reading> reading(mad::Counter counter) const;
  [[nodiscard]] std::optional<mad::PortCounters> counters() const;

  // The monotonic time that the increments cover, which is longer after a missed answer. It is zero
  // if the port did not answer, or never had before.
  [[nodiscard]] Duration span() const { return std::chrono::milliseconds{span_ms_}; }
  // Nothing where it is not known, which is never the same as 0. An error counter that was cleared,
  // wrapped or became saturated gives what it is sure to have counted. Any other gives nothing
  // then.
  [[nodiscard]] std::optional<std::uint64_t> increment(mad::Counter counter) const;
  // Whether any error counter has an increment above 0.
  [[nodiscard]] bool has_new_errors() const;

 private:
  static constexpr std::size_t error_count = raw(mad::Counter::transmit_wait);

  void measure(const mad::PortCounters& read, Rate rate);

  std::array<std::uint64_t, mad::counter_count> values_{};
  std::array<std::uint64_t, mad::counter_count - error_count> traffic_increments_{};
  std::array<std::uint32_t, error_count> error_increments_{};
  Time read_at_{};
  PortId port_{};
  std::uint32_t span_ms_{};
  std::uint32_t present_{}, saturated_{}, measured_{};  // a bit for each counter
  bool answered_{};
};

struct CounterSample {
  std::shared_ptr<const Fabric> fabric;  // never null
  Time began{}, ended{};
  Duration interval{};            // the time from one sample to the next, on a fabric of this size
  std::vector<PortSample> ports;  // the external ports whose link is up, in the order of their ids

  // Null if the port is not among them.
  [[nodiscard]] const PortSample* find(PortId port) const;
};

using SamplePointer = std::shared_ptr<const CounterSample>;

}  // namespace weft::discovery
