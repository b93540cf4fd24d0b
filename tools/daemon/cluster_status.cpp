#include "tools/daemon/cluster_status.hpp"

#include "cluster/findings.hpp"
#include "fabric/names.hpp"
#include "health/silence_file.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/cluster_view.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/diagnosis/cluster_report.hpp"

namespace weft {
namespace {

Json cluster_json(const cluster::Cluster& cluster) {
  const Fabric& cabling = cluster.cabling;
  const auto host_json = [&](const cluster::Member& host) {
    const auto adapter_guid = [&](NodeId node) { return Json(cabling[node].guid()); };
    return Json{
        {"name", host.name},
        {"state", to_string(host.state)},
        {"local", host.is_local},
        {"age_seconds", host.age ? Json(std::chrono::duration<double>{*host.age}.count()) : Json{}},
        {"adapters", Json::array(host.adapters, adapter_guid)}};
  };
  const auto cable_json = [&](const cluster::Cable& cable) {
    Json object{{"from", port_json(cabling, cable.ends[0])},
                {"to", port_json(cabling, cable.ends[1])}};
    add_link_fields(cabling, cable.ends[0], object);
    add_cable_fields(cluster, cable.ends[0], object);
    return object;
  };
  return {{"hosts", Json::array(cluster.hosts, host_json)},
          {"links", Json::array(cluster.cables, cable_json)}};
}

void print_cluster(const cluster::Cluster& cluster, Console& console) {
  console.line_of({{"The cluster", Style::strong}, ": " + summary_of(cluster)});
  console.line();
  TextTable hosts{{"HOST", "STATE", "LAST RECORD"}};
  for (const cluster::Member& host : cluster.hosts) {
    const std::string heard = host.age ? cluster::age_in_words(*host.age) + " ago" : "-";
    hosts.add({host.name, state_cell(host), {host.is_local ? "this host" : heard, Style::faint}});
  }
  console.print(hosts, "  ");
  console.line();
  TextTable cables{{"FROM", "TO", "STATE", "LINK", "MASTER", "SUBNET"}};
  for (const cluster::Cable& cable : cluster.cables) {
    const auto [from, to] = cable.ends;
    cables.add({name_of(cluster.cabling, from), name_of(cluster.cabling, to),
                state_cell(cluster, from), mode_cell(cluster.cabling, from),
                master_cell(cluster, from),
                cable.health.empty()
                    ? Styled{"-", Style::faint}
                    : Styled{cable.health, cable.health == "up" ? Style::good : Style::warning}});
  }
  console.print(cables, "  ");
}

}  // namespace

Exit show_cluster_status(const std::string& socket, Console& console) {
  const cluster::Cluster cluster = read_cluster(socket);
  const diagnosis::Report report = diagnosis::cluster_report(
      cluster, diagnosis::diagnose_cluster(cluster), health::read_host_silences(is_in_lab()));
  if (console.wants_json()) {
    console.print(cluster_json(cluster)
                      .set("findings", report.findings)
                      .set("silenced", report.silenced)
                      .set("healthy", report.is_healthy()));
  } else {
    print_cluster(cluster, console);
    if (!report.findings.empty() || !report.silenced.empty()) console.line();
    for (const auto& [severity, what] : report.findings) {
      console.line_of({severity == Severity::info ? Styled{"  note: ", Style::faint}
                                                  : Styled{"  problem: ", Style::bad},
                       to_string(what)});
    }
    for (const Finding& one : report.silenced) {
      console.line_of({{"  silenced: ", Style::faint}, to_string(one.what)});
    }
  }
  return report.is_healthy() ? Exit::fine : Exit::problems_found;
}

std::vector<Problem> losses_of_cluster(const std::string& socket) {
  const std::optional<cluster::Cluster> cluster = cluster_if_any(socket);
  if (!cluster) return {};
  std::vector<health::Silence> silences;
  try {
    silences = health::read_host_silences(is_in_lab());
  } catch (const Error&) {
    silences.clear();  // the checks of this host say what is wrong with the file
  }
  std::vector<Problem> problems;
  for (Finding& loss : diagnosis::cluster_losses(*cluster, silences).findings) {
    problems.push_back(std::move(loss.what));
  }
  return problems;
}

}  // namespace weft
