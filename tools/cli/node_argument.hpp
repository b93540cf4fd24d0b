#pragma once

#include "tools/cli/options.hpp"

namespace weft {

// Lets an argument that names a node be an IPoIB address too: the command gets the port's GUID.
Options::Option& or_ipoib_address(Options::Option& option);

}  // namespace weft
