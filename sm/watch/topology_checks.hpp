// Runs the doctor's checks of nodes and links, and compares each link with how it ran before. They
// are costly on a large fabric, so they run off the event loop, and only if what they read differs.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "fabric/fabric.hpp"
#include "ib/problem.hpp"
#include "sm/manager/watch_memory.hpp"

namespace weft::watch {

struct TopologyVerdict {
  std::vector<Finding> findings;    // no notes
  std::vector<PortKey> slow_links;  // an end of each that is far slower than its parallel ones
  std::vector<SlowedLink> slowed;
};

class TopologyChecks {
 public:
  // `source` names the local port.
  explicit TopologyChecks(std::string source) : source_{std::move(source)} {}

  // Takes what an earlier run or another SM has known.
  void recall(std::span<const SlowedLink> slowed);

  // Nothing if the last verdict still holds. The SMs are checked too if they are given.
  std::optional<TopologyVerdict> run(const Fabric& fabric,
                                     const std::optional<std::vector<KnownSm>>& managers);

 private:
  struct KnownLink {
    PortKey far;
    LinkMode best;
    bool is_slowed{};
  };

  void compare_rates(const Fabric& fabric, TopologyVerdict& verdict);

  std::string source_;
  std::optional<std::size_t> digest_;
  std::map<PortKey, KnownLink> links_;  // by the end with the lower key
};

}  // namespace weft::watch
