#include "history/reader.hpp"

#include <algorithm>

#include "history/events.hpp"

namespace weft::history {

Reader::Reader(const std::string& path) : database_{path, Database::Access::read} {
  database_.execute("PRAGMA temp_store = MEMORY; BEGIN");
  is_empty_ = !has_tables(database_);
}

void Reader::add_nodes(Draft& draft) const {
  if (!is_empty_) read_nodes(database_, draft);
}

std::vector<Watch> Reader::watches() const {
  std::vector<Watch> found;
  if (is_empty_) return found;
  const Tick lost = database_.number("SELECT max(lost_tick) FROM tiers WHERE tier IN (?, ?, ?)",
                                     Tier::traffic_hours, Tier::error_hours, Tier::events);
  Statement row = database_.query(
      "SELECT subnet, subnet_guid, since, until, sample_interval, tick, first_tick FROM watched "
      "WHERE tick > ?",
      lost);
  while (row.next()) {
    Period period{row.time(2), row.time(3)};
    if (lost > 0 && lost > row.number(6)) {
      period.since = std::max(period.since, period.until - Milliseconds{row.number(5) - lost});
    }
    found.push_back(
        {std::string{row.bytes(0)}, row.as<Guid>(1), period, Milliseconds{row.number(4)}});
  }
  return found;
}

std::vector<control::PastEvent> Reader::events(Period period, Severity least,
                                               const std::vector<std::string>& codes) const {
  std::vector<control::PastEvent> found;
  if (is_empty_) return found;
  Statement row = database_.query(
      "SELECT code, json FROM events WHERE time BETWEEN ? AND ? AND severity >= ? "
      "ORDER BY time, id",
      period.since, period.until, least);
  while (row.next()) {
    if (!codes.empty() && std::ranges::count(codes, row.bytes(0)) == 0) continue;
    if (auto event = event_in(row.bytes(1))) found.push_back(std::move(*event));
  }
  return found;
}

std::vector<control::PastEvent> Reader::events_for_incidents(Period period) const {
  std::vector<control::PastEvent> found;
  if (is_empty_) return found;
  // In the order of writing, which a jump of the clock does not change.
  Statement row = database_.query(
      "SELECT json FROM events WHERE (severity > 0 AND time BETWEEN ? AND ?) OR of_finding OR "
      "code IN ('link-down', 'link-up', 'node-gone', 'node-new', 'link-avoided', 'link-retried') "
      "ORDER BY id",
      period.since, period.until);
  while (row.next()) {
    if (auto event = event_in(row.bytes(0))) found.push_back(std::move(*event));
  }
  return found;
}

std::vector<std::string> Reader::other_masters(Period gap, const SubnetChoice& is_chosen) const {
  std::vector<std::string> names;
  if (is_empty_) return names;
  // A master of a quiet fabric sent its last event before the gap, but after this host's turn.
  const WallTime own_turn{
      Milliseconds{database_.number("SELECT max(until) FROM watched WHERE until <= ?", gap.since)}};
  Statement row = database_.query(
      "SELECT time, other_sm, json FROM events WHERE time > ? AND time <= ? AND "
      "other_sm IS NOT NULL ORDER BY time DESC",
      own_turn, gap.until);
  while (row.next()) {
    if (std::ranges::count(names, row.bytes(1)) == 0) {
      const auto event = event_in(row.bytes(2));
      if (!event || !is_chosen(event->subnet)) continue;
      names.emplace(names.begin(), row.bytes(1));
    }
    if (row.time(0) <= gap.since) break;
  }
  return names;
}

void Reader::add_counters(PastCounters& past, const SubnetChoice& is_chosen) const {
  if (!is_empty_) read_counters(database_, is_chosen, past);
}

std::vector<Period> gaps_in(Period period, std::vector<Watch> watches, WallTime now) {
  std::ranges::sort(watches, {}, [](const Watch& watch) { return watch.period.since; });
  std::vector<Period> gaps;
  WallTime covered = period.since;
  for (const Watch& watch : watches) {
    const WallTime next = std::min(watch.period.since, period.until);
    if (next > covered) gaps.push_back({covered, next});
    const bool goes_on = now - watch.period.until <= 2 * watch.interval + 2s;
    covered = std::max({covered, watch.period.until, goes_on ? now : covered});
  }
  if (covered < period.until) gaps.push_back({covered, period.until});
  return gaps;
}

}  // namespace weft::history
