// Answers `weft sms`, `groups`, `partitions` and `path` without a daemon and under any SM, by
// asking the devices and the SA.
#pragma once

#include <cstdint>

#include "control/messages.hpp"
#include "tools/cli/source.hpp"

namespace weft {

// Adds the subnet's report to the reply, and notes of what could not be seen. An `sa_key` of 0 asks
// the SA as any host does. Throws Error for a node that is not there.
void answer_from_fabric(const SeenSubnet& seen, const control::Request& request,
                        std::uint64_t sa_key, control::Reply& reply, Console& console);

}  // namespace weft
