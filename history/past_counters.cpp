#include "history/past_counters.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "history/tiers.hpp"

namespace weft::history {
namespace {

struct ListedRecord {
  std::int64_t id{};
  Tier tier{};
  Extent extent;
};

// The part of a record that falls in one step.
struct StepShare {
  std::size_t step{};
  double part{};
};

template <typename Number>
void add_traffic(Traffic<Number>& sum, const Counts& counts, double part) {
  const auto share = [&](TrafficCount count, double unit) {
    return static_cast<Number>(static_cast<double>(counts[count]) * part * unit);
  };
  sum.sent += share(sent_bytes, 1);
  sum.received += share(received_bytes, 1);
  sum.seconds += share(bytes_milliseconds, 1e-3);
  sum.waited += share(wait_ticks, 1);
  sum.wait_seconds += share(wait_milliseconds, 1e-3);
}

class CounterQuery {
 public:
  CounterQuery(const Database& database, PastCounters& past)
      : database_{database},
        past_{past},
        links_{read_links(database)},
        totals_(links_.size()),
        is_read_(links_.size()),
        steps_(links_.size() * past.step_count) {}

  // Goes from the coarsest tier to the finest, and takes each sample from exactly one record.
  void add_tiers(const std::string& subnet, Tier coarsest) {
    std::vector<Extent> taken;  // in the order of their ticks
    for (Tier tier = coarsest;; tier = finer(tier)) {
      const Tick finer_lost =
          has_finer(tier)
              ? database_.number("SELECT lost_tick FROM tiers WHERE tier = ?", finer(tier))
              : INT64_MAX;
      std::vector<Extent> now_taken = taken;
      for (const ListedRecord& record : list(subnet, tier)) {
        const auto cover = std::ranges::lower_bound(taken, record.extent.tick, {}, &Extent::tick);
        if (cover != taken.end() && cover->first_tick <= record.extent.tick) continue;
        if (record.extent.first_tick > finer_lost && !is_fine_enough(record)) continue;
        add(record);
        if (has_finer(tier)) now_taken.push_back(record.extent);
      }
      if (!has_finer(tier)) return;
      taken = std::move(now_taken);
      std::ranges::sort(taken, {}, &Extent::tick);
    }
  }

  void finish() {
    for (std::size_t link = 0; link < links_.size(); ++link) {
      if (is_read_[link] == 0 || links_[link].port.node == Guid{}) continue;
      PastPort& port = past_.ports.emplace_back(std::move(totals_[link]));
      port.link = links_[link];
      port.steps.reserve(past_.step_count);
      for (std::size_t step = 0; step < past_.step_count; ++step) {
        port.steps.push_back(steps_[step * links_.size() + link]);
      }
    }
  }

 private:
  [[nodiscard]] std::vector<ListedRecord> list(const std::string& subnet, Tier tier) const {
    std::vector<ListedRecord> records;
    Statement row = database_.query(
        "SELECT id, first_tick, tick, since, until FROM records "
        "WHERE tier = ? AND until > ? AND since < ? AND subnet = ?",
        tier, past_.period.since, past_.period.until, subnet);
    while (row.next()) {
      records.push_back(
          {row.number(0), tier, {row.number(1), row.number(2), row.time(3), row.time(4)}});
    }
    return records;
  }

  [[nodiscard]] bool is_inside(const Extent& extent) const {
    return extent.since >= past_.period.since && extent.until <= past_.period.until;
  }

  [[nodiscard]] bool is_fine_enough(const ListedRecord& record) const {
    return holds_traffic(record.tier) && is_inside(record.extent) &&
           past_.step % rule_of(record.tier).period == 0ms &&
           record.extent.until - record.extent.since < 2 * past_.step;
  }

  // A single sample is never divided at the ends of the period, and neither are errors.
  [[nodiscard]] std::vector<StepShare> shares_of(const ListedRecord& record) const {
    const bool is_sum = holds_traffic(record.tier) && has_finer(record.tier);
    Extent extent = record.extent;
    // A sum's first sample starts a little before its period, which is no part of the step before.
    if (is_sum && is_inside(extent)) {
      const Milliseconds period = rule_of(record.tier).period;
      const WallTime start = period_start(extent.until, period);
      if (start - extent.since < period / 2) extent.since = std::max(extent.since, start);
    }
    const WallTime since = std::max(extent.since, past_.period.since);
    const WallTime until = std::min(extent.until, past_.period.until);
    if (since >= until) return {};
    const auto step_of = [&](WallTime time) {
      return static_cast<std::size_t>((time - past_.first_step) / past_.step);
    };
    const std::chrono::duration<double> whole =
        is_sum ? extent.until - extent.since : until - since;
    if (!holds_traffic(record.tier)) return {{step_of(until - 1ms), 1}};
    std::vector<StepShare> shares;
    for (std::size_t step = step_of(since); step <= step_of(until - 1ms); ++step) {
      const WallTime start = past_.first_step + past_.step * static_cast<std::int64_t>(step);
      shares.push_back(
          {step, (std::min(until, start + past_.step) - std::max(since, start)) / whole});
    }
    return shares;
  }

