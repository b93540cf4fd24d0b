// Compares a plan with what the devices have, and lists the Sets that are due in a safe order.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "sm/plan/plan.hpp"

namespace weft::plan {

// The settings are the plan's for that port.
struct PortWrite {
  PortId port{};
  PortState state{};  // unknown: no change
  bool reregister{};
  bool shuts{};  // Down takes it out of service, rather than resetting it for a new MTU
};

struct SwitchWrite {
  NodeId node{};
  SwitchSettings settings;
};

// Writes that are safe in any order. All are answered before the next step starts.
struct Step {
  // Forwarding steps are safe only after those before them: if one fails, the rest are held back.
  bool forwarding{};
  Wave blocks;
  std::vector<PortWrite> ports;
  std::vector<SwitchWrite> switches;
  // Switches that must show that no link went down since the sweep. A device that restarted
  // meanwhile takes every later write, and would go Active without the earlier ones.
  std::vector<NodeId> checks;

  [[nodiscard]] std::size_t size() const { return blocks.size() + ports.size() + switches.size(); }
};

// The order of the writes. Those from first_tops to last_tops are the forwarding steps.
enum class Phase : std::uint8_t {
  shut,  // Down, to links that must leave service
  reset_own_peer,
  reset_own,
  before_port_info,
  own_port_info,
  port_info,
  first_tops,  // SwitchInfo of idle switches, and tops that are lowered
  before_lfts,
  lfts,
  after_lfts,
  last_tops,
  after_forwarding,
  arm,  // activation starts here
  check,
  activate,
  activate_hosts,  // a host asks the SA at once, so the way there must be Active first
  // A link that is reset comes back in Init, and is activated in the next round. This is last
  // because it sets the PortStateChange flags that `check` reads.
  reset,
};

class Schedule {
 public:
  // The last step of the phase.
  Step& operator[](Phase phase);
  Step& add_step(Phase phase) { return phases_[phase].emplace_back(); }
  void add(Phase phase, Wave blocks);
  // Moves out the steps that are not empty, up to and including those of `last`.
  std::vector<Step> take(Phase last);

 private:
  std::map<Phase, std::vector<Step>> phases_;
};

struct Changes {
  std::vector<Step> preparation;
  // These make hosts ask the SA, so they wait until it can answer.
  std::vector<Step> activation;
  // Nobody could reach the SA during that reset, so all else waits for the next round.
  bool resets_own_link{};

  [[nodiscard]] std::size_t size() const;
};

// Settings that devices accepted but do not read back. Writing them again would never end.
struct IgnoredWrites {
  template <typename Settings>
  using WrittenAndShown = std::pair<Settings, Settings>;

  std::map<PortKey, WrittenAndShown<PortSettings>> ports;
  std::map<Guid, WrittenAndShown<SwitchSettings>> switches;
  // These failed a write of their lifetimes, so a SubnetTimeout of 0 is what they really hold.
  std::set<PortKey> failed_lifetimes;
};

struct DiffInputs {
  const Plan& plan;
  const TableCache& cache;
  const Plan* written{};  // the plan that is completely written, if there is one
  const IgnoredWrites& ignored;
  const std::set<Guid>& to_reregister;  // port GUIDs
  bool for_dry_run{};                   // list everything, even if the SM's own link is reset first

  [[nodiscard]] bool ports_are_written() const {
    return written != nullptr && written->ports == plan.ports;
  }
};

Changes diff(const DiffInputs& inputs);

// The changes in words, for a dry run or a reload.
std::vector<Problem> describe(const Plan& plan, const TableCache& cache, const Changes& changes,
                              Mood mood = Mood::would);

}  // namespace weft::plan
