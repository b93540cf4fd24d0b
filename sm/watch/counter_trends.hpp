// Tells faults from the noise that every fabric has, by what the counters do over several samples.
// What passes is put to the doctor's check of counters, which words the findings.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "discovery/counter_sample.hpp"
#include "ib/problem.hpp"

namespace weft::watch {

struct CounterVerdict {
  std::vector<Finding> findings;
  std::vector<PortKey> bad_links;  // an end of each link between switches whose errors stay high
};

// Whether a counter of the port's errors is saturated, so that it shows no new ones.
bool is_blind(const discovery::PortSample& port);
// Whether any node but the local one has given its counters.
bool has_remote_answer(const discovery::CounterSample& sample);

class CounterTrends {
 public:
  CounterVerdict judge(const discovery::CounterSample& sample, unsigned bad_errors_a_minute);

 private:
  // Whether something was so in each of the last eight samples, the latest in the lowest bit.
  using Recent = std::uint8_t;

  struct Trend {
    double errors{};  // older ones count for less
    std::vector<Time> downs;
    Recent high{}, refusing{};
    std::array<Recent, 2> congested{};  // at each end
  };

  class Cable;

  void check_silence(const discovery::CounterSample& sample, std::vector<Finding>& findings);

  std::map<PortKey, Trend> trends_;  // by a cable's end with the lower id
  Time last_judged_{};
  unsigned silent_samples_{};
};

}  // namespace weft::watch
