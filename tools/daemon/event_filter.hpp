// Which events `weft events` shows.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/past/past.hpp"

namespace weft {

class EventFilter {
 public:
  // --node, --code and --severity.
  void declare(Options& options);

  [[nodiscard]] bool names_nodes() const { return !nodes_.empty(); }
  // Looks the nodes up among those that the history knows, or else in the live fabric, which a host
  // that has never been the master needs. Throws Error.
  void find_nodes(const Fabric& known, const FabricSource& source, Console& console);

  [[nodiscard]] bool admits(const control::PastEvent& event) const;

  history::Period period = history::all_time;
  Severity least = Severity::info;
  std::vector<std::string> codes;  // empty for any

 private:
  void add_codes(const std::string& typed);
  void add_ports(const Fabric& fabric, const std::string& words);

  std::vector<std::string> nodes_;
  std::set<PortKey> ports_;
};

}  // namespace weft
