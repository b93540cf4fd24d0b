// Writes partitions as OpenSM's partitions.conf.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "fabric/fabric.hpp"
#include "fabric/memberships.hpp"
#include "ib/problem.hpp"

namespace weft::partitions {

struct Export {
  std::string text;
  std::vector<Problem> notes;  // what the file cannot say; they are in it as comments too
};

// Names and switch ports become the GUIDs that they select in this fabric.
Export export_to_opensm(const Fabric& fabric, const config::Access& access);

// Whether a member depends on the names or the cables of the fabric.
bool needs_fabric(const config::Access& access);

// The partitions that give each port the keys that it has, for a fabric that another SM set up.
config::Access access_as_found(const Fabric& fabric, const Memberships& memberships);

}  // namespace weft::partitions
