// The multicast part of a plan: a tree for each MLID, proved together with the unicast routes.
#pragma once

#include <memory>
#include <vector>

#include "fabric/held.hpp"
#include "fabric/multicast.hpp"
#include "sm/plan/unicast.hpp"

namespace weft::plan {

struct MulticastPlan {
  Lid top = last_unicast_lid;  // the highest MLID in use
  // No safe trees exist beside these adopted unicast tables: plan those again with must_fit_order.
  bool clashes_with_unicast{};
  std::vector<Problem> shortfalls;
};

struct MulticastInputs {
  std::shared_ptr<const UnicastPlan> unicast;
  const GroupMembers& groups;
  const Held& held;
  const MulticastPlan* previous{};  // null after a start or a takeover: sound held trees are kept
};

// A group whose members and wiring have not changed costs next to nothing.
MulticastPlan plan_multicast(const MulticastInputs& inputs);

struct MulticastWaves {
  Wave prune;  // before any unicast wave
  Wave graft;  // after them all
};

// Covers every block up to the plan's top, and held blocks above it that are not empty.
MulticastWaves multicast_waves(const Fabric& fabric, const MulticastPlan& plan, const Held& held);

// The blocks of a switch that hold the MLIDs up to `top`.
std::vector<BlockPlace> multicast_blocks(const Fabric& fabric, NodeId at, Lid top);

// The receivers that the switches' tables name: another SM's members, who have yet to join again.
GroupMembers members_found(const Fabric& fabric, const Held& held);

}  // namespace weft::plan
