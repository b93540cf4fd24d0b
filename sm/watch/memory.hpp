// What the watch keeps across restarts, besides the open findings, which the events show.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ib/link.hpp"

namespace weft::watch {

using LinkEnds = std::array<PortKey, 2>;  // the lower key first

// A link that has run faster than it does.
struct SlowedLink {
  LinkEnds ends;
  LinkMode best;

  bool operator==(const SlowedLink&) const = default;
};

// Where a cable has had errors.
struct FaultyCable {
  LinkEnds ends;
  std::string place, part, serial;

  bool operator==(const FaultyCable&) const = default;
};

struct Memory {
  std::vector<SlowedLink> slowed;
  std::vector<FaultyCable> faulty;  // the oldest first

  bool operator==(const Memory&) const = default;
};

}  // namespace weft::watch
