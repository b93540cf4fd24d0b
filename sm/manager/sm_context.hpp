// The state that the parts of one SM share, whether or not it is the master: the SMP window,
// discovery, the config, the latest Fabric, and what is stored on disk.
#pragma once

#include <memory>

#include "discovery/discovery.hpp"
#include "sm/manager/flapping_links.hpp"
#include "sm/manager/hooks.hpp"
#include "sm/manager/topology_events.hpp"
#include "sm/peers/peer_channel.hpp"

namespace weft::sm {

// The same problem, placed at the port from which the fabric was discovered.
Problem at_local_port(const Fabric& fabric, Problem problem);
Problem local_link_down(const Fabric& fabric);

class SmContext {
 public:
  SmContext(mad::Transport& transport, Executor& executor, Hooks hooks, ConfigPointer config,
            StoredState stored);

  void configure(ConfigPointer config);
  [[nodiscard]] const ConfigPointer& config() const { return config_; }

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
    if (hooks_.store) hooks_.store(stored_);
  }

  void report(Severity severity, Problem what) const;
  // Reports the problems that are not among `known`, and then replaces that list with them.
  void report_new(std::vector<Problem>& known, std::vector<Problem> problems) const;
  [[nodiscard]] Time now() const { return executor.now(); }

  mad::Transport& transport;
  Executor& executor;
  mad::Window window;
  discovery::Discovery discovery;
  PeerChannel peers;
  FlappingLinks flapping_links;
  SweepCounters activity;
  Task on_refresh;

 private:
  Hooks hooks_;
  ConfigPointer config_;
  std::optional<std::uint64_t> former_m_key_;
  StoredState stored_;
  std::shared_ptr<const Fabric> fabric_ = std::make_shared<const Fabric>();
};

}  // namespace weft::sm
