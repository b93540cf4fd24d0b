#include "routing/balancer.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

namespace weft::routing {
namespace {

constexpr int balancing_passes = 3;
constexpr int polishing_rounds = 12;
// Polishing works on the links that are within this share of the worst.
constexpr float hot_share = 0.85F;

}  // namespace

Balancer::Balancer(Traffic& traffic, const SwitchOrder* order, UnicastTables& tables)
    : traffic_{traffic},
      graph_{traffic.graph},
      tables_{tables},
      ways_{graph_, order},
      taken_(graph_.size()),
      goes_down_(graph_.size()),
      flows_(graph_.size()),
      strains_(graph_.size()) {}

template <typename Visit>
void Balancer::for_each(const Destinations& destinations, Visit visit) {
  NodeId home = nowhere;
  for (const Destination* destination : destinations) {
    if (destination->home != home) {
      home = destination->home;
      ways_.aim_at(home);
      taken_.fill(nullptr);
      goes_down_[home] = Mark::yes;
      strains_[home] = 0;
    }
    visit(*destination);
  }
}

// Sets every exit toward a destination, nearest switch first.
template <typename Choose>
void Balancer::lay(const Destination& destination, Choose choose) {
  const Exits exits = tables_.toward(destination.lid);
  exits[raw(destination.home)] = destination.exit;
  for (const NodeId at : ways_.outward()) {
    const Link& link = choose(at);
    exits[raw(at)] = link.number;
    taken_[at] = &link;
    goes_down_[at] = ways_.goes_up(link) ? Mark::no : Mark::yes;
  }
}

void Balancer::read(const Destination& destination) {
  const ConstExits exits = tables_.toward(destination.lid);
  lay(destination, [&](NodeId at) -> const Link& { return graph_.next(at, exits); });
}

// Adds or lifts the routes that were last laid or read.
void Balancer::carry(std::int32_t sign) {
  flows_.fill(0);
  for (const NodeId at : ways_.outward() | std::views::reverse) {
    const std::int32_t flow = flows_[at] += graph_.population(at);
    traffic_.loads[taken_[at]->id] += sign * flow;
    flows_[taken_[at]->to] += flow;
  }
}

inline bool Balancer::can_take(NodeId at, const Link& link) const {
  return ways_.is_choice(at, link) && (ways_.goes_up(link) || goes_down_[link.to] == Mark::yes);
}

// Up by the picked slot, or down by the cable that is in the picked slot of the switch below.
inline const Link* Balancer::by_pattern(NodeId at) const {
  const auto choices = ways_.choices(at);
  if (choices.size() == 1) return &graph_[choices.front()];
  const PortId up = tree_->way_up(at, picks_);
  if (up != no_port && can_take(at, graph_[up])) return &graph_[up];
  for (const PortId choice : choices) {
    const Link& link = graph_[choice];
    if (tree_->way_up(link.to, picks_) == link.back && can_take(at, link)) return &link;
  }
  return nullptr;
}

inline const Link& Balancer::in_turn(NodeId at, unsigned turn) const {
  const auto choices = ways_.choices(at);
  const auto count = static_cast<unsigned>(choices.size());
  while (!can_take(at, graph_[choices[turn % count]])) ++turn;
  return graph_[choices[turn % count]];
}

inline const Link& Balancer::by_load(NodeId at, const Destination& destination) const {
  const Link* best = nullptr;
  std::pair<unsigned, float> least{std::numeric_limits<unsigned>::max(), 0};
  for (const PortId choice : ways_.choices(at)) {
    const Link& link = graph_[choice];
    if (!ways_.goes_up(link) && goes_down_[link.to] == Mark::no) continue;
    const std::pair cost{
        destination.offset == 0 ? 0 : sibling_overlap(graph_, tables_, destination, at, link),
        traffic_.strain(link, 1) + strains_[link.to]};
    if (cost < least) {
      least = cost;
      best = &link;
    }
  }
  return *best;
}

// Routes to one LID never compete, as its own cable limits them all. So its load is added only
// afterwards, which draws them together and keeps them out of the way of others.
template <typename Liked>
void Balancer::lay_by_load(const Destination& destination, Liked liked) {
  lay(destination, [&](NodeId at) -> const Link& {
    const Link* link = liked(at);
    if (link == nullptr) link = &by_load(at, destination);
    strains_[at] = traffic_.strain(*link, 1) + strains_[link->to];
    return *link;
  });
  if (destination.is_host()) carry(1);
}

// False if routes of hosts met a gap in the pattern.
bool Balancer::lay_by_pattern(const Destination& destination) {
  std::vector<NodeId> gaps;
  lay(destination, [&](NodeId at) -> const Link& {
    if (const Link* link = by_pattern(at)) return *link;
    gaps.push_back(at);
    return in_turn(at, raw(destination.lid) + raw(at));
  });
  carry(1);
  return std::ranges::all_of(gaps, [&](NodeId at) { return flows_[at] == 0; });
}

void Balancer::balance(const Destinations& destinations) {
  Destinations unsettled;
  for_each(destinations, [&](const Destination& destination) {
    if (!destination.is_host()) {
      const unsigned turn = raw(destination.lid);
      lay(destination, [&](NodeId at) -> const Link& { return in_turn(at, turn); });
    } else if (tree_ == nullptr || !tree_->pick(destination, picks_)) {
      lay_by_load(destination, [](NodeId) { return nullptr; });
      unsettled.push_back(&destination);
    } else if (!lay_by_pattern(destination)) {
      unsettled.push_back(&destination);
    }
  });
  for (int pass = 1; pass < balancing_passes; ++pass) {
    for_each(unsettled, [&](const Destination& destination) {
      read(destination);
      carry(-1);
      const bool has_pattern = tree_ != nullptr && tree_->pick(destination, picks_);
      lay_by_load(destination, [&](NodeId at) { return has_pattern ? by_pattern(at) : nullptr; });
    });
  }
}

void Balancer::fill(const Tree* tree) {
  tree_ = tree;
  // Most programs use only base LIDs, so those are balanced by themselves first.
  Destinations base;
  Destinations further;
  for (const Destination& destination : graph_.destinations()) {
    (destination.offset == 0 ? base : further).push_back(&destination);
  }
  balance(base);
  std::erase_if(base, [](const Destination* destination) { return !destination->is_host(); });
  polish(base);
  balance(further);
}

bool Balancer::is_entered_from_above(NodeId at) const {
  return std::ranges::any_of(graph_.links(at), [&](const Link& link) {
    return ways_.goes_up(link) && taken_[link.to] == &graph_[link.back];
  });
}

float Balancer::peak_after_move(const Link& first, std::int32_t routes) const {
  float peak = 0;
  for (const Link* link = &first; link != nullptr; link = taken_[link->to]) {
    peak = std::max(peak, traffic_.strain(*link, routes));
  }
  return peak;
}

void Balancer::shift(NodeId from, std::int32_t routes) {
  for (const Link* link = taken_[from]; link != nullptr; link = taken_[link->to]) {
    traffic_.loads[link->id] += routes;
    flows_[link->to] += routes;
  }
}

// Gives each switch whose way strains a link beyond `bearable` the choice that strains least.
template <typename IsWanted>
bool Balancer::relieve(const Destination& destination, float bearable, IsWanted is_wanted) {
  read(destination);
  float worst = 0;
  for (const NodeId at : ways_.outward()) {
    strains_[at] = std::max(traffic_.strain(*taken_[at]), strains_[taken_[at]->to]);
    worst = std::max(worst, strains_[at]);
  }
  if (worst <= bearable) return false;
  carry(0);

  bool moved = false;
  for (const NodeId at : ways_.outward() | std::views::reverse) {
    const std::int32_t routes = flows_[at];
    if (routes == 0 || strains_[at] <= bearable || ways_.choices(at).size() == 1) continue;
    const Link* const before = taken_[at];
    float least = peak_after_move(*before, 0);
    if (least <= bearable) continue;
    shift(at, -routes);
    for (const PortId choice : ways_.choices(at)) {
      const Link& link = graph_[choice];
      if (strains_[link.to] >= least || traffic_.strain(link, routes) >= least) continue;
      if (!can_take(at, link) || !is_wanted(*before, link)) continue;
      const float peak = peak_after_move(link, routes);
      const bool turns_up = ways_.goes_up(link) && goes_down_[at] == Mark::yes;
      if (peak >= least || (turns_up && is_entered_from_above(at))) continue;
      least = peak;
      taken_[at] = &link;
    }
    shift(at, routes);
    goes_down_[at] = ways_.goes_up(*taken_[at]) ? Mark::no : Mark::yes;
    tables_.toward(destination.lid)[raw(at)] = taken_[at]->number;
    moved = moved || taken_[at] != before;
  }
  return moved;
}

// Choosing by destination moves load in lumps. This moves one switch's share at a time.
void Balancer::polish(const Destinations& destinations) {
  const float least_possible = least_possible_strain(graph_);
  bool moved = true;
  for (int round = 0; moved && round < polishing_rounds; ++round) {
    const float worst = traffic_.worst_strain();
    if (worst <= least_possible) return;
    const float bearable = std::max(hot_share * worst, least_possible);
    moved = false;
    for_each(destinations, [&](const Destination& destination) {
      moved |= relieve(destination, bearable, [](const Link&, const Link&) { return true; });
    });
  }
}

void Balancer::even_out(const ByPort<Mark>& marked) {
  Destinations hosts;
  for (const Destination& destination : graph_.destinations()) {
    if (destination.is_host()) hosts.push_back(&destination);
  }
  for_each(hosts, [&](const Destination& destination) {
    const ConstExits exits = tables_.toward(destination.lid);
    traffic_.carry_all(exits, -1);
    lay_by_load(destination, [&](NodeId at) {
      const Link& link = graph_.next(at, exits);
      return can_take(at, link) ? &link : nullptr;
    });
  });

  const auto crosses_marked = [&](const Link& first) {
    for (const Link* link = &first; link != nullptr; link = taken_[link->to]) {
      if (marked[link->id] == Mark::yes) return true;
    }
    return false;
  };
  // The most strained links shed their routes first, until the marked ones are no better off.
  for (const float share : {hot_share, hot_share, 0.5F, 0.0F}) {
    const float bearable = share * traffic_.worst_strain();
    for_each(hosts, [&](const Destination& destination) {
      relieve(destination, bearable, [&](const Link& before, const Link& after) {
        return crosses_marked(after) || crosses_marked(before);
      });
    });
  }
}

}  // namespace weft::routing
