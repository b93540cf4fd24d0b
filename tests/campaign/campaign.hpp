// One seed drives several SMs through a storm of faults, and then through a calm in which the
// subnet must come right. Everything follows from the seed, so a failure replays exactly.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tests/sim/network.hpp"

namespace weft::campaign {

struct Options {
  std::uint64_t seed = 1;
  bool tell{};  // keep the story
  // Alters packets on the wire, as a bug in the manager would.
  std::function<bool(const sim::Port& sender, sim::Datagram&)> bug;
};

struct Report {
  std::string failures;  // a line each; empty if the seed passed
  std::string story;     // each fault, and each line of each SM's log, with its time
};

Report run(const Options& options);

}  // namespace weft::campaign
