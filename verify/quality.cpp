#include "verify/quality.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "fabric/shapes.hpp"

namespace weft::verify {
namespace {

// A million flows give the mean to more digits than are shown.
constexpr std::size_t most_bisection_rounds = 100;
constexpr std::size_t most_bisection_flows = 1'000'000;
constexpr std::size_t most_shifts = 256;

struct Endpoint {
  PortId port{};
  Lid lid{};
  NodeId leaf{};
  PortNumber delivery{};
};

std::vector<Endpoint> endpoints(const Routes& routes, std::span<const PortId> ports) {
  std::vector<Endpoint> hosts;
  for (const PortId port : ports) {
    const PortId entry = routes.fabric.attachment(port);
    const Lid lid = routes.addresses[port].base;
    if (entry == no_port || entry == port || lid == no_lid || lid > routes.tables.top()) continue;
    hosts.push_back({port, lid, routes.fabric[entry].node, routes.fabric[entry].number});
  }
  return hosts;
}

std::vector<unsigned> distances_from(NodeId origin, const Channels& channels, std::size_t count) {
  std::vector<unsigned> distances(count);
  std::vector<NodeId> queue{origin};
  for (std::size_t head = 0; head < queue.size(); ++head) {
    for (unsigned slot = 1; slot < channels.width(); ++slot) {
      const NodeId next = channels.next(queue[head], static_cast<PortNumber>(slot));
      if (next == no_switch || next == origin || distances[raw(next)] != 0) continue;
      distances[raw(next)] = distances[raw(queue[head])] + 1;
      queue.push_back(next);
    }
  }
  return distances;
}

// Follows routes between switches.
class RouteWalker {
 public:
  explicit RouteWalker(const Routes& routes) : tables_{routes.tables}, channels_{routes.fabric} {}

  [[nodiscard]] const Channels& channels() const { return channels_; }

  // Appends the route's channels, or nothing if it does not arrive.
  bool walk(NodeId at, const Endpoint& to, std::vector<unsigned>& path) const {
    const auto exits = tables_.toward(to.lid);
    const std::size_t start = path.size();
    while (at != no_switch && path.size() - start < exits.size()) {
      if (at == to.leaf && exits[raw(at)] == to.delivery) return true;
      path.push_back(channels_.index(at, exits[raw(at)]));
      at = channels_.far_end(path.back());
    }
    path.resize(start);
    return false;
  }

  // For each flow, the most flows on a link of its path; 0 if it does not arrive.
  [[nodiscard]] std::vector<unsigned> flows_on_path(std::span<const Endpoint> senders,
                                                    std::span<const Endpoint> receivers) const {
    std::vector<unsigned> paths;
    std::vector<std::size_t> starts{0};
    std::vector<unsigned> most;
    for (std::size_t flow = 0; flow < senders.size(); ++flow) {
      most.push_back(walk(senders[flow].leaf, receivers[flow], paths) ? 1 : 0);
      starts.push_back(paths.size());
    }
    std::vector<unsigned> flows(channels_.size());
    for (const unsigned channel : paths) ++flows[channel];
    for (std::size_t flow = 0; flow < senders.size(); ++flow) {
      for (std::size_t hop = starts[flow]; hop < starts[flow + 1]; ++hop) {
        most[flow] = std::max(most[flow], flows[paths[hop]]);
      }
    }
    return most;
  }

