// Computes the LFT of every switch with the engines in routing/, has the verifier check them, and
// orders the writes so that no loop forms on the way.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "config/config.hpp"
#include "fabric/addresses.hpp"
#include "fabric/lfts.hpp"
#include "fabric/table_cache.hpp"
#include "ib/problem.hpp"
#include "routing/baseline_routes.hpp"
#include "routing/lft_routing.hpp"
#include "verify/unicast.hpp"

namespace weft::plan {

struct LftPlan {
  std::shared_ptr<const Fabric> fabric;  // the one whose ids the tables use
  std::shared_ptr<const Addresses> addresses;
  Lfts tables;
  routing::UpDownOrder order;       // always covers every switch; multicast trees must obey it
  bool obeys_order{};               // false for adopted tables that fit no Up*/Down* order
  verify::Verdict verdict;          // of these tables: multicast trees are added to its turns
  std::vector<PortId> avoided;      // as in the inputs: multicast keeps off them too
  std::vector<Finding> notes;       // what was decided and why: adopted, fell back
  std::vector<Problem> shortfalls;  // written all the same; they make the subnet degraded
  std::size_t changed_entries{};    // compared with the cached LFTs
  std::optional<Time> revisit;      // plan again then, even if nothing else changes

  // What the next plan starts from.
  std::shared_ptr<const routing::Traffic> traffic;
  std::shared_ptr<const routing::Wiring> wiring;
  routing::BaselineRoutes baseline;
  std::optional<Problem> engine_refusal;  // why the engine that the config names is not in use
};

// The last master's routes, as its standby has copied and verified them.
struct InheritedRoutes {
  std::shared_ptr<const LftPlan> plan;
  bool are_written{};  // the switches hold them, as far as the cache knows
};

struct LftInputs {
  std::shared_ptr<const Fabric> fabric;
  std::shared_ptr<const Addresses> addresses;
  const TableCache& cache;
  const config::Routing& config;
  const LftPlan* previous{};    // null after a start or a takeover: the LFTs found may be kept
  std::vector<PortId> avoided;  // an end of each cable to keep off, unless it is the only way
  bool rebalance{};             // route from scratch
  bool must_fit_order{};        // adopted tables clashed with multicast, so repair them
  Time now{};
  InheritedRoutes inherited;  // used only if there is no previous plan
};

// How long a cable must have been back before working routes move onto it.
inline constexpr Duration hold_down = 3s;

// Tests replace an engine with a broken one, to exercise the fallback chain.
struct RoutingEngines {
  std::function<decltype(routing::route_minhop)> minhop = routing::route_minhop;
  std::function<decltype(routing::repair)> repair = routing::repair;
  std::function<decltype(routing::route_up_down)> fresh = routing::route_up_down;
};

// Never returns tables with a hazard, unless the config allows credit loops.
LftPlan plan_lfts(const LftInputs& inputs, const RoutingEngines& engines = {});

// The first plan after a takeover, which goes on from the inherited routes and their baseline.
LftPlan plan_inherited_lfts(LftInputs inputs, const RoutingEngines& engines);

// For a standby: verifies the cached LFTs as they are. The sequence is that of the master's
// Up*/Down* order. Only `fabric`, `addresses`, `cache`, `avoided` and `previous` count.
LftPlan verified_copy(const LftInputs& inputs, std::span<const NodeId> sequence);

// What the switches will forward by, when some of them keep the LFTs that they have.
struct FrozenLfts {
  std::vector<NodeId> switches;
  Lfts tables;
  // Their entries do not fit the plan's order, so they are sent only what they deliver themselves.
  // No loop can then pass through one, whatever it holds.
  bool are_stubs{};
};

// `fabric` also has the cables that the plan may not use, as old entries may still lead over them.
FrozenLfts freeze_lfts(const Fabric& fabric, const LftPlan& plan, const TableCache& cache,
                       std::vector<NodeId> switches);

// From the cached LFTs to the plan, with no forwarding or credit loop on the way. Within a wave,
// neighbouring writes go to different switches. Nothing if the switches hold the plan already.
std::vector<Wave> lft_waves(const LftPlan& plan, const TableCache& cache);
// The same, with `fabric` as for freeze_lfts(). Frozen switches get no write. Routes that are
// to leave the `bypassed` switches are dropped before any other changes.
std::vector<Wave> lft_waves(const Fabric& fabric, const LftPlan& plan, const TableCache& cache,
                            const FrozenLfts* frozen, std::vector<NodeId> bypassed);

}  // namespace weft::plan
