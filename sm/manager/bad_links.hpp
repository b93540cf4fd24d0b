// Takes a bad link between switches out of the routes for a time, unless it is the only way, or a
// switch would lose too much of its capacity. Which links are bad is judged in sm/watch.
#pragma once

#include <cstdint>

#include "base/time.hpp"
#include "ib/ids.hpp"

namespace weft::sm {

class SmContext;

struct BadLink {
  // The values are stored in records.
  enum class Reason : std::uint8_t { errors, slow, no_longer_slow };

  PortKey end;
  Reason reason{};
  Duration first_hold{};
};

// True if the routes have to change. To tell of a link that is avoided starts its time anew.
bool note_bad_link(SmContext& context, const BadLink& link);
// Before each plan: lets back the links that may no longer be avoided, and reports those that are
// tried again.
void review_bad_links(SmContext& context);

}  // namespace weft::sm
