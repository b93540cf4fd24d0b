// The invariants that the campaign checks. They use only the simulated devices and each SM's state.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "tests/campaign/orders.hpp"
#include "tests/sim/host.hpp"

namespace weft::campaign {

// What must hold after every write. The simulator itself looks for loops and refused writes.
class InvariantChecker {
 public:
  InvariantChecker(const Orders& orders, bool is_open, std::set<const sim::Port*> sm_ports)
      : orders_{orders}, is_open_{is_open}, sm_ports_{std::move(sm_ports)} {}

  void on_leases(const std::map<Guid, LidRange>& leases, Time now);
  void on_write(const sim::Write& write);
  void on_claim(const sim::Port& port, LidRange lids);
  // It comes back with no LID, and perhaps to a master that never saw it.
  void on_power_off(const sim::Device& device);
  [[nodiscard]] const std::string& failures() const { return failures_; }

  // What must hold once all is quiet, even while devices are faulty: each piece of the fabric that
  // has an SM has one master, hosts with a path through sound devices can talk, and only those may.
  // The P_Key tables and the SMs' disks show every acknowledged change.
  std::string why_not_contained(sim::Network& network, std::deque<scenario::Sm>& sms) const;

 private:
  // A host, and the most that it has ever been given and the least that it is owed, by partition.
  struct Rights {
    sim::Port* port{};
    std::map<PKey, std::pair<unsigned, unsigned>> levels;
  };

  [[nodiscard]] Rights rights_of(sim::Port& host, const sim::Port& master, bool withholds) const;
  static std::string wrong_pair(const Rights& from, const Rights& to, bool has_path);
  [[nodiscard]] std::string why_not_as_ordered(const scenario::Sm& master,
                                               const std::deque<scenario::Sm>& sms,
                                               const std::vector<sim::Port*>& hosts) const;
  void check_lid(const sim::Port& port, Time now);
  [[nodiscard]] bool follows_a_lease(const sim::Port& port, Lid before, Time now) const;
  void check_keys(const sim::Port& port, const sim::Port& sender);

  const Orders& orders_;
  bool is_open_;
  std::map<const sim::Port*, std::vector<PKey>> keys_in_use_;
  std::set<const sim::Port*> sm_ports_;
  std::map<const sim::Port*, Lid> last_lids_;
  std::map<Lid, std::set<const sim::Port*>> ever_held_by_;
  std::map<Lid, std::map<Guid, Time>> leased_since_;
  std::string failures_;
};

// What must hold once all is quiet: each piece of the fabric in which an SM runs has exactly one
// master and is up, and each of its hosts has joined its groups and hears each broadcast once.
std::string why_not_recovered(sim::Network& network, std::deque<scenario::Sm>& sms,
                              const std::deque<sim::Host>& hosts);

}  // namespace weft::campaign
