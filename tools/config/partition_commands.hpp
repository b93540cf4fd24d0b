// weft config check and weft config export, which look a config's members up in a fabric.
#pragma once

#include <memory>

#include "tools/cli/command.hpp"

namespace weft {

std::unique_ptr<Command> check_config_command();
std::unique_ptr<Command> export_config_command();

}  // namespace weft