 private:
  const Lfts& tables_;
  Channels channels_;
};

// The switches that have hosts, and how many.
std::vector<std::pair<NodeId, unsigned>> leaves_of(std::span<const Endpoint> hosts,
                                                   std::size_t switch_count) {
  std::vector<unsigned> population(switch_count);
  for (const Endpoint& host : hosts) ++population[raw(host.leaf)];
  std::vector<std::pair<NodeId, unsigned>> leaves;
  for (const NodeId at : IdRange<NodeId>{0, switch_count}) {
    if (population[raw(at)] != 0) leaves.emplace_back(at, population[raw(at)]);
  }
  return leaves;
}

void summarise_links(const Fabric& fabric, const Channels& channels,
                     std::span<const std::uint64_t> pairs, Load& load) {
  load.pairs.resize(fabric.ports().size());
  std::size_t links = 0;
  for (unsigned channel = 0; channel < channels.size(); ++channel) {
    if (channels.far_end(channel) == no_switch) continue;
    const PortId exit = channels.port(fabric, channel);
    load.pairs[raw(exit)] = pairs[channel];
    ++links;
    load.idle_links += pairs[channel] == 0 ? 1 : 0;
    load.mean_link += static_cast<double>(pairs[channel]);
    if (pairs[channel] > load.busiest_link) {
      load.busiest_link = pairs[channel];
      load.busiest_exit = exit;
    }
  }
  if (links != 0) load.mean_link /= static_cast<double>(links);
}

// The earlier tables, for the switches and the hosts that are left.
Lfts carried_over(const Routes& now, const Routes& before, std::span<const Endpoint> hosts) {
  std::vector<std::optional<NodeId>> earlier_ids;
  for (const NodeId at : now.fabric.switches()) {
    earlier_ids.push_back(before.fabric.find_node(now.fabric[at].guid()));
  }
  Lfts old_tables{now.fabric, now.tables.top()};
  for (const Endpoint& host : hosts) {
    const auto port = before.fabric.find_port(now.fabric[host.port].guid);
    const Lid lid = port ? before.addresses[*port].base : no_lid;
    if (lid == no_lid) continue;
    std::ranges::transform(earlier_ids, old_tables.toward(host.lid).begin(), [&](const auto& id) {
      return id ? before.tables.exit(*id, lid) : no_route;
    });
  }
  return old_tables;
}

// The ports that led to a switch, and no longer do.
std::vector<std::pair<NodeId, PortNumber>> lost_exits(const Fabric& now, const Fabric& before) {
  std::vector<std::pair<NodeId, PortNumber>> lost;
  for (const NodeId at : now.switches()) {
    for (const PortId port : before.cabled_ports(before.find_node(now[at].guid()).value())) {
      const PortNumber number = before[port].number;
      if (before.is_switch(before.far_node(port)) && !now[now.port(at, number)].is_cabled())
        lost.emplace_back(at, number);
    }
  }
  return lost;
}

}  // namespace

Load measure_load(const Routes& routes) {
  const std::size_t switch_count = routes.fabric.switches().size();
  auto hosts = endpoints(routes, routes.fabric.end_ports());
  std::ranges::stable_sort(hosts, {}, &Endpoint::leaf);
  const auto leaves = leaves_of(hosts, switch_count);
  const RouteWalker walker{routes};
  const Channels& channels = walker.channels();

  Load load{.hosts = hosts.size()};
  Dependencies dependencies{routes.fabric};
  std::vector<std::uint64_t> pairs(channels.size());
  double arrived = 0;
  double hops = 0;
  double fewest_hops = 0;
  std::vector<unsigned> path;
  std::vector<unsigned> distances;
  NodeId measured_from = no_switch;
  for (const Endpoint& host : hosts) {
    if (host.leaf != measured_from) distances = distances_from(host.leaf, channels, switch_count);
    measured_from = host.leaf;
    const auto exits = routes.tables.toward(host.lid);
    for (const auto& [leaf, population] : leaves) {
      path.clear();
      if (!walker.walk(leaf, host, path)) continue;
      for (const unsigned channel : path) {
        pairs[channel] += population;
        dependencies.add_turn(channel, exits[raw(channels.far_end(channel))]);
      }
      arrived += population - (leaf == host.leaf ? 1 : 0);
      hops += static_cast<double>(path.size() * population);
      fewest_hops += distances[raw(leaf)] * population;
      load.most_hops = std::max(load.most_hops, static_cast<unsigned>(path.size()));
    }
  }
  if (hops != 0) {
    load.mean_hops = hops / arrived;
    load.stretch = hops / fewest_hops;
  }
  load.credit_loop = !dependencies.find_cycle(routes.fabric).empty();
  summarise_links(routes.fabric, channels, pairs, load);
  return load;
}

double measure_bisection(const Routes& routes) {
  const auto senders = endpoints(routes, routes.fabric.end_ports());
  if (senders.empty()) return 1;
  const RouteWalker walker{routes};
  std::mt19937_64 random{1};
  auto receivers = senders;
  const std::size_t rounds = std::min(most_bisection_rounds, most_bisection_flows / senders.size());
  double shares = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    seeded_shuffle(receivers, random);
    for (const unsigned flows : walker.flows_on_path(senders, receivers)) {
      if (flows != 0) shares += 1.0 / flows;
    }
  }
  return shares / static_cast<double>(rounds * senders.size());
}