  void add(const ListedRecord& record) {
    const std::vector<StepShare> shares = shares_of(record);
    if (shares.empty()) return;
    double part = 1;
    if (holds_traffic(record.tier) && has_finer(record.tier) && !is_inside(record.extent)) {
      part = 0;
      for (const StepShare& share : shares) part += share.part;
      past_.divided = std::max(past_.divided, rule_of(record.tier).period);
    }
    const auto visit = [&](LinkId link, const Counts& counts) {
      is_read_[link] = 1;
      if (!holds_traffic(record.tier)) return add_errors(link, counts, record, shares[0].step);
      add_traffic(totals_[link].traffic, counts, part);
      if (counts[saturated_samples] > 0) totals_[link].saturated = true;
      for (const StepShare& share : shares) {
        Step& step = steps_[share.step * links_.size() + link];
        add_traffic(step.traffic, counts, share.part);
        if (!step.errors) step.errors = 0;
      }
    };
    const auto last_link = static_cast<LinkId>(links_.size() - 1);
    if (!content_.with(record.id).next() ||
        !unpack_record(record.tier, content_.bytes(0), last_link, visit)) {
      ++past_.damaged_records;
    }
  }

  void add_errors(LinkId link, const Counts& counts, const ListedRecord& record, std::size_t step) {
    PastPort& port = totals_[link];
    for (std::size_t i = 0; i < error_kinds; ++i) port.errors[i] += counts[i];
    const Period time = port.errors_time.value_or(Period{record.extent.since, record.extent.until});
    port.errors_time = {std::min(time.since, record.extent.since),
                        std::max(time.until, record.extent.until)};
    std::optional<float>& in_step = steps_[step * links_.size() + link].errors;
    in_step = in_step.value_or(0) +
              static_cast<float>(std::accumulate(counts.begin(), counts.end(), std::uint64_t{}));
  }

  const Database& database_;
  PastCounters& past_;
  std::vector<Link> links_;
  std::vector<PastPort> totals_;  // by link
  std::vector<std::uint8_t> is_read_;
  std::vector<Step> steps_;  // by step and then by link, the order in which records fill them
  Statement content_{database_, "SELECT ports FROM records WHERE id = ?"};
};

}  // namespace

std::uint64_t PastPort::all_errors() const {
  return std::accumulate(errors.begin(), errors.end(), std::uint64_t{});
}

std::uint64_t PastPort::cable_errors() const {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < error_kinds; ++i) {
    if (blames_cable(static_cast<mad::Counter>(i))) sum += errors[i];
  }
  return sum;
}

PastCounters::PastCounters(Period whole, std::size_t most_steps) : period{whole} {
  constexpr auto round_steps = std::to_array<Milliseconds>(
      {1s, 2s, 5s, 10s, 15s, 30s, 1min, 2min, 5min, 10min, 15min, 30min, 1h, 2h, 3h, 6h, 12h, 24h});
  for (std::size_t i = 0; i == 0 || step_count > std::max<std::size_t>(most_steps, 2); ++i) {
    step = i < round_steps.size() ? round_steps.at(i) : 2 * step;
    first_step = period_start(period.since + 1ms, step);
    if (first_step > period.since) first_step -= step;  // before 1970
    step_count = static_cast<std::size_t>((period.until - 1ms - first_step) / step) + 1;
  }
}

void read_counters(const Database& database, const SubnetChoice& is_chosen, PastCounters& past) {
  CounterQuery query{database, past};
  for (Statement row = database.query("SELECT DISTINCT subnet FROM watched"); row.next();) {
    const std::string subnet{row.bytes(0)};
    if (!is_chosen(subnet)) continue;
    if (past.with_traffic) query.add_tiers(subnet, Tier::traffic_hours);
    query.add_tiers(subnet, Tier::error_hours);
  }
  query.finish();
}

}  // namespace weft::history
