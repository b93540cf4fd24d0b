#include "history/tiers.hpp"

#include <algorithm>
#include <optional>

#include "history/names.hpp"

namespace weft::history {
namespace {

// The tick up to which the subnet's records of this tier are in the next one too.
Tick summed_until(const Database& database, Tier tier, const std::string& subnet) {
  return database.number("SELECT tick FROM summed WHERE tier = ? AND subnet = ?", tier, subnet);
}

// Of the records that have not been summed yet. A damaged one is left out.
std::string sum_of_records(const Database& database, Tier tier, const std::string& subnet,
                           std::optional<Extent>& extent) {
  const LinkId last_link = last_link_id(database);
  const std::size_t width = counts_in(tier);
  std::vector<std::uint64_t> sums((last_link + std::size_t{1}) * width);
  std::vector<bool> is_present(last_link + std::size_t{1});
  const auto add = [&](LinkId link, const Counts& counts) {
    is_present[link] = true;
    for (std::size_t i = 0; i < width; ++i) sums[link * width + i] += counts[i];
  };
  Statement row = database.query(
      "SELECT first_tick, tick, since, until, ports FROM records "
      "WHERE tier = ? AND tick > ? AND subnet = ? ORDER BY tick",
      tier, summed_until(database, tier, subnet), subnet);
  while (row.next()) {
    unpack_record(tier, row.bytes(4), last_link, add);
    if (!extent) extent = Extent{row.number(0), row.number(1), row.time(2), row.time(3)};
    extent = Extent{extent->first_tick, row.number(1), std::min(extent->since, row.time(2)),
                    std::max(extent->until, row.time(3))};
  }
  RecordPacker packer{tier};
  for (LinkId link = 1; link <= last_link; ++link) {
    if (!is_present[link]) continue;
    Counts counts{};
    std::copy_n(&sums[link * width], width, counts.begin());
    packer.add(link, counts);
  }
  return std::move(packer).finish();
}

void sum_up(const Database& database, Tier tier, const std::string& subnet) {
  std::optional<Extent> extent;
  const std::string bytes = sum_of_records(database, tier, subnet, extent);
  if (!extent) return;
  add_record(database, coarser(tier), subnet, *extent, bytes);
  database.run("REPLACE INTO summed VALUES(?, ?, ?)", tier, subnet, extent->tick);
}

bool is_over(const Database& database, Tier tier, std::int64_t all_bytes) {
  return database.number("SELECT bytes FROM tiers WHERE tier = ?", tier) >
         all_bytes / 100 * rule_of(tier).percent;
}

void thin_records(const Database& database, Tier tier, Tick now, Limits limits) {
  const Tick oldest_kept = now - std::min(limits.age, rule_of(tier).longest_kept).count();
  while (true) {
    Statement oldest = database.query(
        "SELECT id, tick, subnet FROM records WHERE tier = ? ORDER BY tick LIMIT 1", tier);
    if (!oldest.next()) return;
    const std::int64_t id = oldest.number(0);
    const Tick tick = oldest.number(1);
    const std::string subnet{oldest.bytes(2)};
    oldest.run();
    if (tick >= oldest_kept && !is_over(database, tier, limits.bytes)) return;
    if (has_coarser(tier) && tick > summed_until(database, tier, subnet)) {
      sum_up(database, tier, subnet);
    }
    database.run("DELETE FROM records WHERE id = ?", id);
    if (database.number("SELECT changes()") == 0) throw database.damage("an index is wrong");
  }
}

// The event that raised a finding stays while the finding is open, if there is room.
void thin_events(const Database& database, Tick now, Limits limits) {
  database.run("DELETE FROM events WHERE tick < ? AND open_finding IS NULL",
               now - limits.age.count());
  for (const char* oldest : {"DELETE FROM events WHERE id IN (SELECT id FROM events WHERE "
                             "open_finding IS NULL ORDER BY tick LIMIT 16)",
                             "DELETE FROM events WHERE id IN (SELECT id FROM events "
                             "ORDER BY tick LIMIT 16)"}) {
    while (is_over(database, Tier::events, limits.bytes)) {
      database.run(oldest);
      if (database.number("SELECT changes()") == 0) break;
    }
  }
}

}  // namespace

void add_record(const Database& database, Tier tier, const std::string& subnet, Extent extent,
                std::string_view bytes) {
  if (has_coarser(tier)) {
    const Milliseconds period = rule_of(coarser(tier)).period;
    const WallTime waiting{Milliseconds{
        database.number("SELECT until FROM records WHERE tier = ? AND tick > ? AND subnet = ? "
                        "ORDER BY tick LIMIT 1",
                        tier, summed_until(database, tier, subnet), subnet)}};
    if (waiting != WallTime{} &&
        period_start(waiting, period) != period_start(extent.until, period)) {
      sum_up(database, tier, subnet);
    }
  }
  database.run("INSERT INTO records VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)", tier, subnet,
               extent.first_tick, extent.tick, extent.since, extent.until, Blob{bytes});
}

void thin_out(const Database& database, Tick now, Limits limits) {
  constexpr std::int64_t room_for_log = 2 << 20;
  const std::int64_t most_pages =
      (limits.bytes - room_for_log) / database.number("PRAGMA page_size");
  limits.bytes -= room_for_log;
  database.run("DELETE FROM watched WHERE tick < ?", now - limits.age.count());
  // Names and half-filled pages take room too, so the parts shrink until the whole fits.
  for (; limits.bytes > 0; limits.bytes -= limits.bytes / 16 + 1) {
    for (Tier tier{}; tier != Tier::events; tier = coarser(tier)) {
      thin_records(database, tier, now, limits);
    }
    thin_events(database, now, limits);
    if (database.number("PRAGMA page_count") - database.number("PRAGMA freelist_count") <=
        most_pages) {
      break;
    }
  }
  // After the limit was lowered, the file shrinks step by step, which keeps the log small.
  const std::int64_t excess = database.number("PRAGMA page_count") - most_pages;
  if (excess > 0) {
    database.execute("PRAGMA incremental_vacuum(" +
                     std::to_string(std::min<std::int64_t>(excess, 4096)) + ")");
  }
}

}  // namespace weft::history
