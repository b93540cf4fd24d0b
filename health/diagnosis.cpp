// Runs the checks, and adds what the local daemon and the host's IPoIB interfaces report.
#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/outline.hpp"
#include "fabric/subnets.hpp"
#include "health/checks.hpp"
#include "health/daemon_verdict.hpp"

namespace weft::health {
namespace {

// The daemon has watched for longer, and knows which of its writes were refused.
void add_daemon_problems(const control::SubnetReport& status, std::vector<Finding>& findings,
                         DiagnosisContext& context) {
  std::vector<Problem> listed;
  listed.reserve(findings.size());
  for (const Finding& one : findings) listed.push_back(one.what);
  // The doctor has just seen for itself whether the others still hold.
  for (const Problem& problem : status.findings) {
    const bool needs_time = comes_and_goes(problem.code) || problem.code == "link-degraded";
    if (!needs_time || is_listed(problem, listed)) continue;
    std::erase_if(findings, [&](const Finding& one) {
      return problem.code == "link-errors" && one.what.code == "errors-past" &&
             std::ranges::is_permutation(one.what.ports, problem.ports);
    });
    context.add(Severity::warning, problem);
  }
  for (const Problem& problem : status.problems) {
    if (is_listed(problem, listed)) continue;
    if (problem.code == "link-avoided") {
      context.add(Severity::info, problem);
    } else {
      context.add_unless_explained(
          {is_only_a_note(problem) ? Severity::info : Severity::warning, problem});
    }
  }
  if (!status.refused_joins) return;
  for (const control::RefusedJoin& join : *status.refused_joins) {
    context.add_unless_explained({Severity::info, join.why});
  }
}

std::vector<Finding> diagnose_subnet(const Evidence& evidence, const SubnetEvidence& subnet) {
  std::vector<Finding> findings;
  DiagnosisContext context{subnet, findings};
  for (const Problem& problem : subnet.problems) {
    context.add(problem.code == "dump-switches-only" ? Severity::info : Severity::warning, problem);
  }
  for (const auto check : subnet_checks) check(context);
  if (evidence.daemon) {
    for (const control::SubnetReport& status : evidence.daemon->subnets) {
      if (subnet.fabric.find_port(status.guid)) add_daemon_problems(status, findings, context);
    }
  }
  if (std::ranges::count(findings, Severity::error, &Finding::severity) > 0) {
    // Whatever broke the route to those counters is the cause.
    std::erase_if(findings, [](const Finding& one) { return one.what.code == "counters-silent"; });
  }
  return findings;
}

// A dump may hold several subnets, each with its own LIDs, tiers and kinds of link. What is known
// of it goes to the subnet that has its first port, or else to the largest.
std::vector<SubnetEvidence> subnets_of_dump(const SubnetEvidence& dump) {
  std::vector<SubnetEvidence> subnets;
  std::map<PortKey, std::size_t> subnet_of;
  for (Fabric& fabric : split_into_subnets(dump.fabric)) {
    for (const PortId port : fabric.ports()) {
      const bool is_its_own = fabric[port].is_cabled() || fabric.node_of(port).is_switch();
      if (is_its_own) subnet_of.emplace(fabric.key(port), subnets.size());
    }
    subnets.push_back(
        {.source = dump.source, .fabric = std::move(fabric), .is_truncated = dump.is_truncated});
  }
  const auto home_of = [&](const Problem& problem) -> SubnetEvidence& {
    const auto found = problem.ports.empty() ? subnet_of.end() : subnet_of.find(problem.ports[0]);
    return subnets[found == subnet_of.end() ? 0 : found->second];
  };
  for (const Problem& problem : dump.problems) home_of(problem).problems.push_back(problem);
  for (const Finding& one : dump.differences) home_of(one.what).differences.push_back(one);
  return subnets;
}

bool has_code(const std::vector<Finding>& findings, Code code) {
  return std::ranges::any_of(findings, [&](const Finding& one) { return one.what.code == code; });
}

void check_whole_hosts(const Evidence& evidence, std::vector<Finding>& findings) {
  if (evidence.subnets.empty()) return;
  std::vector<const Fabric*> fabrics;
  for (const SubnetEvidence& subnet : evidence.subnets) fabrics.push_back(&subnet.fabric);
  const SubnetEvidence merged{
      .fabric = fabrics.size() > 1 ? merge(fabrics) : Fabric{},
      .is_truncated = std::ranges::any_of(evidence.subnets, &SubnetEvidence::is_truncated)};
  DiagnosisContext context{fabrics.size() > 1 ? merged : evidence.subnets.front(), findings};
  const HostKinds kinds{context.fabric};
  for (const auto check : whole_host_checks) check(context, kinds);
}

bool says_why_port_is_idle(const Finding& finding) {
  constexpr std::array codes{"no-sm", "master-idle", "port-not-active", "port-down",
                             "port-disabled"};
  return finding.severity != Severity::info && std::ranges::count(codes, finding.what.code) > 0;
}

void add_host_problems(const Evidence& evidence, std::vector<Finding>& findings) {
  std::vector<Problem> problems;
  if (evidence.host) problems = evidence.host->ipoib;
  if (evidence.daemon) std::ranges::copy(evidence.daemon->problems, std::back_inserter(problems));
  std::erase_if(problems, [&](const Problem& problem) {
    return problem.code == "ipoib-port-not-active"
               ? std::ranges::any_of(findings, says_why_port_is_idle)
               : has_code(findings, problem.code) && problem.code != "ipoib-no-group";
  });
  if (std::ranges::count(problems, "ipoib-no-group", &Problem::code) > 0) {
    std::erase_if(findings, [](const Finding& one) { return one.what.code == "ipoib-no-group"; });
  }
  for (Problem& problem : problems) findings.push_back({Severity::warning, std::move(problem)});
}

bool cure_names_its_place(Code code) {
  return code == "uplinks-missing" || code == "port-disabled";
}

// Of a slow local link, a subnet's finding knows both ends and what they can do.
void drop_repeated_rates(const Evidence& evidence, std::vector<Finding>& of_host,
                         const std::vector<Finding>& of_subnets) {
  std::erase_if(of_host, [&](const Finding& local) {
    if (!local.what.code.text().starts_with("link-") || local.what.ports.empty()) return false;
    std::vector<PortKey> ends = local.what.ports;
    for (const SubnetEvidence& subnet : evidence.subnets) {
      const auto port = subnet.fabric.find_port(ends.front());
      if (!port || subnet.fabric[*port].peer == no_port) continue;
      ends.push_back(subnet.fabric.key(subnet.fabric[*port].peer));
    }
    return std::ranges::any_of(of_subnets, [&](const Finding& other) {
      const Code code = other.what.code;
      return (code == "link-narrow" || code == "link-slow" || code == "link-limited") &&
             other.severity >= local.severity &&
             std::ranges::find_first_of(ends, other.what.ports) != ends.end();
    });
  });
}

// Two bad cables are two causes, but two ports that are set alike have one.
std::size_t fewest_to_merge(Code code) {
  const CatalogueEntry* entry = code.entry();
  return entry != nullptr && entry->from_one_setting ? 2 : 4;
}

}  // namespace

std::vector<Finding> diagnose(const Evidence& evidence) {
  std::vector<Finding> findings;
  check_host(evidence, findings);
  std::vector<Finding> of_subnets;
  const auto examine = [&](const SubnetEvidence& subnet) {
    std::ranges::move(diagnose_subnet(evidence, subnet), std::back_inserter(of_subnets));
  };
  for (const SubnetEvidence& subnet : evidence.subnets) {
    if (subnet.live || count_subnets(subnet.fabric) < 2) {
      examine(subnet);
    } else {
      std::ranges::for_each(subnets_of_dump(subnet), examine);
    }
  }
  drop_repeated_rates(evidence, findings, of_subnets);
  std::ranges::move(of_subnets, std::back_inserter(findings));
  check_whole_hosts(evidence, findings);
  check_members(evidence, findings);
  add_host_problems(evidence, findings);
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

std::vector<Finding> merge_alike(std::vector<Finding> findings) {
  using Likeness = std::tuple<Severity, Code, std::string, std::string>;
  const auto likeness = [](const Finding& one) {
    return Likeness{one.severity, one.what.code, one.what.fault,
                    cure_names_its_place(one.what.code) ? "" : one.what.cure};
  };
  std::map<Likeness, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < findings.size(); ++i) groups[likeness(findings[i])].push_back(i);

  std::vector<Finding> merged;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const std::vector<std::size_t>& group = groups[likeness(findings[i])];
    const bool merges = group.size() >= fewest_to_merge(findings[i].what.code);
    if (merges && i != group.front()) continue;
    Finding& finding = merged.emplace_back(findings[i]);
    if (!merges) continue;
    std::vector<std::string> places;
    finding.what.ports.clear();
    for (const std::size_t other : group) {
      places.push_back(findings[other].what.place);
      std::ranges::copy(findings[other].what.ports, std::back_inserter(finding.what.ports));
    }
    finding.what.place = "each of " + some_of(places);
    if (finding.what.cure != findings[group.back()].what.cure)
      finding.what.cure += " Do the same for the others.";
  }
  return merged;
}

}  // namespace weft::health
