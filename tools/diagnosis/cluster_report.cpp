#include "tools/diagnosis/cluster_report.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>

#include "base/text.hpp"
#include "cluster/findings.hpp"
#include "health/daemon_verdict.hpp"
#include "health/silence_file.hpp"
#include "tools/cli/cluster_view.hpp"

namespace weft::diagnosis {
namespace {

std::vector<Finding> losses_now(const cluster::Cluster& cluster) {
  return cluster::losses(cluster,
                         std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now()));
}

bool share_a_port(const Finding& a, const Finding& b) {
  return std::ranges::find_first_of(a.what.ports, b.what.ports) != a.what.ports.end();
}

std::vector<Finding> take_silenced_in(const cluster::Cluster& cluster,
                                      std::vector<Finding>& findings,
                                      std::span<const health::Silence> silences) {
  health::Evidence evidence;
  evidence.subnets.push_back({.fabric = cluster.cabling});
  return health::take_silenced(findings, evidence, silences, health::local_today());
}

Sight sight_of_cluster(const cluster::Cluster& cluster) {
  Sight sight;
  for (const PortId port : cluster.reporting) sight.ports.insert(cluster.cabling.key(port));
  // A port that leads to a switch has looked at nothing that the cluster shows.
  sight.whole_hosts = cluster.switched.empty();
  for (const cluster::Member& host : cluster.hosts) {
    if (host.state != cluster::HostState::lost) continue;
    for (const NodeId node : host.adapters) sight.gone.insert(cluster.cabling[node].guid());
  }
  return sight;
}

}  // namespace

std::vector<Finding> diagnose_cluster(const cluster::Cluster& cluster,
                                      std::span<const Finding> differences) {
  std::vector<Finding> findings = losses_now(cluster);
  const auto add_once = [&](Finding finding) {
    const auto is_the_same = [&](const Finding& other) {
      return other.what.code == finding.what.code &&
             (other.what.place == finding.what.place || share_a_port(finding, other));
    };
    if (std::ranges::none_of(findings, is_the_same)) findings.push_back(std::move(finding));
  };
  for (Finding& gap : cluster::gaps(cluster)) findings.push_back(std::move(gap));
  health::Evidence evidence;
  evidence.subnets.push_back({.source = "the cluster", .fabric = cluster.fabric});
  for (Finding& finding : health::diagnose(evidence)) findings.push_back(std::move(finding));
  for (const Problem& problem : cluster.problems) {
    add_once({health::is_only_a_note(problem) ? Severity::info : Severity::warning, problem});
  }
  for (const Finding& difference : differences) {
    const bool is_a_loss = std::ranges::any_of(findings, [&](const Finding& other) {
      return (other.what.code == "cable-lost" || other.what.code == "host-lost") &&
             share_a_port(difference, other);
    });
    if (!is_a_loss) findings.push_back(difference);
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

Report cluster_report(const cluster::Cluster& cluster, std::vector<Finding> findings,
                      std::span<const health::Silence> silences) {
  Report report{.silenced = take_silenced_in(cluster, findings, silences)};
  report.findings = health::merge_alike(std::move(findings));
  report.seen = {"The cluster: " + summary_of(cluster) + ".",
                 "Checked what its daemons report of their links and subnets. `weft doctor` on a "
                 "host also checks that host and its counters."};
  return report;
}

Report cluster_losses(const cluster::Cluster& cluster, std::span<const health::Silence> silences) {
  Report report{.findings = losses_now(cluster)};
  report.silenced = take_silenced_in(cluster, report.findings, silences);
  return report;
}

void add_losses(const cluster::Cluster& cluster, std::span<const health::Silence> silences,
                Report& report) {
  Report losses = cluster_losses(cluster, silences);
  std::ranges::move(losses.silenced, std::back_inserter(report.silenced));
  for (Finding& loss : losses.findings) {
    // This host's own end of the cable has its finding already, and the loss says more.
    const auto is_its_end = [&](const Finding& other) {
      return other.what.code == "port-down" && share_a_port(loss, other);
    };
    const auto end = std::ranges::find_if(report.findings, is_its_end);
    if (end != report.findings.end() && loss.what.code == "cable-lost") {
      end->what.fault += fmt::format(". The cable {} {}", loss.what.place, loss.what.fault);
      end->what.cure = loss.what.cure;
    } else {
      report.findings.push_back(std::move(loss));
    }
  }
  std::ranges::stable_sort(report.findings, std::greater{}, &Finding::severity);
  if (cluster.cables.size() > 1) {
    report.seen.push_back(
        fmt::format("This host is in a cluster of {}, which `weft doctor --cluster` checks.",
                    summary_of(cluster)));
  }
}

std::optional<Sight> sight_of(const FabricSource& source, std::span<const SeenSubnet> subnets) {
  if (subnets.front().cluster) return sight_of_cluster(*subnets.front().cluster);
  if (!source.is_live()) {
    std::vector<const Fabric*> dumps;
    for (const SeenSubnet& subnet : subnets) dumps.push_back(&subnet.fabric);
    return sight_of_dumps(dumps);
  }
  Sight sight{.whole_hosts = source.ca.empty() && !source.port};
  for (const mad::LocalPort& port : mad::fit_ports(mad::list_local_ports(), source.port_choice())) {
    sight.ports.insert({port.node_guid, port.device.number});
  }
  return sight;
}

}  // namespace weft::diagnosis
