// A switch in service whose LFT writes fail is "frozen": it goes on forwarding by its old one. The
// routes of the others have to be safe beside that, and not beside the table that it was meant to
// get.
#include <algorithm>

#include "sm/plan/lft_plan.hpp"

namespace weft::plan {
namespace {

// False if some of the table is unknown. That part is given no routes.
bool copy_cached_lft(const Fabric& fabric, const TableCache& cache, NodeId at, Lfts& tables) {
  const auto blocks = cache.lft(fabric[fabric[at].first_port].guid);
  bool is_whole = true;
  for (unsigned lid = 1; lid <= raw(tables.top()); ++lid) {
    const unsigned index = lid / lids_per_block;
    const bool is_known = blocks[index] != nullptr;
    tables.toward(static_cast<Lid>(lid))[raw(at)] =
        is_known ? PortNumber{(*blocks[index])[lid % lids_per_block]} : no_route;
    is_whole = is_whole && is_known;
  }
  return is_whole;
}

void make_stubs(const Fabric& fabric, FrozenLfts& frozen) {
  const verify::Channels channels{fabric};
  const auto is_frozen = [&](NodeId at) { return std::ranges::count(frozen.switches, at) != 0; };
  for (unsigned lid = 1; lid <= raw(frozen.tables.top()); ++lid) {
    const auto exits = frozen.tables.toward(static_cast<Lid>(lid));
    for (const NodeId at : fabric.switches()) {
      const NodeId next = channels.next(at, exits[raw(at)]);
      if (!is_frozen(next) || is_frozen(at)) continue;
      const PortNumber onward = exits[raw(next)];
      const bool delivers = onward != no_route && channels.next(next, onward) == verify::no_switch;
      if (!delivers) exits[raw(at)] = no_route;
    }
  }
}

}  // namespace

FrozenLfts freeze_lfts(const Fabric& fabric, const LftPlan& plan, const TableCache& cache,
                       std::vector<NodeId> switches) {
  FrozenLfts frozen{.switches = std::move(switches), .tables = plan.tables};
  bool fits = plan.obeys_order;
  for (const NodeId at : frozen.switches) {
    fits = copy_cached_lft(fabric, cache, at, frozen.tables) && fits;
  }
  frozen.are_stubs = !fits ||
                     !routing::obeys_order({fabric, *plan.addresses, frozen.tables, plan.order}) ||
                     !verify::verify_unicast({fabric, *plan.addresses, frozen.tables}).is_safe();
  if (frozen.are_stubs) make_stubs(fabric, frozen);
  return frozen;
}

}  // namespace weft::plan
