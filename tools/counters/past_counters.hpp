// weft counters --since: each port's errors, traffic and congestion during a time that has passed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/past/past.hpp"

namespace weft {

struct PastCountersOrder {
  PastFlags when;
  std::string socket;
  FabricSource source;
  std::vector<std::string> nodes;
  std::string order;  // errors, traffic or name
  std::optional<std::size_t> top;
};

// Throws Error if there is no sample of that time.
void show_past_counters(const PastCountersOrder& order, Console& console);

}  // namespace weft
