// Every command of `weft`.
#pragma once

#include "tools/cli/command.hpp"

namespace weft {

Commands all_commands();

// Look
std::unique_ptr<Command> hosts_command();
std::unique_ptr<Command> switches_command();
std::unique_ptr<Command> links_command();

// Diagnose

// Ask the daemon

// The data plane

// Without hardware
std::unique_ptr<Command> route_command();
std::unique_ptr<Command> config_command();

}  // namespace weft
