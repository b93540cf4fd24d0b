// Waits until the daemons of a simulated cluster have caught up with its cables, so that a script's
// next command sees the change on any host.
#pragma once

#include <functional>
#include <span>

#include "base/time.hpp"
#include "tools/cli/console.hpp"
#include "tools/lab/lab_folder.hpp"

namespace weft::lab {

// The `ports` have all been plugged in, or all pulled. It gives up after a while, with a note.
void wait_for_cluster(std::span<const LabHost> hosts, std::span<const PortKey> ports, bool plugged,
                      const std::function<void(Duration)>& pause, Console& console);

}  // namespace weft::lab
