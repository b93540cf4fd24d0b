// Turns events into what went wrong, and from when to when.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "control/messages.hpp"
#include "history/times.hpp"

namespace weft::history {

struct Incident {
  Finding finding;  // as it was first reported
  WallTime since;
  std::optional<WallTime> until;  // nothing if it has not ended
  std::size_t count = 1;          // of the times that it happened in between
};

// Those that touch the period, the gravest first and then the earliest. The events are in the order
// in which they happened, and may reach beyond both ends of the period.
//
// A finding lasts from the event that raises it to the one that clears it, and a link or a node
// that went away, or left the routes, is out until it comes back. If it never does, it counts only
// in the period in which it went. Any other warning or error lasts a moment.
std::vector<Incident> incidents_in(Period period, std::span<const control::PastEvent> events);

}  // namespace weft::history
