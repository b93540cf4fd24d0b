// Detects links that keep going down. Routes avoid such a link between switches, for twice as long
// each time.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "base/time.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"
#include "sm/manager/stored_state.hpp"

namespace weft::sm {

class FlappingLinks {
 public:
  static constexpr std::size_t downs_to_flap = 3;
  static constexpr Duration flap_period = 60s;
  static constexpr Duration first_hold = 30s;
  static constexpr Duration longest_hold = 16min;

  // Returns a problem to report if the cable has just begun to count as flapping.
  std::optional<Problem> on_link_down(const Fabric& fabric, PortId end, Time now);

  [[nodiscard]] std::set<PortKey> avoided(Time now) const;
  [[nodiscard]] std::vector<Problem> problems(Time now) const;
  [[nodiscard]] std::optional<Time> next_release(Time now) const;

  // The cables that are avoided, for the other SMs and the next run. Each that is taken from those
  // is avoided for its whole period again, as clocks cannot be compared.
  using Held = std::map<PortKey, Quarantine>;
  [[nodiscard]] Held held(Time now) const;
  void hold_too(const Held& cables, Time now);
  void hold_only(const Held& cables, Time now);

 private:
  struct Record {
    std::deque<Time> downs;  // the last few
    Duration hold{};
    Time release{};
    Problem problem;
  };

  std::map<PortKey, Record> records_;
  Time last_tidied_{};
};

}  // namespace weft::sm
