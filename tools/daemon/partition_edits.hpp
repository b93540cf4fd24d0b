// weft partitions add, remove, create, delete and reset.
#pragma once

#include "control/messages.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"

namespace weft {

Commands partition_subcommands();

// The part of `weft partitions` that says what came from commands.
void print_partition_edits(const control::SubnetReport& subnet, Console& console);

// Sends a request that changes what is stored, and prints what it did or would do.
Exit request_change(const DaemonTarget& target, const control::Request& request, Console& console);

}  // namespace weft
