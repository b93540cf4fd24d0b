// What the commands that look back share: their flags, finding this host's history, and saying
// when it has none.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "history/reader.hpp"
#include "tools/cli/source.hpp"

namespace weft {

WallTime wall_now();

struct PastFlags {
  // --since, --until and --history. `since_help` says what the command does with the past.
  void declare(Options& options, std::string since_help);

  [[nodiscard]] bool is_given() const { return !since.empty() || !until.empty() || !file.empty(); }
  // Up to now at the most. Throws Error without --since, or if that is in the future.
  [[nodiscard]] history::Period period() const;

  std::string since, until, file;
};

// A stretch of time in which nothing on this host sampled a subnet.
struct Unwatched {
  std::string subnet;  // empty if the history has only one
  history::Period period;
  std::vector<std::string> masters;  // the other SMs, whose hosts may have that time
};

// The histories of all the daemons of this host. Keep it only while reading. Calls throw Error.
class Past {
 public:
  // From the file if one is named, or else those of the daemons at the socket, running or not.
  // `source` chooses the subnets.
  Past(const std::string& file, std::string socket, FabricSource source);

  [[nodiscard]] const std::list<history::Reader>& readers() const { return readers_; }
  // Whether the user has chosen this subnet. Events of no subnet are always chosen.
  [[nodiscard]] bool is_chosen(std::string_view subnet) const;

  // Every node that the history knows, also those that have left.
  [[nodiscard]] Fabric fabric() const;
  [[nodiscard]] history::PastCounters counters(history::Period period,
                                               std::size_t most_steps) const;
  // Only the ports that counted errors, without their traffic.
  [[nodiscard]] history::PastCounters errors(history::Period period) const;
  [[nodiscard]] std::vector<history::Watch> watches() const;
  // The whole period, if nothing was ever watched.
  [[nodiscard]] std::vector<Unwatched> unwatched(history::Period period) const;

  // For a period of which there is no sample. It says what there is, or on which host to look.
  [[nodiscard]] Problem nothing_of(history::Period period, Console& console) const;
  // Puts the master's host before the cure, if that can be found out.
  [[nodiscard]] Problem with_advice(Problem problem, Console& console) const;

 private:
  [[nodiscard]] history::PastCounters filled(history::PastCounters counters) const;
  [[nodiscard]] Unwatched gap_of(std::string subnet, history::Period period) const;

  std::string socket_;
  FabricSource source_;
  std::list<history::Reader> readers_;
};

Problem not_watched(const Unwatched& gap);
Json gaps_json(const std::vector<Unwatched>& gaps);
// Nothing if no record was damaged.
std::vector<Problem> damage_in(const history::PastCounters& counters);
// "SymbolErrorCounter +12, LinkDownedCounter +1".
std::string errors_text(const history::PastPort& port);

}  // namespace weft
