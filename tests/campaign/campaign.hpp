// One seed drives several SMs through random faults and chores, through a quiet time in which the
// subnet must recover, and then through a day's chores. Everything follows from the seed, so a
// failure replays exactly.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tests/scenario/rig/sm.hpp"

namespace weft::campaign {

struct Options {
  std::uint64_t seed = 1;
  bool keeps_trace{};  // fill in Report::story
  Duration time_to_recover = 120s;
  // Alters packets on the wire, as a bug in the manager would.
  std::function<bool(const sim::Port& sender, sim::Datagram&)> bug;
  // Sees each SM just before it starts, and may alter its disk as a bug would have.
  std::function<void(scenario::Sm&)> before_start;
};

struct Report {
  std::string failures;  // a line each; empty if the seed passed
  std::string story;     // each fault, and each line of each SM's log, with its time
};

Report run(const Options& options);

// Gives the seeds to `take` on all cores, until it returns false.
void share_out_seeds(std::uint64_t first, std::uint64_t count,
                     const std::function<bool(std::uint64_t seed)>& take);

}  // namespace weft::campaign
