#pragma once

#include <vector>

#include "fabric/fabric.hpp"
#include "ib/problem.hpp"

namespace weft::discovery {

// What a look could not see, and why: each with the cable that leads there.
std::vector<Problem> gaps_in(const Fabric& fabric);
// The same for one port that has a gap.
Problem gap_at(const Fabric& fabric, PortId port);

}  // namespace weft::discovery
