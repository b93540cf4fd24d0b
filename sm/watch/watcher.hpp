// Watches one subnet: it samples the counters, runs the doctor's checks, raises and clears their
// findings, and tells the SM of bad links. Like a Manager it has no I/O or thread of its own. It
// stands beside the Manager, so that none of its packets is in the SM's window or in a record.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/lifetime.hpp"
#include "config/config.hpp"
#include "sm/manager/bad_links.hpp"
#include "sm/manager/status.hpp"
#include "sm/watch/counter_sampler.hpp"
#include "sm/watch/counter_trends.hpp"
#include "sm/watch/open_findings.hpp"
#include "sm/watch/topology_checks.hpp"

namespace weft::watch {

// Whether the watcher reports this event of the SM, as a finding that it also clears.
bool becomes_finding(const Problem& event);

class Watcher {
 public:
  struct Hooks {
    std::function<sm::Status()> status;
    std::function<bool()> is_busy;  // a round is under way
    // Runs `work` off the loop, one job at a time, and not on the thread that makes plans.
    std::function<void(Task work, Task done)> offload;
    std::function<void(const sm::BadLink&)> on_bad_link;
    std::function<void(const discovery::SamplePointer&)> on_sample;
    std::function<void(const Finding&, bool cleared)> report;
    std::function<bool(const Problem&, const std::shared_ptr<const Fabric>&)> is_silenced;
    std::function<bool()> follows_master;  // so that what it recalls is up to date
    // What was stored last, by this run, an earlier one or another SM.
    std::function<const Memory&()> recall;
    std::function<void(const Memory&)> store;
  };

  // `source` names the local port. The window carries all classes but those of the SM and the SA.
  Watcher(mad::Window& window, Hooks hooks, config::Monitoring config, std::string source);

  void configure(const config::Monitoring& config);
  // Sees each event of the SM. True if the watcher makes a finding of it, and so will report it.
  bool take_event(const Finding& event);
  // Runs the task when the findings are those of the present fabric, which may be at once.
  void when_checked(Task task);

  // Leaves out those that are among the SM's `problems`, and adds their cables to these.
  [[nodiscard]] std::vector<Problem> findings(std::vector<Problem>& problems) const;
  // The findings whose events have been sent, and that have not been cleared.
  [[nodiscard]] std::vector<Problem> raised() const;
  // Null unless this is the master or a monitor, and has finished a sample.
  [[nodiscard]] const discovery::SamplePointer& sample() const { return sampler_.last(); }

 private:
  // Only the worker touches it.
  struct Checks {
    TopologyChecks topology;
    CounterTrends trends;
  };

  void look_within(Duration delay);
  void look();
  void recall();
  void take_duty(const sm::Status& status);
  [[nodiscard]] bool is_checked(const sm::Status& status) const;
  void check_topology(const sm::Status& status);
  void on_topology(const TopologyVerdict& verdict);
  void sample_if_due();
  void on_sample(const discovery::SamplePointer& sample);
  void tell_of_slow_links(const Fabric& fabric);
  void tell_of(PortKey end, sm::BadLink::Reason reason) const;
  void store();
  [[nodiscard]] Duration interval() const;
  [[nodiscard]] Duration scaled(Duration time) const;

  Executor& executor_;
  Hooks hooks_;
  config::Monitoring config_;
  Memory recalled_, stored_;
  std::vector<SlowedLink> slowed_;
  std::shared_ptr<Checks> checks_;
  CounterSampler sampler_;
  CableNotes cables_;
  OpenFindings open_;
  Alarm look_;
  Time next_look_ = Time::max();

  // No Fabric is kept alive here, as a large one takes much memory.
  std::weak_ptr<const Fabric> seen_, checked_;
  std::vector<KnownSm> checked_managers_;
  bool reports_{}, reroutes_{}, has_checked_{}, is_checking_{}, has_judged_counters_{};
  Time next_check_{}, idle_at_{}, on_duty_since_{}, next_slow_links_{}, next_store_{};
  std::optional<Time> last_sample_;
  double scale_ = 1;
  std::vector<Task> waiting_;
  std::set<PortKey> slow_links_, told_slow_;
  Lifetime lifetime_;
};

}  // namespace weft::watch
