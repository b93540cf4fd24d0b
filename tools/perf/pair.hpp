// Tests each rail between two hosts, at one size or many, and names the slow and the dead ones.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/perf/direct_cables.hpp"
#include "tools/perf/messages.hpp"
#include "tools/perf/rails.hpp"

namespace weft::perf {

struct RailSweep {
  Path path;                    // as planned, or as used once there is a result
  std::vector<Result> results;  // by size
  std::vector<Problem> problems;
  bool failed{};
  bool slow{};
  bool retested{};

  // The result by which the rail is judged. There must be one.
  [[nodiscard]] const Result& best() const;
};

struct PairReport {
  Test test;                     // the first
  std::vector<RailSweep> rails;  // the best path first
  std::vector<UntestedPort> untested;
  std::vector<Problem> problems;  // with those of the rails
  bool passed{};
  std::optional<Problem> error;  // why the tests could not go on
};

struct PairPlan {
  HostPorts client, server;
  std::vector<Test> tests;  // by size
  PathConstraints constraints;
  Coverage coverage = Coverage::all_ports;
  std::optional<double> least_gbps;
  std::vector<DirectCable> cables;  // they choose the rails, if both hosts are on them
};

using RunOnRail = std::function<Result(const Test&, const Rail&)>;  // throws Error
using Progress = std::function<void(const std::string& doing)>;

// Throws Error if the two have no path.
PairReport test_pair(const PairPlan& plan, const RunOnRail& run, const Progress& progress);

// The PCIe slots that keep these two ports below their link's rate.
std::vector<Problem> limits_of(const Path& path);

}  // namespace weft::perf
