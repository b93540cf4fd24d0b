#include "health/daemon_verdict.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "mad/local_ports.hpp"

namespace weft::health {
namespace {

// Different witnesses give these codes to one fault.
std::string_view kind_of_fault(const Code& code) {
  constexpr std::array slow{"link-narrow", "link-slow", "link-limited", "link-degraded"};
  constexpr std::array idle{"no-link",         "port-down", "port-disabled",
                            "port-not-active", "no-sm",     "master-idle"};
  if (std::ranges::count(slow, code.text()) > 0) return slow.front();
  return std::ranges::count(idle, code.text()) > 0 ? idle.front() : code.text();
}

bool is_same_fault(const Problem& a, const Problem& b) {
  const auto is_of_standby = [](const Problem& one) {
    return one.code == "config-not-in-force" || one.code == "sm-standby";
  };
  if (is_of_standby(a) && is_of_standby(b)) return true;
  // Each link is a cause of its own. Any other fault may be seen at different ports.
  const bool is_of_one_link =
      a.code.text().starts_with("link-") || comes_and_goes(a.code) || a.code == "counter-saturated";
  if (a.code == b.code && !is_of_one_link) return true;
  return std::ranges::find_first_of(a.ports, b.ports) != a.ports.end() &&
         kind_of_fault(a.code) == kind_of_fault(b.code);
}

}  // namespace

bool comes_and_goes(const Code& code) {
  return code == "link-errors" || code == "link-flapping" || code == "congestion" ||
         code == "pkey-violations";
}

bool is_listed(const Problem& problem, std::span<const Problem> others) {
  return std::ranges::any_of(others,
                             [&](const Problem& other) { return is_same_fault(problem, other); });
}

std::vector<Problem> problems_in(const control::Reply& status) {
  std::vector<Problem> problems = status.problems;
  for (const control::SubnetReport& subnet : status.subnets) {
    if (subnet.spare) continue;
    const auto counts = [&](const Problem& problem) {
      return !is_only_a_note(problem) && std::ranges::count(subnet.silenced, problem) == 0;
    };
    std::ranges::copy_if(subnet.problems, std::back_inserter(problems), counts);
    std::ranges::copy_if(subnet.findings, std::back_inserter(problems), counts);
    const bool says_why = !std::ranges::all_of(subnet.problems, is_only_a_note);
    if (subnet.health == "up" || (says_why && subnet.health != "starting")) continue;
    problems.push_back({"not-ready", name_of(mad::DevicePort{subnet.ca, subnet.port}),
                        fmt::format("has a subnet that weftd reports as {}", subnet.health),
                        "If that lasts, `weft events` says why."});
  }
  return problems;
}

}  // namespace weft::health
