#pragma once

#include <cstdint>
#include <map>

#include "ib/ids.hpp"

namespace weft {

// Alias GUIDs: for each port GUID, the alias at each index of its GUID table, from 1.
using Aliases = std::map<Guid, std::map<std::uint8_t, Guid>>;

}  // namespace weft
