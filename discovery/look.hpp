// One look at the fabric: a walk outward from the local port, a level at a time. Whatever is not
// suspect is taken on trust and costs no packet, and whatever is gets read by a path that the walk
// has just checked.
//
// A cable to a known node is only a claim until the other end agrees, because a second node with
// the same GUID gives the same answer. Claims are settled when the walk has run dry.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "discovery/survey.hpp"
#include "mad/attributes.hpp"

namespace weft::discovery {

// Removes a node, and marks the ports that led to it as having a silent peer.
void cut_off(Draft& draft, Guid node);

class Look {
 public:
  Look(mad::Window& window, Knowledge& known, const Suspects& suspects, bool acknowledge);

  // The look may be destroyed in `done`.
  void start(Task done);
  // Forgets the nodes that were found and never read.
  void abandon();

 private:
  // The walk, in look.cpp.
  void suspect_everything();
  void check_path_to(PortKey end_port);
  void on_origin(const mad::Reply& reply);
  void read_level();
  void cross_level();
  void reach(PortKey far_port, PortKey by);
  void revisit(PortKey port);
  void suspect(PortKey port);
  void finish();
  [[nodiscard]] bool leads_on(PortKey port) const;

  // Reading nodes and ports, in look_reading.cpp.
  void read(PortKey end_port);
  void read_switch_ports(Guid node, bool skip_init);
  void read_port(PortKey port, Task then = {});
  void on_port_info(PortKey port, const PortInfo& info);
  void on_no_answer(PortKey end_port);

  // Finding who is behind a port, in look_probing.cpp.
  void probe(PortKey port);
  void on_answer(PortKey port, const mad::NodeAnswer& answer);
  void on_gap(PortKey port, Gap gap, Guid duplicate = {});
  void admit(const mad::NodeAnswer& answer, PortKey end_port);
  void join(PortKey port, const mad::NodeAnswer& answer);
  void settle_claims();
  void settle(PortKey port, const mad::NodeAnswer& answer);
  [[nodiscard]] std::optional<PortKey> rival_of(const mad::NodeAnswer& answer);
  [[nodiscard]] std::optional<PortKey> holder_of(const mad::NodeAnswer& answer);

  Knowledge& known_;
  Draft& draft_;
  const bool acknowledge_;
  const bool init_is_fresh_;  // the links known to be in Init were seen a moment ago
  mad::Batch batch_;
  Task done_;

  // End ports.
  std::vector<PortKey> level_, next_level_;
  std::set<PortKey> to_read_, read_, fresh_, flagged_;
  std::map<PortKey, PortKey> reached_by_;
  std::map<PortKey, unsigned> failures_;
  std::unordered_map<Guid, PortKey> by_port_guid_;

  // Ports that lead on.
  std::set<PortKey> to_check_, to_probe_, confirmed_, untrusted_, reread_;
  std::map<PortKey, mad::NodeAnswer> claims_;
  std::map<PortKey, unsigned> doubts_;
};

}  // namespace weft::discovery
