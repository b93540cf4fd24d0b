// One sweep of the subnet: a breadth-first walk by directed route from the local port. What is not
// suspect is kept from the last sweep and costs no SMP, and what is suspect is read by a path that
// the walk has just checked.
//
// Waiting for each level would leave most agents idle while nothing is known yet. So a first sweep
// begins with a scout, which takes nodes as they are found. The walk follows, to find the shortest
// paths and to finish what the scout has left.
//
// A probe that finds a known node on a new cable is only a claim until the other end confirms it,
// because a second node with the same GUID gives the same NodeInfo. Claims are settled when the
// walk has nowhere else to go.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "discovery/discovery.hpp"
#include "mad/attributes.hpp"

namespace weft::discovery {

// Removes a node, and marks the ports that led to it as having a silent peer.
void cut_off(Draft& draft, Guid node);

class Sweep {
 public:
  struct Options {
    bool acknowledge{};    // clear PortStateChange
    bool waits_for_all{};  // give even the slowest agent time to answer a probe
  };

  Sweep(mad::Window& window, Knowledge& known, const Suspects& suspects, Options options);

  // The sweep may be destroyed in `done`.
  void start(Task done);
  // Forgets the nodes that were found and never read.
  void abandon();
  // This was a check, and it found that PortStateChange cannot be relied on.
  [[nodiscard]] bool check_has_failed() const { return check_has_failed_; }

 private:
  // What this sweep has done with one port, and has yet to do.
  struct PortRecord {
    // Of an end port. Port 0 stands for its whole switch.
    PortKey reached_by;         // the last hop of its directed route
    std::uint8_t failures{};    // directed routes by which it did not answer
    bool to_read{}, is_read{};  // NodeDescription, SwitchInfo and every PortInfo
    bool to_check_switch{};     // SwitchInfo and port 0, and the rest only if those have changed
    bool is_new{};              // first seen in this sweep
    bool port_state_changed{};  // an earlier sweep left that bit set in its SwitchInfo

    // Of a port with a cable.
    bool to_check{};          // its PortInfo is to be read
    bool to_probe{};          // its neighbour is to be asked for NodeInfo
    bool was_scouted{};       // the scout has sent the first probe, and had no answer
    bool confirmed{};         // a probe has shown where its cable leads
    bool untrusted{};         // its cable is kept, but no directed route may use it
    bool was_stale{};         // its PortInfo was out of date, and is reread only once for that
    bool was_dropped{};       // its Get(PortInfo) was dropped, and is repeated only once
    bool kept_active{};       // it gave no PortInfo, and its neighbour is read once in its place
    std::uint8_t disputes{};  // times that its neighbour had the GUID of another node
    SilentPorts::SweepResult silence;
    Guid expected{};  // the node that has shown itself alive behind it, if any
  };

  // The reference lasts until another record is asked for.
  PortRecord& record(PortKey port);

  // The walk, in sweep.cpp.
  void suspect_everything();
  void check_everything();
  void check_path_to(PortKey end_port);
  void on_origin(const mad::Reply& reply);
  void start_walk();
  void read_level();
  void cross_level();
  void reach(PortKey far_port, PortKey by);
  void revisit(PortKey port);
  void suspect(PortKey port);
  void finish();
  [[nodiscard]] bool forwards_smps(PortKey port) const;

  // Running ahead of the walk, in sweep_scout.cpp.
  void scout(PortKey end_port);
  void read_found();
  void scout_behind(PortKey port);
  void end_scouting();
  [[nodiscard]] bool lies_behind_a_failure(PortKey end_port);

  // Reading nodes and ports, in sweep_reading.cpp.
  void read(PortKey end_port);
  void read_description(PortKey end_port);
  void check_switch(PortKey port0);
  void read_switch_ports(Guid node, bool skip_init);
  void read_port(PortKey port, Task then = {});
  void on_port_info(PortKey port, const PortInfo& info);
  [[nodiscard]] bool far_end_is_stale(PortKey port, PortState if_at_least);
  void on_unreadable(PortKey key, Capabilities capabilities);
  void on_no_answer(PortKey end_port);

  // Sending Get(NodeInfo) to each port's neighbour, in sweep_probes.cpp.
  void probe(PortKey port);
  bool take_late_answer(PortKey port);
  [[nodiscard]] mad::Request probe_for(PortKey port);
  void probe_fully(PortKey port);
  void probe_once(mad::Batch& batch, PortKey port, Duration wait);
  bool take_reply(PortKey port, const mad::Reply& reply);
  void on_silence(PortKey port, Gap gap);
  void follow_up_probes();
  void probe_again();
  void note_silent_ports();

  // Turning the answers into cables, in sweep_neighbours.cpp.
  void on_answer(PortKey port, const mad::NodeAnswer& answer);
  void on_gap(PortKey port, Gap gap, Guid duplicate = {});
  void add_end_port(const mad::NodeAnswer& answer, PortKey end_port);
  void connect(PortKey port, const mad::NodeAnswer& answer);
  void settle_claims();
  void settle(PortKey port, const mad::NodeAnswer& answer);
  [[nodiscard]] std::optional<PortKey> other_port_with_guid(const mad::NodeAnswer& answer);
  [[nodiscard]] std::optional<PortKey> reached_port_with_guid(const mad::NodeAnswer& answer);

  mad::Window& window_;
  Knowledge& known_;
  Draft& draft_;
  const bool acknowledge_, waits_for_all_, waits_for_a_few_;
  const bool init_is_fresh_;  // the links known to be in Init were seen a moment ago
  const bool is_check_;
  mad::Batch batch_, background_;
  Task done_;

  std::unordered_map<Guid, std::vector<PortRecord>> records_;  // by node GUID and port number
  std::unordered_map<Guid, PortKey> by_port_guid_;

  // The work that is waiting, in the order in which it is done.
  std::deque<PortKey> found_switches_, found_adapters_;
  std::vector<PortKey> level_, next_level_;    // end ports
  std::map<PortKey, mad::NodeAnswer> claims_;  // answers that the other end has yet to confirm
  std::map<PortKey, unsigned> unanswered_;     // this level's probes, with their tries so far
  unsigned fruitless_rounds_{}, switches_read_{};
  bool is_scouting_{}, had_last_chance_{}, check_has_failed_{};
};

}  // namespace weft::discovery
