// Detects links that keep going down. Routes avoid such a link between switches, for twice as long
// each time. Links that are bad in other ways, as bad_links.hpp decides, are held here too.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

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

  // For a monitor, which has no routes to change.
  void only_report() { reroutes_ = false; }

  // The hold doubles each time that a link turns out to be still bad. It ends if the link goes
  // down.
  [[nodiscard]] Duration next_bad_hold(const Fabric& fabric, PortId end, Duration first,
                                       Time now) const;
  void hold_bad(const Fabric& fabric, PortId end, Problem problem, Duration hold, Time now);
  // These two return false if the link is not held.
  bool extend_bad(const Fabric& fabric, PortId end, Time now);
  bool release_bad(const Fabric& fabric, PortId end, Time now);
  // True the first time that a bad link has to stay in the routes.
  bool note_kept(const Fabric& fabric, PortId end);
  [[nodiscard]] std::vector<PortKey> bad(Time now) const;
  // The problems of the bad links whose hold has ended, each once.
  std::vector<Problem> take_ended_bad(Time now);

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

  Record* held_as_bad(const Fabric& fabric, PortId end, Time now);

  // By a cable's lower end if it flaps, and by its higher end if it is bad, since it may do both.
  std::map<PortKey, Record> records_;
  std::set<PortKey> kept_;
  bool reroutes_ = true;
  Time last_tidied_{};
};

}  // namespace weft::sm
