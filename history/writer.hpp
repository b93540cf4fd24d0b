// Writes samples and events to the history. Its calls block, so the daemon makes them on a thread.
//
// The database is open only during a call. So several daemons can share it, it may be moved or
// deleted at any time, and no file is left mapped that someone could truncate under the SM.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "discovery/counter_sample.hpp"
#include "history/tiers.hpp"

namespace weft::history {

struct DatedSample {
  std::string subnet;  // the local port, as "mlx5_0:1"
  discovery::SamplePointer sample;
  WallTime ended;
  std::set<std::string> open_findings;  // by finding_key(): all that the watcher has yet to clear
};

struct Backlog {
  std::vector<control::PastEvent> events;
  std::deque<DatedSample> samples;
};

class Writer {
 public:
  // The file's directory must exist, and decides who may read it. The database first takes the
  // events that it has missed from `event_files`.
  explicit Writer(std::string path, std::vector<std::string> event_files = {})
      : path_{std::move(path)}, event_files_{std::move(event_files)} {}

  // Takes out of the backlog what it has written, each sample in a transaction of its own. If the
  // database is damaged, it is set aside first, which `set_aside` is told. Throws Error.
  void write(Backlog& backlog, Time now, Limits limits, const EventSink& set_aside);
  // Cuts the check of a large file short, so that the daemon can exit. Any thread may call it.
  void skip_checks() { skips_checks_ = true; }

 private:
  struct KnownLinks {
    std::weak_ptr<const Fabric> fabric;
    std::vector<LinkId> ids;  // by PortId
    Tick stored_at{};
  };

  void open_and_write(Backlog& backlog, Time now, Limits limits);
  Problem set_file_aside(Problem damage);
  Tick begin(const Database& database, Time now);
  void add_sample(const Database& database, const DatedSample& dated, Tick now, Limits limits);
  const std::vector<LinkId>& links_of(const Database& database, const DatedSample& dated, Tick now,
                                      Limits limits);

  std::string path_;
  std::vector<std::string> event_files_;
  std::optional<std::int64_t> caught_up_in_;  // the identity of the database that has their events
  WallTime last_missed_ = WallTime::min();
  std::optional<std::int64_t> identity_;  // of the database that the members below are true of
  Time tick_zero_;
  std::map<std::string, KnownLinks> links_;  // by subnet
  std::optional<Time> checked_at_;
  std::atomic<bool> skips_checks_{};
};

}  // namespace weft::history
