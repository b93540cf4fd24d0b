// One side's part in a test, from connecting to trading outcomes.
#pragma once

#include "tools/perf/connection.hpp"

namespace weft::perf {

// Throws Error.
Result take_part(Side side, const Request& request, Channel& channel);

}  // namespace weft::perf