unsigned measure_shift(const Routes& routes, std::span<const PortId> host_order) {
  const auto senders = endpoints(routes, host_order);
  std::vector<std::ptrdiff_t> shifts(senders.size());
  std::iota(shifts.begin(), shifts.end(), 0);
  std::mt19937_64 random{1};
  seeded_shuffle(shifts, random);
  shifts.resize(std::min(shifts.size(), most_shifts));

  const RouteWalker walker{routes};
  auto receivers = senders;
  unsigned worst = 1;
  for (const std::ptrdiff_t shift : shifts) {
    std::ranges::rotate_copy(senders, senders.begin() + shift, receivers.begin());
    worst = std::max(worst, std::ranges::max(walker.flows_on_path(senders, receivers)));
  }
  return worst;
}

Churn measure_churn(const Routes& now, const Routes& before) {
  const auto hosts = endpoints(now, now.fabric.end_ports());
  const auto leaves = leaves_of(hosts, now.fabric.switches().size());
  const Lfts old_tables = carried_over(now, before, hosts);
  const RouteWalker old_routes{{now.fabric, now.addresses, old_tables}};
  const RouteWalker new_routes{now};
  Churn churn;
  std::vector<unsigned> old_path;
  std::vector<unsigned> new_path;
  for (const Endpoint& host : hosts) {
    for (const auto& [leaf, population] : leaves) {
      old_path.clear();
      new_path.clear();
      if (!old_routes.walk(leaf, host, old_path)) {
        ++churn.broken;
      } else if (!new_routes.walk(leaf, host, new_path) || new_path != old_path) {
        ++churn.moved;
      }
    }
  }
  return churn;
}

Damage measure_damage(const Routes& now, const Routes& before, const Load& load_before) {
  const auto hosts = endpoints(now, now.fabric.end_ports());
  const auto old_hosts = endpoints(before, before.fabric.end_ports());
  // With a sender gone, the load toward every host has changed.
  if (hosts.size() != old_hosts.size())
    return {measure_churn(now, before).broken, measure_load(now).busiest_link};

  const auto leaves = leaves_of(hosts, now.fabric.switches().size());
  const auto old_leaves = leaves_of(old_hosts, before.fabric.switches().size());
  const auto lost = lost_exits(now.fabric, before.fabric);
  const Lfts old_tables = carried_over(now, before, hosts);
  const RouteWalker intact{before};
  const RouteWalker unrepaired{{now.fabric, now.addresses, old_tables}};
  const RouteWalker repaired{now};
  std::vector<std::uint64_t> pairs = load_before.pairs;
  std::vector<std::uint64_t> added(repaired.channels().size());
  std::vector<unsigned> path;
  Damage damage;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const auto exits = old_tables.toward(hosts[host].lid);
    const auto is_taken = [&](const auto& exit) { return exits[raw(exit.first)] == exit.second; };
    const auto new_exits = now.tables.toward(hosts[host].lid);
    if (std::ranges::equal(exits, new_exits) && std::ranges::none_of(lost, is_taken)) continue;
    for (std::size_t from = 0; from < leaves.size(); ++from) {
      const auto [leaf, population] = leaves[from];
      path.clear();
      intact.walk(old_leaves[from].first, old_hosts[host], path);
      for (const unsigned channel : path)
        pairs[raw(intact.channels().port(before.fabric, channel))] -= population;
      path.clear();
      damage.broken += unrepaired.walk(leaf, hosts[host], path) ? 0 : 1;
      path.clear();
      repaired.walk(leaf, hosts[host], path);
      for (const unsigned channel : path) added[channel] += population;
    }
  }
  for (unsigned channel = 0; channel < added.size(); ++channel) {
    if (added[channel] == 0) continue;
    const PortKey exit = now.fabric.key(repaired.channels().port(now.fabric, channel));
    pairs[raw(before.fabric.find_port(exit).value())] += added[channel];
  }
  damage.busiest_link = std::ranges::max(pairs);
  return damage;
}

}  // namespace weft::verify
