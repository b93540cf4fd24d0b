#include "tools/perf/pair.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "tools/perf/client.hpp"
#include "tools/perf/slowness.hpp"

namespace weft::perf {
namespace {

Problem rail_problem(Code code, const Path& path, std::string fault, std::string cure) {
  Problem problem{code, fmt::format("{} to {}", path.client.name(), path.server.name()),
                  std::move(fault), std::move(cure)};
  add_port_key(problem.ports, path.client.port);
  add_port_key(problem.ports, path.server.port);
  return problem;
}

std::string cure_for_slow(const Path& path) {
  const auto& [slower, faster] =
      std::minmax(path.client, path.server,
                  [](const End& a, const End& b) { return a.port.rate < b.port.rate; });
  if (slower.port.rate == faster.port.rate) {
    return "Run `weft doctor` on both hosts to look for the cause.";
  }
  return fmt::format("The link of {} runs at {}, and the other at {}. Run `weft doctor` on {}.",
                     slower.name(), slower.port.rate, faster.port.rate, slower.host);
}

bool is_unreached(const RailSweep& rail) {
  return rail.results.empty() && !rail.problems.empty() && is_no_contact(rail.problems.front());
}

class PairTest {
 public:
  PairTest(const PairPlan& plan, const RunOnRail& run, const Progress& progress)
      : plan_{plan}, run_{run}, progress_{progress}, report_{plan.tests.front()} {}

  PairReport run() {
    by_cable_ = has_end_of(plan_.client, plan_.cables) && has_end_of(plan_.server, plan_.cables);
    const auto planned =
        by_cable_ ? plan_cables()
                  : plan_rails(plan_.client, plan_.server, plan_.constraints, plan_.coverage);
    several_ = planned.size() > 1;
    try {
      sweep_rails(planned);
      retest_slow_rails();
    } catch (const Error& error) {
      report_.error = error.problem();
    }
    conclude(planned.front().path.client.port.transport);
    return std::move(report_);
  }

 private:
  std::vector<PlannedRail> plan_cables() {
    std::vector<PlannedRail> planned;
    PathConstraints constraints = plan_.constraints;
    for (const CabledRail& each : rails_between(plan_.client, plan_.server, plan_.cables, down_)) {
      constraints.rail = each.rail;
      planned.push_back({choose_path(plan_.client, plan_.server, constraints)});
      if (plan_.coverage == Coverage::best_path) break;
    }
    if (!planned.empty()) return planned;
    if (!down_.empty()) throw Error{down_.front()};
    throw Error{no_cable_between(fmt::format("{} and {}", plan_.client.name, plan_.server.name))};
  }

  void sweep_rails(const std::vector<PlannedRail>& planned) {
    std::vector<RailSweep> guesses;
    for (const PlannedRail& each : planned) {
      RailSweep& rail = report_.rails.emplace_back(RailSweep{each.path});
      for (const Test& test : plan_.tests) {
        progress_(fmt::format("Testing {} on {}", counted(test.size, "byte"),
                              rail.path.client.port.name().text()));
        std::optional<Result> result = attempt(rail, test);
        if (!result) break;
        rail.path = result->path;
        rail.results.push_back(std::move(*result));
      }
      if (each.guessed && is_unreached(rail)) {
        guesses.push_back(std::move(rail));
        report_.rails.pop_back();
      }
    }
    if (report_.rails.empty()) report_.rails = std::move(guesses);
    const auto was_tested = [](const RailSweep& rail) {
      return !rail.results.empty() || is_finding(rail.problems.front());
    };
    if (std::ranges::none_of(report_.rails, was_tested)) {
      throw Error{report_.rails.front().problems.front()};
    }
  }

  // A fault of this rail becomes its problem. Any other ends all tests.
  std::optional<Result> attempt(RailSweep& rail, const Test& test) {
    try {
      return run_(test, rail.path.rail());
    } catch (const Error& error) {
      const Problem& problem = error.problem();
      const bool of_the_rail =
          is_no_contact(problem) || problem.code == "work-failed" || problem.code == "stalled";
      if (!is_finding(problem) && !(several_ && of_the_rail)) throw;
      rail.problems.push_back(problem);
    }
    if (rail.problems.back().code == "packets-lost" && !test.is_atomic()) {
      progress_("Finding the size at which packets get lost");
      try {
        explain_loss(rail, test);
      } catch (const Error& later) {
        rail.problems.push_back(later.problem());
      }
    }
    return std::nullopt;
  }

  void explain_loss(RailSweep& rail, const Test& lost) const {
    const auto passes = [&](std::uint32_t size) {
      Test probe{lost.operation, Measure::integrity, size, 1, 1, lost.both_ways};
      probe.no_numa = lost.no_numa;
      try {
        run_(probe, rail.path.rail());
        return true;
      } catch (const Error& error) {
        if (error.problem().code != "packets-lost") throw;
        return false;
      }
    };
    Problem& loss = rail.problems.back();
    if (passes(lost.size)) {
      loss.fault = fmt::format("messages of {} bytes pass one at a time, but are lost in numbers",
                               lost.size);
      loss.cure += " On Ethernet, check flow control.";
      return;
    }
    std::uint32_t passing = 0;
    for (const Result& result : rail.results) {
      if (result.test.size < lost.size) passing = result.test.size;
    }
    const std::uint32_t first = smallest_lost_size(passing, lost.size, passes);
    loss.fault =
        fmt::format("messages of {} bytes and more are lost; {} bytes pass", first, first - 1);
    loss.cure =
        "A hop drops large packets. Compare the MTU of every port on the path, and try a "
        "smaller --mtu.";
  }

