#pragma once

#include "tools/cli/command.hpp"

namespace weft::lab {

// The subcommands for use inside a lab.
Commands hands_on_commands();

}  // namespace weft::lab
