// The format of the history's database. docs/history.md gives its limits.
//
// Counters are kept in records, each of which holds all the ports of one subnet for one stretch of
// time. Records are ordered and aged by their tick: the milliseconds for which a weftd has run with
// this database. The wall clock only says where a record is shown, so a jump of it deletes nothing.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "control/messages.hpp"
#include "history/database.hpp"

namespace weft::history {

inline constexpr std::int64_t format_version = 1;

using Milliseconds = std::chrono::milliseconds;
using Tick = std::int64_t;

// A tier's records are summed into the next one's, except for the last tier of each kind.
enum class Tier : std::uint8_t {
  traffic_samples,
  traffic_minutes,
  traffic_hours,
  error_samples,
  error_minutes,
  error_hours,
  events
};

struct TierRule {
  Milliseconds
      period;  // of the wall clock, within which a record's samples ended; 0 for one sample
  Milliseconds longest_kept;
  unsigned percent;  // of the disk space, so that a flood in one tier empties no other
};

inline constexpr std::array<TierRule, 7> tier_rules{{{0ms, 24h, 13},
                                                     {5min, 7 * 24h, 27},
                                                     {1h, Milliseconds::max(), 39},
                                                     {0ms, Milliseconds::max(), 7},
                                                     {5min, Milliseconds::max(), 4},
                                                     {1h, Milliseconds::max(), 3},
                                                     {0ms, Milliseconds::max(), 5}}};

constexpr const TierRule& rule_of(Tier tier) { return tier_rules.at(raw(tier)); }
constexpr bool holds_traffic(Tier tier) { return tier < Tier::error_samples; }
constexpr bool has_coarser(Tier tier) { return rule_of(tier).period < 1h && tier != Tier::events; }
constexpr bool has_finer(Tier tier) { return rule_of(tier).period > 0ms; }
constexpr Tier coarser(Tier tier) { return static_cast<Tier>(raw(tier) + 1); }
constexpr Tier finer(Tier tier) { return static_cast<Tier>(raw(tier) - 1); }

// The start of the period that a record which ends then belongs to.
constexpr WallTime period_start(WallTime end, Milliseconds period) {
  return WallTime{(end - 1ms).time_since_epoch() / period * period};
}

// False for a database that has no tables yet. Throws Error if it is not a history that this
// version knows.
bool has_tables(const Database& database);
void create_tables(const Database& database);

// The same for the event that raises a finding and the one that clears it.
std::string finding_key(const Problem& problem);

}  // namespace weft::history
