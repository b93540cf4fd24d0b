// An administrator's order to drain or undrain switches and cables.
#pragma once

#include <vector>

#include "ib/ids.hpp"

namespace weft::sm {

struct DrainOrder {
  std::vector<PortKey> places;  // port 0 stands for a whole switch
  bool undrains{};
  bool dry_run{};
  bool with_hosts{};  // the hosts that are cabled to a place may go on using it
};

}  // namespace weft::sm
