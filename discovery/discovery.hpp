// Discovers the subnet with directed-route SMPs. Discovery remembers the topology between sweeps,
// and a sweep rereads only what is suspect, such as the switch that sent a trap. In a heavy sweep,
// everything is suspect.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "discovery/silent_ports.hpp"
#include "fabric/draft.hpp"
#include "mad/smp.hpp"

namespace weft::discovery {

// A sweep for the election waits for silent ports only while there are no more than this many.
inline constexpr std::size_t most_ports_awaited = 32;

// What a sweep is to read again.
struct Suspects {
  bool everything{};
  // Clear the PortStateChange bits that an earlier sweep saw and left set. Links that it found in
  // Init are not reread, since arming them is about to show whether they are still up.
  bool flagged_switches{};
  // Wait for a few newly silent ports, since a master SM may be behind one that is only slow.
  bool for_election{};
  // Check cheaply that a topology which was right when PortStateChange was last cleared still is:
  // read every end port, but the ports of flagged switches only. If another SM has been at work, or
  // a switch does not answer, a heavy sweep follows.
  bool check{};
  std::set<PortKey> end_ports;  // reread whole; port 0 stands for a switch and all its ports
  std::set<PortKey> cables;     // reread this port, and ask who is behind it

  [[nodiscard]] bool empty() const {
    return !everything && !check && !flagged_switches && end_ports.empty() && cables.empty();
  }
  void merge(const Suspects& more);
};

struct PortKeyHash {
  std::size_t operator()(PortKey port) const noexcept {
    return raw(port.node) ^ std::uint64_t{raw(port.number)} << 56;
  }
};

// What is kept from one sweep to the next.
struct Knowledge {
  Draft draft;
  std::unordered_map<PortKey, DirectedPath, PortKeyHash> paths;  // to each end port that answers
  std::set<PortKey> silent;      // end ports that do not, although their links are up
  SilentPorts silent_ports;      // the ports that lead to those, or to nobody
  std::set<PortKey> unreadable;  // switch ports that do not give their PortInfo
  std::set<Guid> stuck_flags;    // switches that did not clear PortStateChange
  std::uint64_t m_key{};         // for nodes that have not shown us another

  // The port itself on an adapter, and port 0 on a switch.
  [[nodiscard]] PortKey end_port_of(PortKey port) const;
  // The SMA that answers for this port, or nothing if no directed route to it is known.
  [[nodiscard]] std::optional<mad::Agent> agent(PortKey port) const;
};

class Sweep;

class Discovery {
 public:
  explicit Discovery(mad::Window& window, std::uint64_t m_key = 0);
  ~Discovery();

  // From now on a sweep waits only briefly at a link that carries no traffic, and leaves it in
  // silent_ports() for the caller to probe. Otherwise it waits for even the slowest agent.
  void leave_silent_ports() { waits_for_all_ = false; }
  [[nodiscard]] SilentPorts& silent_ports() { return known_.silent_ports; }

  // Only the master SM may acknowledge, which clears PortStateChange. Nothing else is ever written.
  // A sweep that is still running is cancelled.
  void sweep(Suspects suspects, bool acknowledge, Task done);
  void sweep(Task done) { sweep({.everything = true}, false, std::move(done)); }
  // The next sweep is then a heavy sweep, since this one may have left the topology half updated.
  void cancel();
  // Takes another SM's topology, whose origin must be the local port. No node can be addressed
  // until a sweep has found the directed routes, which costs no SMP beyond the local port.
  void adopt(const Fabric& fabric);
  [[nodiscard]] bool is_sweeping() const { return sweep_ != nullptr; }

  // Empty if the local port did not answer.
  [[nodiscard]] Fabric fabric() const { return known_.draft.build(); }
  [[nodiscard]] std::optional<mad::Agent> agent(PortKey port) const { return known_.agent(port); }
  [[nodiscard]] const Knowledge& knowledge() const { return known_; }

  // Known once a sweep has had its first response.
  [[nodiscard]] Guid local_guid() const;

  void set_m_key(std::uint64_t m_key) { known_.m_key = m_key; }
  // Takes effect at the end of the next sweep.
  void set_names(NameMap names) {
    names_ = std::move(names);
    give_names();
  }
  // For storing the responses to Sets, between sweeps.
  PortInfo& port_info(PortKey port) { return known_.draft[port].info; }
  SwitchInfo& switch_info(Guid node) { return known_.draft[node].switch_info; }
  // Removes a silent switch from the topology, until it answers again.
  void give_up(Guid node);

 private:
  void give_names();

  mad::Window& window_;
  Knowledge known_;
  NameMap names_;
  std::unique_ptr<Sweep> sweep_;
  bool interrupted_{};
  bool waits_for_all_ = true;
};

}  // namespace weft::discovery
