#include "sm/daemon/metrics_of_sms.hpp"

#include <map>

#include "health/daemon_verdict.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

// `server` is null on a standby.
void add_manager_metrics(discovery::Metrics& metrics, std::string_view subnet,
                         const sm::Status& status, const sa::Server* server,
                         const mad::LocalHost& host) {
  const auto labels = discovery::Labels{}.with("subnet", subnet);
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    metrics.add(name, help, labels, value);
  };
  for (const SmState state :
       {SmState::not_active, SmState::discovering, SmState::standby, SmState::master}) {
    metrics.add("weft_sm_state", "1 for the state that this SM is in.",
                labels.with("state", weft::to_string(state)), state == status.state ? 1 : 0);
  }
  for (const sm::Health health : {sm::Health::waiting, sm::Health::starting, sm::Health::up,
                                  sm::Health::degraded, sm::Health::down}) {
    metrics.add("weft_subnet_health", "1 for the subnet's health.",
                labels.with("health", to_string(health)), health == status.health ? 1 : 0);
  }
  add("weft_subnet_standbys", "SMs on other hosts than the master's that are ready to take over.",
      standbys_elsewhere(status, host));
  add("weft_subnet_problems", "Problems that `weft status` lists.", status.problems.size());
  add("weft_sm_differences", "Differences between the configs of the subnet's SMs.",
      status.differences.size());
  add("weft_rounds_total", "Sweep and reconfiguration cycles.", status.rounds);
  add("weft_last_round_seconds", "How long the last round took.", status.last_round);
  add("weft_full_sweeps_total", "Heavy sweeps, which reread the whole fabric.", status.full_sweeps);
  add("weft_light_sweeps_total", "Light sweeps, which only check for changes.",
      status.light_sweeps);
  add("weft_traps_total", "Traps received.", status.traps);
  add("weft_packets_sent_total", "Management requests sent.", status.packets.sent);
  add("weft_packets_sets_total", "Management requests that were Sets.", status.packets.sets);
  add("weft_packets_retried_total", "Requests sent again.", status.packets.retried);
  add("weft_packets_unanswered_total", "Requests that timed out after all retries.",
      status.packets.unanswered);
  if (server == nullptr) return;
  const sa::Statistics counts = server->statistics();
  add("weft_sa_requests_total", "SA requests during this mastership.", counts.requests);
  add("weft_sa_errors_total", "SA requests answered with an error.", counts.errors);
  add("weft_sa_dropped_total", "SA requests left unanswered.", counts.dropped);
  add("weft_sa_path_queries_total", "PathRecord queries.", counts.path_queries);
  add("weft_sa_joins_total", "Multicast joins.", counts.joins);
  add("weft_sa_refused_joins_total", "Multicast joins that were refused.", counts.refused_joins);
  add("weft_sa_queued_requests", "SA requests in the queue.", counts.queued);
  add("weft_sa_groups", "Multicast groups.", counts.groups);
  add("weft_sa_mlids_used", "Multicast LIDs in use.", counts.mlids_used);
  add("weft_sa_mlids_capacity", "Multicast LIDs that every switch can hold.", counts.mlid_capacity);
}

void add_finding_metrics(discovery::Metrics& metrics, const ServedPort& served,
                         const sm::Status& status) {
  control::SubnetReport report{.problems = status.problems};
  served.add_findings(report, status);
  // The common ones are there at 0, so that a graph shows when they began.
  std::map<std::string, std::int64_t> counts{
      {"congestion", 0},    {"counter-saturated", 0}, {"link-degraded", 0}, {"link-errors", 0},
      {"link-flapping", 0}, {"link-narrow", 0},       {"link-slow", 0}};
  for (const auto* problems : {&report.problems, &report.findings}) {
    for (const Problem& one : *problems) {
      if (!health::is_only_a_note(one)) ++counts[to_string(one.code)];
    }
  }
  for (const Problem& one : report.silenced) {
    if (!health::is_only_a_note(one)) --counts[to_string(one.code)];
  }
  for (const auto& [code, count] : counts) {
    metrics.add("weft_findings", "Problems and findings in `weft status` that are not silenced.",
                discovery::Labels{}.with("subnet", served.label()).with("code", code),
                static_cast<std::uint64_t>(count));
  }
}

}  // namespace

discovery::Metrics metrics_of_sms(const ServedPorts& ports) {
  discovery::Metrics metrics;
  metrics.add("weft_build_info", "The version of weftd.",
              discovery::Labels{}.with("version", WEFT_VERSION), 1);
  metrics.add("weft_ports_unserved", "Wanted ports that are missing or cannot be opened.", {},
              ports.unserved().size());
  std::vector<ServedPort*> in_use = ports.all();
  const std::size_t spares =
      std::erase_if(in_use, [](const ServedPort* one) { return one->is_spare(); });
  metrics.add("weft_ports_spare", "Ports that were not named and have never had a link.", {},
              spares);
  for (const ServedPort* served : in_use) {
    const sm::Status status = served->manager().status();
    add_manager_metrics(metrics, served->label(), status, served->manager().sa_server(),
                        ports.host());
    add_finding_metrics(metrics, *served, status);
  }
  return metrics;
}

}  // namespace weft::weftd
