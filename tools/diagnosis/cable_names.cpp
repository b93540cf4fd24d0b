#include "tools/diagnosis/cable_names.hpp"

#include "discovery/cables.hpp"
#include "tools/cli/live_subnet.hpp"

namespace weft::diagnosis {

std::vector<Finding> with_cables_named(std::vector<Finding> findings,
                                       std::span<const SeenSubnet> subnets, Console& console) {
  for (const SeenSubnet& subnet : subnets) {
    if (!subnet.live) continue;
    mad::Batch batch{subnet.live->session().window()};
    for (Finding& finding : findings) {
      discovery::name_cable(batch, subnet.fabric, finding.what,
                            [&finding](Problem named, auto) { finding.what = std::move(named); });
    }
    subnet.live->run(batch, "Reading cables", console);
  }
  return findings;
}

}  // namespace weft::diagnosis
