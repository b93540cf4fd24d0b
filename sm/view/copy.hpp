// A standby's copy of the master's view: the topology, the tables, the baseline of the routes and
// the SA's registrations. What the master sends is untrusted, so it is checked before it is used.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "sm/plan/lft_plan.hpp"
#include "sm/view/messages.hpp"

namespace weft::view {

class Copy {
 public:
  // Without `takes_access`, it drops every record that could give a port more access.
  explicit Copy(bool takes_access) : takes_access_{takes_access} {}

  // False if the copy has taken more than any fabric needs, and has to be started again.
  bool apply(std::vector<Record> records);

  // Whether the topology or the routes have changed since the last call.
  bool take_needs_verifying() { return std::exchange(needs_verifying_, false); }
  // Builds the Fabric as seen from this port, and verifies the routes in it. That is slow, and
  // changes nothing. Null if the records make no fabric that has this port.
  [[nodiscard]] std::shared_ptr<const plan::LftPlan> verify(Guid own_port,
                                                            const plan::LftPlan* previous,
                                                            Time now) const;

  [[nodiscard]] bool takes_access() const { return takes_access_; }

  TableCache tables;
  sa::RegistrationsByPort registrations;

 private:
  // Each returns about how many bytes of memory it has added.
  std::size_t take(Draft::DraftNode node);
  std::size_t take(NodeGone gone);
  std::size_t take(const TableBlock& block);
  std::size_t take(PortRegistrations port);
  std::size_t take(RouteOrder order);
  std::size_t take(Baseline baseline);
  std::size_t take(const BaselineCables& cables);
  std::size_t take(DisplacedRoutes routes);

  [[nodiscard]] std::optional<Fabric> build_fabric(Guid own_port) const;

  bool takes_access_;
  bool needs_verifying_ = true;
  std::size_t bytes_taken_{};
  std::unordered_map<Guid, Draft::DraftNode> nodes_;
  RouteOrder order_;

  routing::BaselineRoutes::Guids baseline_switches_;
  routing::UpDownOrder baseline_order_;
  routing::Wiring baseline_wiring_;
  std::size_t baseline_end_ports_{};
  routing::BaselineRoutes::Columns displaced_;
};

}  // namespace weft::view
