// Runs tests between many hosts in rounds, on every rail, and retests the slow pairs alone.
#pragma once

#include <functional>
#include <optional>

#include "tools/perf/pair.hpp"

namespace weft::perf {

// Indexes into the list of hosts.
struct Pair {
  std::size_t from{}, to{};

  auto operator<=>(const Pair&) const = default;
};

// No host is in a round twice.
using Round = std::vector<Pair>;

std::vector<Round> all_pairs(std::size_t hosts);  // each pair in both directions
std::vector<Round> ring_pairs(std::size_t hosts);

// One pair on one rail.
struct Cell {
  Pair pair;
  std::optional<Rail> rail;  // none if the sender chose the path
  bool guessed{};            // see PlannedRail
  std::optional<Result> result;
  std::optional<Problem> problem;  // in place of a result
  bool slow{};
  bool retested{};
  std::vector<std::string> cables;  // on its route, if that is known

  [[nodiscard]] bool is_bad() const { return problem || slow; }
  [[nodiscard]] std::optional<Rail> ports() const { return result ? result->path.rail() : rail; }
};

struct Matrix {
  Test test;
  std::vector<std::string> hosts;
  std::vector<std::optional<Problem>> absent;  // for each host, why it took no part
  std::vector<HostPorts> ports;                // for each host
  std::vector<Cell> cells;                     // by pair, and then by rail
  std::vector<UntestedPort> untested;
  std::vector<Problem> down_rails;
  std::vector<std::string> one_rail_senders;  // have several, but are too old to be told which
  bool by_cable{};  // each cell is one cable of a switchless cluster, in one direction
};

struct MatrixPlan {
  Test test;
  std::vector<std::string> hosts;
  bool ring{};
  std::optional<double> least_gbps;
  PathConstraints constraints;
  Coverage coverage = Coverage::all_ports;
  std::vector<std::string> rails;   // empty for all
  std::vector<DirectCable> cables;  // tested in place of all pairs, if every host is on them
};

// How to reach the servers. Both are called from many threads at once, and throw Error.
struct Servers {
  std::function<Hello(const std::string& host)> greet;
  std::function<Result(const std::string& from, const std::string& to, const std::optional<Rail>&)>
      order;
};

// Hosts that do not send their Hello are left out of the rounds.
Matrix run_matrix(const MatrixPlan& plan, const Servers& servers, const Progress& progress);

}  // namespace weft::perf
