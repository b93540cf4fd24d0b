// weft ipoib plan, which addresses a switchless cluster.
#pragma once

#include <memory>

#include "tools/cli/command.hpp"

namespace weft::ipoib {

std::unique_ptr<Command> plan_command();

}  // namespace weft::ipoib
