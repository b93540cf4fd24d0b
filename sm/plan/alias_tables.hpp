// The GUID tables that carry alias GUIDs.
#pragma once

#include "fabric/aliases.hpp"
#include "fabric/held.hpp"

namespace weft::plan {

// The writes that are due, those that clear an alias that was given up too.
Wave alias_writes(const Fabric& fabric, const Aliases& aliases, const Held& held);

}  // namespace weft::plan
