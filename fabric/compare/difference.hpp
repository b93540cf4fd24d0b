// Compares a topology with an earlier one, or with the cabling that a site intends.
#pragma once

#include <string>
#include <vector>

#include "fabric/compare/sight.hpp"
#include "fabric/draft.hpp"
#include "fabric/formats/cable_list.hpp"
#include "ib/problem.hpp"

namespace weft {

// The codes are node-gone, node-new, node-replaced, node-renamed, cable-gone, cable-new,
// cable-moved, link-degraded and link-improved. One cause is one change: the cables of a node that
// is gone or new are not listed. LIDs are not compared.
// What only adds or improves has Severity::info, and the ports are those of the later fabric.
using Change = Finding;

// Warnings come first.
std::vector<Change> difference(const Fabric& before, const Fabric& after);
// A list may cover part of a fabric: only switches that it names can have a cable-new.
std::vector<Change> difference(const CableList& intended, const Fabric& actual);

// Against a file that is a dump or a cable list. What its reader had to work around is added to
// `problems`. `names` rename the nodes of a dump, and `given` name them as weftd does. Throws Error
// if the file is neither.
// With a `sight`, what is out of it is not compared, and `problems` gets a not-compared.
std::vector<Change> difference_from_file(const std::string& path, const Fabric& actual,
                                         std::vector<Problem>& problems, const NameMap& names = {},
                                         const std::optional<Sight>& sight = {},
                                         const NameMap& given = {});

}  // namespace weft
