#include "sm/daemon/partition_requests.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "base/text_file.hpp"
#include "config/members.hpp"
#include "control/request_kinds.hpp"
#include "fabric/names.hpp"
#include "partitions/member_finder.hpp"
#include "partitions/opensm_export.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

partitions::Order order_in(const control::Request& request) {
  // In the order of Order::Action.
  constexpr std::array<std::string_view, 5> actions{"add", "remove", "create", "delete", "reset"};
  const control::PartitionChange change = request.partition.value_or(control::PartitionChange{});
  const auto* action = std::ranges::find(actions, change.action);
  if (action == actions.end()) {
    throw Error{{"bad-message", request.command, "has no action that this weftd knows",
                 "Use the weft that came with this weftd."}};
  }
  return {static_cast<partitions::Order::Action>(action - actions.begin()),
          change.name,
          change.members,
          change.limited,
          change.settings,
          request.dry_run};
}

std::vector<control::Lease> leases_of(const sm::Manager& manager, const sa::Snapshot& snapshot) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto expiry = static_cast<std::uint64_t>(snapshot.config->subnet.lease_expiry / 1s);
  const auto fabric = manager.status().fabric;
  std::vector<control::Lease> leases;
  for (const auto& [guid, lids, present, absence] : manager.leases()) {
    control::Lease& lease =
        leases.emplace_back(control::Lease{guid, lids.base, lids.lmc, absence.name, present});
    if (const auto port = fabric->find_port(guid)) {
      lease.name = name_of(*fabric, *port);
      lease.last_seen = now;
      continue;
    }
    constexpr std::uint64_t last_second = 253'402'300'799;  // of the year 9999
    if (absence.last_seen != 0 && absence.last_seen <= last_second) {
      lease.last_seen = WallTime{std::chrono::seconds{absence.last_seen}};
    }
    lease.absent_seconds = absence.seconds;
    if (expiry != 0) lease.expires_in_seconds = expiry - std::min(expiry, absence.seconds);
  }
  std::ranges::sort(leases, {}, &control::Lease::lid);
  return leases;
}

partitions::Export export_of(const sm::Manager& manager, const sa::Snapshot& snapshot) {
  const config::Access& access = snapshot.config->access;
  if (access.configured && !manager.withholds_partitions())
    return partitions::export_to_opensm(*snapshot.fabric, access);
  partitions::Export found = partitions::export_to_opensm(
      *snapshot.fabric, partitions::access_as_found(*snapshot.fabric, *snapshot.memberships));
  found.notes.push_back(
      {"export-inexact", "the partitions",
       "are taken from the ports' tables, as none from a config are in force",
       "Absent ports are missing, and the IPoIB groups have the default settings."});
  return found;
}

// A switch port is shown by the name of its switch, where that means no other.
std::string shown_member(const config::Member& member, const Fabric& fabric,
                         partitions::MemberFinder& finder) {
  const PortId port = member.kind == config::Member::Kind::switch_port
                          ? finder.switch_port(member.pattern)
                          : no_port;
  if (port == no_port) return member.kind == config::Member::Kind::guid ? member.pattern : "";
  return fmt::format("{}:{}", name_of(fabric.node_of(port)), fabric[port].number);
}

std::vector<control::PartitionEdit> edits_of(const sm::Manager& manager,
                                             const sa::Snapshot& snapshot) {
  constexpr std::array<const char*, 4> changes{"limited", "full", "both", "removed"};
  partitions::MemberFinder finder{*snapshot.fabric};
  const config::Access& policy = manager.unedited_access();
  std::vector<control::PartitionEdit> shown;
  for (const config::PartitionEdit& edit : manager.partition_edits().partitions) {
    const bool in_force = is_in_force(edit, policy, snapshot.config->access);
    const auto add = [&](const char* change, std::string member, std::string name) {
      shown.push_back({edit.partition.key, edit.partition.name, change, std::move(member),
                       std::move(name), in_force});
    };
    if (edit.deleted) add("deleted", "", "");
    if (edit.created) add("created", "", "");
    for (const config::Member& member : edit.partition.members) {
      add(changes.at(raw(member.membership)), member_text(member),
          shown_member(member, *snapshot.fabric, finder));
    }
  }
  return shown;
}

control::Reply answer_from_masters(const std::vector<ServedPort*>& chosen,
                                   const control::Request& request) {
  control::Reply answer;
  for (const ServedPort* served : chosen) {
    const sm::Manager& manager = served->manager();
    const sm::Status status = manager.status();
    control::SubnetReport& report =
        answer.subnets.emplace_back(report_heading(served->local_port(), status));
    const auto snapshot = manager.snapshot();
    if (!snapshot) {
      report.refusal = why_no_sa(served->local_port(), status);
    } else if (request.command == "leases") {
      report.leases = leases_of(manager, *snapshot);
    } else {
      partitions::Export exported = export_of(manager, *snapshot);
      const std::vector<std::string_view> lines = lines_of(exported.text);
      report.partitions_conf.emplace(lines.begin(), lines.end());
      report.problems = std::move(exported.notes);
    }
  }
  return answer;
}

}  // namespace

bool answer_partition_request(const ServedPorts& ports, const control::Request& request,
                              const ReplyHandler& reply) {
  const bool reads = request.command == "leases" || request.command == "export-partitions";
  if (!reads && request.command != "partition-edit" && request.command != "forget-leases")
    return false;
  std::vector<ServedPort*> chosen = chosen_ports(ports, request);
  if (!request.port)
    std::erase_if(chosen, [](const ServedPort* served) { return served->is_spare(); });
  if (chosen.empty()) {
    reply({.problems = ports.unserved()});
  } else if (reads) {
    reply(answer_from_masters(chosen, request));
  } else {
    sm::AdminCommand command{.asker = control::asker_of(request)};
    if (request.command == "partition-edit") {
      command.kind = sm::AdminCommand::Kind::edit_partition;
      command.partition = order_in(request);
    } else {
      command.kind = request.dry_run ? sm::AdminCommand::Kind::preview_forgetting
                                     : sm::AdminCommand::Kind::forget_leases;
      command.leases = request.leases;
    }
    execute_and_reply(ports, chosen, command, reply);
  }
  return true;
}

void add_partition_details(const ServedPort& served, const control::Request& request,
                           control::SubnetReport& report, std::vector<Problem>& notes) {
  const sm::Manager& manager = served.manager();
  const auto snapshot = manager.snapshot();
  if (!snapshot || (request.command != "status" && request.command != "partitions")) return;
  // Hosts are switched off every day, so an absent member does not make the subnet unhealthy.
  const Fabric* fabric = snapshot->fabric.get();
  std::ranges::move(
      partitions::unmatched_members(std::span{&fabric, 1}, snapshot->config->access.partitions),
      std::back_inserter(notes));
  std::ranges::move(partitions::unused_edits(manager.unedited_access(), manager.partition_edits()),
                    std::back_inserter(report.problems));
  if (report.partitions) report.partition_edits = edits_of(manager, *snapshot);
}

}  // namespace weft::weftd
