// Turns what the checks keep finding into events: each finding is raised once, when it has been
// confirmed, and cleared once, when it has stayed away. docs/monitoring.md gives the times.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "discovery/counter_sample.hpp"
#include "sm/watch/cable_notes.hpp"

namespace weft::watch {

// What stays the same while a finding's words change.
using FindingKey = std::tuple<Code, std::vector<PortKey>, std::string>;
FindingKey key_of(const Problem& problem);

class OpenFindings {
 public:
  struct Hooks {
    std::function<void(const Finding&, bool cleared)> report;
    std::function<bool(const Problem&)> is_silenced;
    Task on_ready;  // a finding may now be raised
  };

  struct Circumstances {
    std::shared_ptr<const Fabric> fabric;
    std::span<const Problem> problems;  // which the SM has reported itself
    Duration interval{};                // of samples, as it is configured
    Duration scaled_interval{};         // and as it is on this fabric
    bool awaits_sample{};               // so nothing is known yet of the counters
  };

  OpenFindings(Executor& executor, CableNotes& cables, Hooks hooks);

  // Forgets all but what the topology shows.
  void restart();
  // These have been raised by an earlier run or by another SM.
  void recall(std::span<const RaisedFinding> raised);
  // These replace all that the same source has found before.
  void take_topology(const std::vector<Finding>& findings);
  void take_counters(const std::vector<Finding>& findings, const discovery::CounterSample& sample);
  // A fault that the SM has just seen.
  void take_event(const Finding& finding);

  // Sends the events that are due.
  void raise_and_clear(const Circumstances& now);

  // For the status, the worst first. Those of the SM's problems that it knows get their cable.
  [[nodiscard]] std::vector<Problem> listed(std::vector<Problem>& problems) const;
  [[nodiscard]] std::vector<RaisedFinding> raised(std::size_t most) const;
  [[nodiscard]] bool empty() const { return open_.empty(); }

 private:
  enum class Source { topology, counters };

  struct Open {
    Finding finding;                // as it was last seen
    std::optional<Problem> raised;  // as its event had it
    Source source{};
    bool is_seen{};   // at the last look of its source
    bool is_fresh{};  // it has been seen since its link came up, or since a restart
    bool is_listed{};
    Time since{}, last_seen{};
    std::optional<Time> link_gone;
    CableNote cable;
    std::optional<Time> cable_read;
    bool reads_cable{};
  };

  void take(const std::vector<Finding>& findings, Source source);
  Open& see(const Finding& finding, Source source);
  void follow_link(Open& open, const Fabric& fabric) const;
  [[nodiscard]] bool has_ended(const Open& open, const Circumstances& now) const;
  [[nodiscard]] bool is_confirmed(const Open& open, const Circumstances& now) const;
  void read_cable(const FindingKey& key, Open& open, const Circumstances& now);
  void clear(const Open& open) const;

  Executor& executor_;
  CableNotes& cables_;
  Hooks hooks_;
  std::map<FindingKey, Open> open_;
  Time next_events_{};
  std::size_t events_left_{};
};

}  // namespace weft::watch
