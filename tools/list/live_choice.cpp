#include "tools/list/live_choice.hpp"

#include "fabric/resolve.hpp"

namespace weft {

std::vector<ChosenSubnet> choose_subnets(const FabricSource& source,
                                         const std::vector<std::string>& names, Console& console) {
  std::vector<SeenSubnet> seen = source.subnets(console);
  const Fabric whole = merged_fabric(seen, console);
  for (const std::string& words : names) resolve_all(whole, words);

  std::vector<ChosenSubnet> chosen;
  for (SeenSubnet& subnet : seen) {
    std::vector<std::string> here;
    for (const std::string& words : names) {
      if (!places_named(subnet.fabric, words).empty()) here.push_back(words);
    }
    if (names.empty() || !here.empty()) chosen.push_back({std::move(subnet), std::move(here)});
  }
  return chosen;
}

}  // namespace weft