  // Other traffic may have crossed a rail during its test.
  void retest_slow_rails() {
    std::vector<const Result*> results;
    for (const RailSweep& rail : report_.rails) {
      if (!rail.results.empty()) results.push_back(&rail.best());
    }
    const SlowRule rule{results, plan_.least_gbps};
    for (RailSweep& rail : report_.rails) {
      if (rail.results.empty() || !rule.is_slow(rail.best())) continue;
      if (rail.problems.empty()) {
        progress_("Retesting " + rail.path.client.port.name().text());
        rail.retested = true;
        Result& first = rail.results[static_cast<std::size_t>(&rail.best() - rail.results.data())];
        if (auto again = attempt(rail, first.test)) first = std::move(*again);
      }
      // A sweep that a loss cut short cannot be compared with whole ones.
      rail.slow = rule.is_slow(rail.best()) && (plan_.least_gbps || rail.problems.empty());
    }
  }

  [[nodiscard]] Problem describe_slow(const RailSweep& rail) const {
    const Result& own = rail.best();
    if (plan_.least_gbps) {
      return rail_problem(
          "below-minimum", rail.path,
          fmt::format("{:.4g} Gb/s is under the minimum of {}", own.gbps(), *plan_.least_gbps),
          cure_for_slow(rail.path));
    }
    const Result* best = &own;
    for (const RailSweep& other : report_.rails) {
      if (!other.results.empty() && merit_of(other.best()) > merit_of(*best)) best = &other.best();
    }
    const char* unit = own.test.measure == Measure::latency ? "microseconds" : "Gb/s";
    return rail_problem("slow-rail", rail.path,
                        fmt::format("was slow twice: {:.4g} {}, where the best rail has {:.4g}",
                                    figure_of(own), unit, figure_of(*best)),
                        cure_for_slow(rail.path));
  }

  void conclude(Transport transport) {
    std::vector<Problem>& problems = report_.problems;
    if (plan_.coverage != Coverage::best_path && !report_.error) list_other_ports(transport);
    report_.passed = problems.empty();
    for (RailSweep& rail : report_.rails) {
      if (report_.rails.size() > 1 && is_unreached(rail)) {
        rail.problems = {rail_problem(
            "dead-rail", rail.path,
            fmt::format("carries no data, though both ports are Active: {}",
                        rail.problems[0].fault),
            "Run `weft doctor` on both hosts, and check that the two ports are cabled to the same "
            "network.")};
      }
      rail.failed = !rail.problems.empty();
      if (rail.failed || (rail.slow && plan_.least_gbps)) report_.passed = false;
      if (rail.slow) rail.problems.push_back(describe_slow(rail));
      problems.insert(problems.end(), rail.problems.begin(), rail.problems.end());
    }
    for (const RailSweep& rail : report_.rails) {
      if (rail.results.empty()) continue;
      for (const Problem& limit : limits_of(rail.path)) {
        if (std::ranges::find(problems, limit) == problems.end()) problems.push_back(limit);
      }
    }
  }

  void list_other_ports(Transport transport) {
    if (by_cable_) {
      report_.problems = down_;  // the other ports lead to other hosts
      return;
    }
    std::set<PortName> ours;
    std::set<PortName> theirs;
    for (const RailSweep& rail : report_.rails) {
      ours.insert(rail.path.client.port.name());
      theirs.insert(rail.path.server.port.name());
    }
    add_untested(report_.untested, plan_.client, transport, ours);
    if (plan_.coverage != Coverage::all_ports) return;
    add_untested(report_.untested, plan_.server, transport, theirs);
    report_.problems = find_down_rails(std::array{plan_.client, plan_.server}, transport);
  }

  const PairPlan& plan_;
  const RunOnRail& run_;
  const Progress& progress_;
  bool several_{};
  bool by_cable_{};
  std::vector<Problem> down_;
  PairReport report_;
};

}  // namespace

const Result& RailSweep::best() const { return *std::ranges::max_element(results, {}, merit_of); }

PairReport test_pair(const PairPlan& plan, const RunOnRail& run, const Progress& progress) {
  return PairTest{plan, run, progress}.run();
}

std::vector<Problem> limits_of(const Path& path) {
  std::vector<Problem> problems;
  for (const End* end : {&path.client, &path.server}) {
    if (auto problem = check_pcie_slot(end->name(), end->port.slot, path.rate())) {
      problems.push_back(std::move(*problem));
    }
  }
  return problems;
}

}  // namespace weft::perf
