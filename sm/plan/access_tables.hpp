// One port's P_Key table: where its blocks are, what they hold, and which key takes which index.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fabric/held.hpp"

namespace weft::plan {

// By index, and as long as the port's capacity. A free slot is not is_valid().
using PKeyTable = std::vector<PKey>;

// `port` is an end port, or an external port of a switch.
std::vector<BlockPlace> pkey_places(const Fabric& fabric, PortId port);
// Nothing unless every block is known.
std::optional<PKeyTable> held_pkeys(const Fabric& fabric, PortId port, const Held& held);
PKeyTable empty_pkeys(const Fabric& fabric, PortId port);
void append_pkey_writes(const Fabric& fabric, PortId port, const PKeyTable& table, const Held& held,
                        std::vector<BlockWrite>& writes);

// Makes the table hold just these keys, and returns those for which it has no room. A partition
// that the table has already keeps its index, since live queue pairs hold the index and not the
// key. The default partition is never the one left out.
std::vector<PKey> place_keys(PKeyTable& table, std::span<const PKey> keys);

}  // namespace weft::plan
