// The state that the parts of one SM share, whether or not it is the master: the SMP window,
// discovery, the config, the latest Fabric, and what is stored on disk.
#pragma once

#include <memory>
#include <utility>

#include "discovery/discovery.hpp"
#include "sm/manager/disk_waiters.hpp"
#include "sm/manager/flapping_links.hpp"
#include "sm/manager/hooks.hpp"
#include "sm/manager/policy_in_force.hpp"
#include "sm/manager/topology_events.hpp"
#include "sm/peers/peer_channel.hpp"
#include "sm/view/stamp.hpp"

namespace weft::sm {

// The same problem, placed at the port from which the fabric was discovered.
Problem at_local_port(const Fabric& fabric, Problem problem);
Problem local_link_down(const Fabric& fabric);

class StateSharing;
struct StoredPart;

class SmContext {
 public:
  SmContext(mad::Transport& transport, Executor& executor, Hooks hooks, ConfigPointer config,
            StoredState stored);

  // Takes this SM's own config, as its file and flags give it.
  void configure(ConfigPointer file);
  [[nodiscard]] const ConfigPointer& file_config() const { return file_.config; }
  [[nodiscard]] const ConfigFile& file() const { return file_; }
  // The config in effect: the file's settings, with the policy in force and the commands' edits of
  // partitions laid over them.
  [[nodiscard]] const ConfigPointer& config() const { return config_; }
  [[nodiscard]] const ConfigPointer& unedited_config() const { return unedited_; }
  // The same config, with the stored edits of partitions.
  [[nodiscard]] ConfigPointer edited(ConfigPointer config) const;
  // Makes config() anew, after a change to what it is made of.
  void update_config();
  // Whether the node names have changed since this was last asked.
  bool take_renaming() { return std::exchange(has_new_names_, false); }

  // The M_Key that a reload has replaced.
  [[nodiscard]] std::optional<std::uint64_t> former_m_key() const { return former_m_key_; }

  // Never null, though it may be empty. A Fabric that was handed out never changes.
  [[nodiscard]] std::shared_ptr<const Fabric> fabric() const { return fabric_; }
  // Builds the next Fabric from what discovery knows, and logs what changed.
  TopologyChanges refresh();
  // Makes the next Fabric after Sets, which change attributes but not the wiring. The caller keeps
  // `planned` alive.
  void note_writes(const Fabric& planned);
  // Null until the local port has answered.
  [[nodiscard]] const Port* local_port() const;
  [[nodiscard]] bool link_is_up() const;
  [[nodiscard]] std::string local_name() const { return at_local_port(*fabric_, {}).place; }

  [[nodiscard]] const StoredState& stored() const { return stored_; }
  template <typename Part>
  void store(Part StoredState::* part, const Part& value) {
    if (stored_.*part == value) return;
    stored_.*part = value;
    note_change(&(stored_.*part));
  }
  // For another SM's changes: `change` keeps the parts' history itself.
  void store_with_history(const std::function<void(StoredState&)>& change);
  void store_with_stamp(const StoredPart& part);
  void store_again_if_failed();
  // Rises whenever another SM's changes are taken.
  [[nodiscard]] std::uint64_t changes_taken() const { return changes_taken_; }

  // `done` runs once the present state is on this host's disk, and on that of each standby that
  // shares state and answers. Or it runs after at most 10 s with why that is not so; the change
  // stays in effect, and is stored as soon as it can be. It never runs before this returns.
  void when_stored(StoredHandler done);
  // The same for this host's disk alone.
  void when_on_disk(StoredHandler done) { disk_.when_written(std::move(done)); }
  // The config that a reload of this file would put in effect here.
  [[nodiscard]] ConfigPointer config_after_reload(ConfigPointer file, bool force = false) const;
  void on_stored(std::uint64_t count, const std::optional<Problem>& failure) {
    disk_.on_written(count, failure);
  }

  [[nodiscard]] const Hooks& hooks() const { return hooks_; }
  void report(Severity severity, Problem what) const;
  void report_shared(const SharedEvent& event) const;
  // Reports the problems that are not among `known`, and then replaces that list with them.
  void report_new(std::vector<Problem>& known, std::vector<Problem> problems) const;
  [[nodiscard]] std::uint64_t incarnation() const { return hooks_.incarnation; }
  [[nodiscard]] Time now() const { return executor.now(); }
  void set_clock(std::uint64_t seconds) { clock_ = {seconds, now()}; }
  // Since 1970; 0 if the clock has not been set.
  [[nodiscard]] std::uint64_t wall_seconds() const {
    return clock_.first == 0
               ? 0
               : clock_.first + static_cast<std::uint64_t>((now() - clock_.second) / 1s);
  }

  mad::Transport& transport;
  Executor& executor;
  mad::Window window;
  discovery::Discovery discovery;
  PeerChannel peers;
  FlappingLinks flapping_links;
  SweepCounters activity;
  Task on_refresh;
  view::Stamp view_stamp;  // as of when this SM was last the master
  std::function<void(Guid end_port, std::string name)> on_departure;
  StateSharing* sharing{};  // null without a Manager

 private:
  void note_change(const void* part);
  void name_writer();
  void save();

  Hooks hooks_;
  Registration neighbour_messages_;
  ConfigFile file_;
  ConfigPointer unedited_, config_;
  std::pair<std::uint64_t, Time> clock_;
  bool has_new_names_{};
  std::optional<std::uint64_t> former_m_key_;
  StoredState stored_;
  DiskWaiters disk_{executor};
  std::uint64_t changes_taken_{};
  std::shared_ptr<const Fabric> fabric_ = std::make_shared<const Fabric>();
};

}  // namespace weft::sm
