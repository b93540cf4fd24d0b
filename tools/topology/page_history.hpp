// The past of each cable, as JSON for the map. page/past.js reads it.
#pragma once

#include "tools/past/past.hpp"

namespace weft {

// Nothing if this host has no sample of the period. The more ports there are, the longer is a step
// of the plots, so that they add at most about 5 MB to the page.
std::optional<Json> page_history(const Fabric& fabric, const Past& past, history::Period period);

}  // namespace weft
