#include "history/writer.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "history/events.hpp"
#include "history/names.hpp"

namespace weft::history {
namespace {

using discovery::CounterSample;
using discovery::PortSample;
using mad::Counter;

constexpr Duration between_checks = 24h;
// A finding may have been raised after the sample ended, or by another daemon on this database.
constexpr int samples_to_end_a_finding = 8;

Milliseconds in_milliseconds(Duration duration) {
  return std::chrono::ceil<Milliseconds>(duration);
}

// SQLite gives its other files the mode of this one, whatever the umask.
void make_file(const std::string& path) {
  struct stat found{};
  if (::stat(path.c_str(), &found) == 0) {
    if (S_ISREG(found.st_mode)) return;
    throw Error{{"history-damaged", path, "is not a regular file", ""}};
  }
  const Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)};
  if (!file || ::fchmod(file.get(), 0644) != 0) {
    throw Error{{"history-not-saved", path, "cannot be written: " + errno_text(errno), ""}};
  }
}

// The time that the increments of most ports cover. It is 0 for the first sample.
Milliseconds usual_span(const CounterSample& sample) {
  std::vector<Duration> spans;
  for (const PortSample& port : sample.ports) {
    if (port.span() > 0s) spans.push_back(port.span());
  }
  if (spans.empty()) return {};
  const auto middle = spans.begin() + static_cast<std::ptrdiff_t>((spans.size() - 1) / 2);
  std::ranges::nth_element(spans, middle);
  return in_milliseconds(*middle);
}

Counts traffic_of(const PortSample& port, Milliseconds usual) {
  Counts counts{};
  for (std::size_t i = 0; i < error_kinds; ++i) {
    const auto counter = static_cast<Counter>(i);
    if (blames_cable(counter) && port.reading(counter).value_or(mad::Reading{}).saturated) {
      counts[saturated_samples] = 1;
    }
  }
  // Nobody knows when a port that was silent for a while carried its traffic.
  if (port.span() > usual * 5 / 2) return counts;
  const auto span = static_cast<std::uint64_t>(port.span() / 1ms);
  const auto sent = port.increment(Counter::transmit_bytes);
  const auto received = port.increment(Counter::receive_bytes);
  if (sent && received) {
    counts[sent_bytes] = *sent;
    counts[received_bytes] = *received;
    counts[bytes_milliseconds] = span;
  }
  if (const auto waited = port.increment(Counter::transmit_wait)) {
    counts[wait_ticks] = *waited;
    counts[wait_milliseconds] = span;
  }
  return counts;
}

Counts errors_of(const PortSample& port) {
  Counts counts{};
  for (std::size_t i = 0; i < error_kinds; ++i) {
    counts[i] = port.increment(static_cast<Counter>(i)).value_or(0);
  }
  return counts;
}

// Notes that the subnet was watched for this extent. False if another local port watches the same
// subnet, whose errors would otherwise count twice.
bool note_watched(const Database& database, const DatedSample& dated, Extent extent) {
  const Fabric& fabric = *dated.sample->fabric;
  const Guid subnet_guid = fabric.end_ports().empty() ? Guid{} : fabric[fabric.end_ports()[0]].guid;
  const Milliseconds span = extent.until - extent.since;
  const Milliseconds interval = in_milliseconds(dated.sample->interval);
  // A daemon that starts goes on from the last tick, so the wall clock must agree.
  if (database.number("SELECT count(*) FROM watched WHERE tick > ? AND until > ? AND "
                      "subnet_guid = ? AND subnet != ?",
                      extent.tick - (span * 3 / 2).count(), extent.until - span * 3 / 2,
                      subnet_guid, dated.subnet) > 0) {
    return false;
  }
  const Milliseconds slack = std::max<Milliseconds>(interval / 2, 1s);
  Statement last = database.query(
      "SELECT id, until FROM watched WHERE subnet = ? ORDER BY tick DESC LIMIT 1", dated.subnet);
  // A sample that took longer than the last ends later than its span says.
  const Milliseconds reading = in_milliseconds(dated.sample->ended - dated.sample->began);
  if (last.next() && std::chrono::abs(extent.since - last.time(1)) <= slack + reading) {
    database.run(
        "UPDATE watched SET subnet_guid = ?, until = ?, sample_interval = ?, tick = ? WHERE id = ?",
        subnet_guid, extent.until, interval.count(), extent.tick, last.number(0));
  } else {
    database.run("INSERT INTO watched VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)", dated.subnet, subnet_guid,
                 extent.since, extent.until, interval.count(), extent.tick - span.count(),
                 extent.tick);
  }
  return true;
}

}  // namespace

void Writer::write(Backlog& backlog, Time now, Limits limits, const EventSink& set_aside) {
  try {
    try {
      open_and_write(backlog, now, limits);
    } catch (const Error& error) {
      if (error.problem().code != "history-damaged") throw;
      set_aside({Severity::warning, set_file_aside(error.problem())});
      open_and_write(backlog, now, limits);
    }
  } catch (const Error&) {
    links_.clear();  // the newest of them may have been rolled back
    throw;
  }
}

