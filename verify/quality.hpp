// Measures the path lengths and the balance of LFTs, between the base LIDs of the adapter ports
// that are on switches. A hop, or a link, is one direction of a cable between two switches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "verify/unicast.hpp"

namespace weft::verify {

struct Load {
  std::size_t hosts{};
  double mean_hops{};
  unsigned most_hops{};
  double stretch = 1;  // the hops taken over the fewest possible
  std::uint64_t busiest_link{};
  PortId busiest_exit = no_port;
  double mean_link{};
  std::size_t idle_links{};
  bool credit_loop{};                // among these routes alone, without switch traffic
  std::vector<std::uint64_t> pairs;  // the host pairs that leave by each port, by PortId
};

// Routes that do not arrive are left out.
Load measure_load(const Routes& routes);

// The mean share of line rate when each host sends to one other, over seeded random permutations.
double measure_bisection(const Routes& routes);

// The most flows on one link when each of these hosts sends to the one k places on: for every k up
// to 256 hosts, and for 256 seeded values of k beyond.
unsigned measure_shift(const Routes& routes, std::span<const PortId> host_order);

// Routes from each switch with hosts to each host, of those that are left.
struct Churn {
  std::size_t broken{};  // the old path is gone
  std::size_t moved{};   // the old path still stood, and was given up
};

Churn measure_churn(const Routes& now, const Routes& before);

struct Damage {
  std::size_t broken{};          // as in Churn
  std::uint64_t busiest_link{};  // as in Load
};

// After a repair around lost cables or switches. It follows only the routes that have changed.
Damage measure_damage(const Routes& now, const Routes& before, const Load& load_before);

}  // namespace weft::verify
