// The nodes and cables that the history speaks of. They are kept for as long as its records are, so
// a port that has left the fabric still has its name.
#pragma once

#include <optional>
#include <vector>

#include "fabric/draft.hpp"
#include "history/record.hpp"

namespace weft::history {

// A node's or a link's tick is brought up to date this often, and not with every sample.
inline constexpr Milliseconds names_refresh = 6h;

struct Link {
  PortKey port;
  std::optional<PortKey> peer;
};

// Stores what is new in the fabric. Returns the ids by PortId, with 0 for a port without a link.
std::vector<LinkId> store_names(const Database& database, const Fabric& fabric, Tick now);
// Deletes what was last seen before then.
void forget_names(const Database& database, Tick before);

LinkId last_link_id(const Database& database);
// By id. An id that is not in use has a port with no GUID.
std::vector<Link> read_links(const Database& database);
// Adds the nodes, each with the cables that it had last.
void read_nodes(const Database& database, Draft& draft);

}  // namespace weft::history
