#include "sm/daemon/subnet_reports.hpp"

#include <algorithm>

#include "config/partitions.hpp"
#include "config/policy_toml.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "fabric/same_host.hpp"

namespace weft::weftd {
namespace {

std::string port_name_in(const Fabric& fabric, Guid port) {
  const auto found = fabric.find_port(port);
  return found ? name_of(fabric, *found) : weft::to_string(port);
}

void add_member(control::Partition& partition, const Fabric& fabric, PortId port, PKey key,
                unsigned index) {
  const char* membership = is_full_member(key) ? "full" : "limited";
  if (partition.members.empty() || partition.members.back().guid != fabric[port].guid) {
    partition.members.push_back({fabric[port].guid, name_of(fabric, port), membership, index});
  } else if (partition.members.back().membership != membership) {
    partition.members.back().membership = "both";
  }
}

control::Summary summary_of(const sm::Status& status, const sa::Server* server,
                            const std::set<PortKey>& drained) {
  const Fabric& fabric = *status.fabric;
  const sa::Statistics statistics = server != nullptr ? server->statistics() : sa::Statistics{};
  control::Summary summary{
      .prefix = fmt::format("{:#018x}", status.prefix),
      .switches = fabric.switches().size(),
      .rounds = status.rounds,
      .full_sweeps = status.full_sweeps,
      .light_sweeps = status.light_sweeps,
      .traps = status.traps,
      .last_round_seconds = std::chrono::duration<double>{status.last_round}.count(),
      .packets_sent = status.packets.sent,
      .packets_unanswered = status.packets.unanswered,
      .sa_requests = statistics.requests,
      .multicast_groups = statistics.groups,
      .engine_replaced = status.engine_refusal};
  for (const NodeId node : fabric.adapters()) {
    summary.routers += fabric[node].info.kind == NodeKind::router ? 1 : 0;
    summary.host_adapters += is_host_adapter(fabric[node]) ? 1 : 0;
  }
  for (const PortId end : fabric.cables()) {
    ++summary.links;
    if (fabric[end].info.state == PortState::active) ++summary.active_links;
  }
  for (const PortKey& place : drained) {
    const auto port = fabric.find_port(place);
    summary.drained.push_back(port ? name_of(fabric, *port) : name_by_guid(place));
  }
  return summary;
}

std::vector<control::Group> groups_of(const Fabric& fabric, const sa::Server& server) {
  std::vector<control::Group> groups;
  for (const auto& [mgid, group] : server.groups()) {
    groups.push_back({.mgid = weft::to_string(group.mgid),
                      .mlid = group.mlid,
                      .pkey = group.key,
                      .qkey = group.q_key,
                      .mtu = bytes_of(group.mtu),
                      .rate_gbps = in_gbps(group.rate),
                      .sl = group.sl,
                      .configured = group.configured});
    for (const auto& [guid, member] : group.members) {
      groups.back().members.push_back({guid, port_name_in(fabric, member.port), member.state});
    }
  }
  return groups;
}

std::vector<control::RefusedJoin> refused_joins_of(const Fabric& fabric, const sa::Server& server) {
  std::vector<control::RefusedJoin> joins;
  for (const sa::RefusedJoin& join : server.refused_joins()) {
    joins.push_back({join.port, port_name_in(fabric, join.port), weft::to_string(join.mgid),
                     join.count, join.why});
  }
  return joins;
}

std::vector<control::Partition> partitions_of(const sa::Snapshot& snapshot) {
  std::map<PKey, control::Partition> by_key;
  for (const config::Partition& partition : snapshot.config->access.partitions) {
    by_key[partition.key] = {.pkey = partition.key, .name = partition.name, .sl = partition.sl};
    if (const config::Group* ipoib = config::broadcast_group(partition)) {
      by_key[partition.key].ipoib_mtu = bytes_of(ipoib->mtu);
    }
  }
  for (const PortId port : snapshot.fabric->end_ports()) {
    const std::span<const PKey> table = snapshot.memberships->table(port);
    for (unsigned index = 0; index < table.size(); ++index) {
      if (!is_valid(table[index])) continue;
      control::Partition& partition = by_key[partition_of(table[index])];
      partition.pkey = partition_of(table[index]);
      add_member(partition, *snapshot.fabric, port, table[index], index);
    }
  }
  std::vector<control::Partition> partitions;
  for (auto& [key, partition] : by_key) partitions.push_back(std::move(partition));
  return partitions;
}

// Fills in the path, and a problem if the two cannot talk.
void add_path(control::SubnetReport& subnet, const sa::Snapshot& snapshot, const sa::Server& server,
              PortId from, PortId to) {
  const Fabric& fabric = *snapshot.fabric;
  control::Path path{.from = name_of(fabric, from), .to = name_of(fabric, to)};
  for (const sa::PathView& record : server.paths(fabric[from].guid, fabric[to].guid)) {
    path.records.push_back({record.source, record.destination, record.key, record.sl,
                            bytes_of(record.mtu), in_gbps(record.rate)});
  }
  const Route route = trace_route(fabric, *snapshot.lfts, from, to, (*snapshot.addresses)[to].base);
  for (const PortId exit : route.exits) path.hops.push_back(name_of(fabric, exit));

  if (path.records.empty()) {
    const std::string both = fmt::format("{} and {}", path.from, path.to);
    subnet.problems.push_back(
        snapshot.memberships->common_key(from, to)
            ? Problem{"no-route", both, "have no route between them", "Run `weft doctor`."}
            : Problem{"no-common-partition", both,
                      "share no partition in which one of them is a full member",
                      "`weft partitions --members` lists the members of each."});
    subnet.problems.back().ports = fabric.keys({from, to});
  }
  subnet.path = std::move(path);
}

}  // namespace

Problem why_no_sa(const mad::LocalPort& port, const sm::Status& status) {
  const auto master = std::ranges::find_if(status.managers, [](const KnownSm& known) {
    return known.state == SmState::master && !known.local && !known.ignored;
  });
  if (status.state == SmState::master || master == status.managers.end()) {
    return {"not-ready", name_of(port), "has no subnet that is up yet", "`weft status` says why."};
  }
  return {"not-master", name_of(port), "is not the master of its subnet",
          fmt::format("Ask on the master, {}.", master->name)};
}

std::string to_string(sm::Health health) {
  return std::array{"waiting", "starting", "up", "degraded", "down"}.at(raw(health));
}

control::SubnetReport report_heading(const mad::LocalPort& port, const sm::Status& status) {
  return {.ca = port.device.adapter,
          .port = port.device.number,
          .guid = port.guid,
          .state = status.state,
          .health = to_string(status.health),
          .monitor = status.monitor};
}

void add_outcome(control::SubnetReport& subnet, const sm::Outcome& outcome) {
  subnet.problems = outcome.problems;
  subnet.refusal = outcome.refusal;
  if (outcome.refusal) return;
  subnet.outcome = {.writes = outcome.writes,
                    .seconds = std::chrono::duration<double>{outcome.took}.count(),
                    .changes = outcome.changes,
                    .new_master = outcome.new_master};
}

std::vector<Guid> sms_on_masters_host(const sm::Status& status, const mad::LocalHost& host) {
  const auto master = std::ranges::find_if(status.managers, [](const KnownSm& known) {
    return known.state == SmState::master && !known.ignored;
  });
  if (master == status.managers.end()) return {};
  const Fabric& fabric = *status.fabric;
  // Adapters that have no host name are known to be in one host only there.
  const auto is_local = [&](Guid port) {
    return std::ranges::count(host.ports, port, &mad::LocalPort::guid) > 0;
  };
  const auto masters_port = fabric.find_port(master->guid);
  std::vector<Guid> beside;
  for (const KnownSm& known : status.managers) {
    if (known.guid == master->guid) continue;
    const auto port = fabric.find_port(known.guid);
    if ((is_local(known.guid) && is_local(master->guid)) ||
        (port && masters_port &&
         are_in_one_host(fabric.node_of(*port), fabric.node_of(*masters_port)))) {
      beside.push_back(known.guid);
    }
  }
  return beside;
}

std::size_t standbys_elsewhere(const sm::Status& status, const mad::LocalHost& host) {
  const std::vector<Guid> beside = sms_on_masters_host(status, host);
  return std::ranges::count_if(status.managers, [&](const KnownSm& known) {
    return known.state == SmState::standby && !known.ignored && known.answers &&
           std::ranges::count(beside, known.guid) == 0;
  });
}

std::string name_by_guid(PortKey place) {
  if (place.number == management_port) return weft::to_string(place.node);
  return fmt::format("{}:{}", place.node, place.number);
}

control::SubnetReport answer_query(const ServedPort& served, const control::Request& request) {
  const sm::Status status = served.manager().status();
  const auto snapshot = served.manager().snapshot();
  const sa::Server* server = served.manager().sa_server();
  control::SubnetReport report = report_heading(served.local_port(), status);
  report.spare = served.is_spare(request.port.has_value());

  if (request.command == "policy") {
    report.policy = config::policy_as_toml(*status.config);
  } else if (request.command == "sms") {
    report.election = control::Election{status.managers, status.why_master};
  } else if (request.command == "status") {
    if (!report.spare) report.problems = status.problems;
    served.add_findings(report, status);
    report.summary = summary_of(status, server, served.drained());
    report.summary->hosts = served.hosts_in(status.fabric);
    report.election = control::Election{status.managers, status.why_master};
    if (server != nullptr) report.refused_joins = refused_joins_of(*status.fabric, *server);
  } else if (!snapshot || server == nullptr) {
    report.refusal =
        served.manager().refusal_as_monitor().value_or(why_no_sa(served.local_port(), status));
  } else if (request.command == "groups") {
    report.groups = groups_of(*snapshot->fabric, *server);
    report.refused_joins = refused_joins_of(*snapshot->fabric, *server);
  } else if (request.command == "partitions") {
    report.partitions = partitions_of(*snapshot);
  } else {
    const PortId from = resolve_end_port(*snapshot->fabric, request.nodes.at(0));
    const PortId to = resolve_end_port(*snapshot->fabric, request.nodes.at(1));
    add_path(report, *snapshot, *server, from, to);
  }
  if (report.election) report.election->differences = status.differences;
  return report;
}

}  // namespace weft::weftd
