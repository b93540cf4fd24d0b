// Reads the history's file directly, so a query costs the daemon nothing, and needs none.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "history/past_counters.hpp"

namespace weft::history {

// Where the history is in a state directory.
inline std::string directory_in(const std::string& state) { return state + "/history"; }
inline std::string file_in(const std::string& state) { return directory_in(state) + "/history.db"; }
// A daemon leaves a symbolic link to its history here, for those who know only its socket.
inline std::string link_beside(const std::string& socket) { return socket + ".history"; }

// A stretch of time in which a subnet was sampled without a break.
struct Watch {
  std::string subnet;
  Guid subnet_guid{};  // the same for all local ports in that subnet
  Period period;
  Milliseconds interval{};
};

// All that it reads is from one moment. Keep it only briefly, as the log grows meanwhile. Every
// call throws Error.
class Reader {
 public:
  explicit Reader(const std::string& path);

  [[nodiscard]] const std::string& path() const { return database_.path(); }

  void add_nodes(Draft& draft) const;
  // Those of which nothing has been deleted.
  [[nodiscard]] std::vector<Watch> watches() const;
  // In the order of their times. With no codes, of every code.
  [[nodiscard]] std::vector<control::PastEvent> events(Period period, Severity least,
                                                       const std::vector<std::string>& codes) const;
  // What incidents_in() needs: the period's warnings, and all that begins or ends a lasting fault.
  [[nodiscard]] std::vector<control::PastEvent> events_for_incidents(Period period) const;
  // The SMs that were the master during a gap, as far as their shared events tell.
  [[nodiscard]] std::vector<std::string> other_masters(Period gap,
                                                       const SubnetChoice& is_chosen) const;
  // Adds the ports of the chosen subnets, for the period and the steps that `past` has.
  void add_counters(PastCounters& past, const SubnetChoice& is_chosen) const;

 private:
  Database database_;
  bool is_empty_{};
};

// The parts of the period that none of the watches covers. A watch that ended less than two samples
// ago counts as going on.
std::vector<Period> gaps_in(Period period, std::vector<Watch> watches, WallTime now);

}  // namespace weft::history
