// A host sees only the subnets that it has a port in, which in a ring are two cables. This keeps a
// comparison from calling gone what is merely out of sight.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "fabric/formats/cable_list.hpp"
#include "ib/problem.hpp"

namespace weft {

// From where a fabric was seen.
struct Sight {
  std::set<PortKey> ports;  // with or without a link
  bool whole_hosts{};       // every port of their hosts was looked at
  std::set<Guid> gone;      // adapters that are known to be lost, and not just cut off
};

// Nothing unless each dump is evidently what one host saw: all its subnets reach its origin's host.
std::optional<Sight> sight_of_dumps(std::span<const Fabric* const> dumps);

// `after`, with what `before` has out of sight taken to be unchanged. That includes the host behind
// a pulled cable. A note says how much that is.
Fabric with_what_is_out_of_sight(const Fabric& before, const Fabric& after, const Sight& sight,
                                 std::vector<Problem>& notes);
// Where there is no switch, only the rows that have an end on a host that looked.
CableList rows_in_sight(CableList intended, const Fabric& actual, const Sight& sight,
                        std::vector<Problem>& notes);

}  // namespace weft