void Writer::open_and_write(Backlog& backlog, Time now, Limits limits) {
  make_file(path_);
  const Database database{path_, Database::Access::write};
  database.execute(
      "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
      "PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 0; PRAGMA wal_autocheckpoint = 256");
  if (!has_tables(database)) create_tables(database);
  if (!checked_at_ || now - *checked_at_ > between_checks) {
    database.check_structure(skips_checks_);
    checked_at_ = now;
  }
  const bool is_behind = caught_up_in_ != database.number("SELECT identity FROM clock");
  if (is_behind || !backlog.events.empty()) {
    const Tick tick = begin(database, now);
    if (is_behind) {
      const std::vector missed = missed_events(database, event_files_, limits.age);
      add_events(database, missed, tick, WallTime::min());
      // Some of them may be in this backlog too, or in the next.
      for (const control::PastEvent& one : missed) last_missed_ = std::max(last_missed_, one.time);
    }
    add_events(database, backlog.events, tick, last_missed_);
    thin_out(database, tick, limits);
    database.execute("COMMIT");
    caught_up_in_ = identity_;
    backlog.events.clear();
  }
  for (; !backlog.samples.empty(); backlog.samples.pop_front()) {
    const Tick tick = begin(database, backlog.samples.front().sample->ended);
    add_sample(database, backlog.samples.front(), tick, limits);
    thin_out(database, tick, limits);
    database.execute("COMMIT");
  }
}

// Only the latest is kept, so that a failing disk is not filled with them.
Problem Writer::set_file_aside(Problem damage) {
  const std::string aside = path_ + ".set-aside";
  for (const char* ending : {"-wal", "-shm", ""}) {
    std::remove((aside + ending).c_str());
    if (std::rename((path_ + ending).c_str(), (aside + ending).c_str()) == 0) continue;
    if (errno == ENOENT) continue;
    throw Error{{"history-not-saved", path_,
                 fmt::format("{}, and cannot be set aside: {}", damage.fault, errno_text(errno)),
                 ""}};
  }
  damage.cure = fmt::format(
      "A new history starts now, and the subnet is not affected. The file is kept as {}.", aside);
  return damage;
}

Tick Writer::begin(const Database& database, Time now) {
  database.execute("BEGIN IMMEDIATE");
  Statement clock = database.query("SELECT identity, tick FROM clock");
  if (!clock.next() || clock.number(1) < 0 || clock.number(1) > INT64_MAX >> 21) {
    throw database.damage("its clock is lost");
  }
  const Tick stored = clock.number(1);
  if (identity_ != clock.number(0)) {
    identity_ = clock.number(0);
    tick_zero_ = now - Milliseconds{stored};
    links_.clear();
  }
  clock.run();
  const Tick tick = std::max<Tick>(stored + 1, (now - tick_zero_) / 1ms);
  database.run("UPDATE clock SET tick = ?", tick);
  return tick;
}

const std::vector<LinkId>& Writer::links_of(const Database& database, const DatedSample& dated,
                                            Tick now, Limits limits) {
  KnownLinks& known = links_[dated.subnet];
  const auto& fabric = dated.sample->fabric;
  if (known.fabric.lock() != fabric || now - known.stored_at > names_refresh.count()) {
    known = {fabric, store_names(database, *fabric, now), now};
    forget_names(database, now - (limits.age + 3 * names_refresh).count());
  }
  return known.ids;
}

void Writer::add_sample(const Database& database, const DatedSample& dated, Tick now,
                        Limits limits) {
  const CounterSample& sample = *dated.sample;
  const std::vector<LinkId>& ids = links_of(database, dated, now, limits);
  const Milliseconds span = usual_span(sample);
  Extent extent{now, now, dated.ended - span, dated.ended};
  if (span == 0ms) return;
  const Tick settled = now - in_milliseconds(samples_to_end_a_finding * sample.interval).count();
  add_events(database, lost_ends(database, dated.subnet, dated.open_findings, settled, dated.ended),
             now, WallTime::min());
  if (!note_watched(database, dated, extent)) return;

  std::vector<std::pair<LinkId, const PortSample*>> ports;
  for (const PortSample& port : sample.ports) {
    const LinkId id = ids.at(raw(port.port()));
    if (id != 0 && port.span() > 0s) ports.emplace_back(id, &port);
  }
  if (!std::ranges::is_sorted(ports)) std::ranges::sort(ports);
  RecordPacker traffic{Tier::traffic_samples};
  RecordPacker errors{Tier::error_samples};
  for (const auto& [id, port] : ports) {
    traffic.add(id, traffic_of(*port, span));
    if (port->has_new_errors()) errors.add(id, errors_of(*port));
  }
  add_record(database, Tier::traffic_samples, dated.subnet, extent, std::move(traffic).finish());
  if (errors.empty()) return;
  // The first port was read this much earlier than the last.
  extent.since -= in_milliseconds(sample.ended - sample.began);
  add_record(database, Tier::error_samples, dated.subnet, extent, std::move(errors).finish());
}

}  // namespace weft::history
