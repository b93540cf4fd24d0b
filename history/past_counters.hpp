// What the ports counted during a period: in all, and in each of a few equal steps of time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "history/names.hpp"
#include "history/times.hpp"

namespace weft::history {

// Amounts, with the time for which each is known. A rate is never made from the wall clock.
template <typename Number>
struct Traffic {
  Number sent{}, received{}, seconds{};  // bytes
  Number waited{}, wait_seconds{};       // ticks

  // For a second. Nothing where the counter was not read, which is not the same as 0.
  [[nodiscard]] std::optional<double> send_rate() const { return rate(sent, seconds); }
  [[nodiscard]] std::optional<double> receive_rate() const { return rate(received, seconds); }
  [[nodiscard]] std::optional<double> wait_rate() const { return rate(waited, wait_seconds); }

 private:
  static std::optional<double> rate(double amount, double time) {
    return time > 0 ? std::optional{amount / time} : std::nullopt;
  }
};

struct Step {
  Traffic<float> traffic;
  std::optional<float> errors;  // nothing if the port was not read
};

struct PastPort {
  Link link;
  Traffic<double> traffic;
  Counts errors{};                    // by mad::Counter
  std::optional<Period> errors_time;  // all of them were counted within this
  bool saturated{};                   // so there may have been more
  std::vector<Step> steps;

  [[nodiscard]] std::uint64_t all_errors() const;
  [[nodiscard]] std::uint64_t cable_errors() const;
};

struct PastCounters {
  // Chooses a round step, of which at most `most_steps` cover the period.
  PastCounters(Period whole, std::size_t most_steps);

  Period period;
  bool with_traffic = true;  // without it the ports are only those with errors, which is quicker
  Milliseconds step{};
  WallTime first_step;  // at or before the start of the period
  std::size_t step_count{};
  std::vector<PastPort> ports;  // those that were read during the period
  // The longest period of a record that lies partly outside, and whose traffic was divided by time.
  Milliseconds divided{};
  std::size_t damaged_records{};
};

using SubnetChoice = std::function<bool(std::string_view subnet)>;

// Reads traffic from the coarsest records that fit the steps, and errors from the finest.
void read_counters(const Database& database, const SubnetChoice& is_chosen, PastCounters& past);

}  // namespace weft::history
