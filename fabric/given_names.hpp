// Names a fabric's nodes as weftd does. Unlike renamed(), it leaves their descriptions as they are.
#pragma once

#include "fabric/fabric.hpp"
#include "ib/name_map.hpp"

namespace weft {

Fabric with_given_names(Fabric fabric, const NameMap& names);

}  // namespace weft
