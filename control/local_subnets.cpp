#include "control/local_subnets.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace weft::control {
namespace {

// When a reload moves mastership, the port that gives it up or gains it has the most to tell.
auto claim_to_speak(const SubnetReport& report) {
  return std::tuple{report.outcome && report.outcome->new_master, report.state == SmState::master,
                    !report.refusal, report.state == SmState::standby};
}

void add_missing(std::vector<Problem>& to, const std::vector<Problem>& more) {
  for (const Problem& problem : more) {
    if (std::ranges::count(to, problem) == 0) to.push_back(problem);
  }
}

}  // namespace

void merge_ports_of_one_subnet(std::vector<SubnetReport>& reports, const SameSubnet& same_subnet) {
  std::vector<SubnetReport> merged;
  for (SubnetReport& report : reports) {
    const auto known = std::ranges::find_if(
        merged, [&](const SubnetReport& other) { return same_subnet(other.guid, report.guid); });
    if (known == merged.end()) {
      merged.push_back(std::move(report));
      continue;
    }
    if (claim_to_speak(report) > claim_to_speak(*known)) std::swap(report, *known);
    known->other_ports.push_back({report.ca, report.port, report.guid, report.state});
    known->other_ports.insert(known->other_ports.end(), report.other_ports.begin(),
                              report.other_ports.end());
    add_missing(known->problems, report.problems);
    add_missing(known->silenced, report.silenced);
  }
  reports = std::move(merged);
}

bool covers_port(const SubnetReport& report, Guid port) {
  return report.guid == port || std::ranges::count(report.other_ports, port, &OtherPort::guid) > 0;
}

}  // namespace weft::control
