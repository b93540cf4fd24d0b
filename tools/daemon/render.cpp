#include "tools/daemon/render.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/text.hpp"
#include "fabric/hosts.hpp"
#include "health/checks.hpp"
#include "health/daemon_verdict.hpp"
#include "tools/daemon/partition_edits.hpp"

namespace weft {
namespace {

constexpr std::string_view reply_indent = "  ";

Style style_of_health(const std::string& health) {
  if (health == "up") return Style::good;
  return health == "degraded" || health == "down" ? Style::bad : Style::warning;
}

std::string seconds_in_words(double seconds) {
  return seconds < 1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.1f} s", seconds);
}

std::string fabric_in_words(const control::Summary& summary) {
  std::string text = fmt::format("{}, {}", counted_hosts(summary.hosts, summary.host_adapters),
                                 counted(summary.switches, "switch"));
  if (summary.routers > 0) text += ", " + counted(summary.routers, "router");
  text += ", " + counted(summary.links, "link");
  if (summary.active_links < summary.links) {
    text += fmt::format(" ({} not Active)", summary.links - summary.active_links);
  }
  return text;
}

std::string manager_in_words(const KnownSm& manager) {
  return fmt::format("{} (priority {}{})", manager.name, manager.priority,
                     manager.local ? ", this one" : "");
}

bool is_on_masters_host(const control::Election& election, const KnownSm& manager) {
  return std::ranges::count(election.on_masters_host, manager.guid) > 0;
}

std::string ports_in_words(const control::SubnetReport& subnet) {
  std::vector<std::string> ports{fmt::format("{} port {}", subnet.ca, subnet.port)};
  for (const control::OtherPort& other : subnet.other_ports) {
    ports.push_back(fmt::format("{} port {}", other.ca, other.port));
  }
  return some_of(ports, ports.size());
}

std::string role_in_words(const control::SubnetReport& subnet) {
  const bool has_no_sm = subnet.from_fabric && subnet.state == SmState::not_active;
  return has_no_sm ? "no SM here" : to_string(subnet.state);
}

std::string managers_in_state(const control::Election& election, SmState state) {
  std::string names;
  std::string beside;
  for (const KnownSm& manager : election.managers) {
    if (manager.state != state || manager.ignored || !(manager.local || manager.answers)) continue;
    std::string& list = is_on_masters_host(election, manager) ? beside : names;
    list += (list.empty() ? "" : ", ") + manager_in_words(manager);
  }
  if (beside.empty()) return names.empty() ? "none" : names;
  return fmt::format("{}; on the master's own host: {}",
                     names.empty() ? "none on another host" : names, beside);
}

std::string join_state_in_words(std::uint8_t state) {
  std::string words;
  unsigned bit = 1;
  for (const char* name : {"full", "non-member", "send-only", "send-only full"}) {
    if ((state & bit) != 0) words += fmt::format("{}{}", words.empty() ? "" : ", ", name);
    bit <<= 1;
  }
  return words;
}

void print_refused_joins(const control::SubnetReport& subnet, Console& console) {
  if (!subnet.refused_joins) return;
  for (const control::RefusedJoin& join : *subnet.refused_joins) {
    console.line_of({{"  refused join: ", Style::warning}, to_string(join.why)});
  }
}

std::string members_with(const control::Partition& partition, bool limited) {
  return std::to_string(std::ranges::count_if(partition.members, [&](const auto& member) {
    return (member.membership == "limited") == limited;
  }));
}

void print_subnet_problems(const control::SubnetReport& subnet, Console& console) {
  std::vector<Finding> findings;
  for (const Problem& one : subnet.findings) findings.push_back({Severity::warning, one});
  std::vector<Problem> problems = subnet.problems;
  const auto is_silenced = [&](const Problem& one) {
    return std::ranges::count(subnet.silenced, one) > 0;
  };
  std::erase_if(problems, is_silenced);
  std::erase_if(findings, [&](const Finding& one) { return is_silenced(one.what); });
  for (Finding& one : health::merge_alike(std::move(findings)))
    problems.push_back(std::move(one.what));
  print_problems(problems, console);
  for (const Problem& one : subnet.silenced) {
    console.line_of({{"  silenced: ", Style::faint}, to_string(one)});
  }
}

void print_members(const std::string& heading, const TextTable& members, Console& console) {
  if (members.rows.empty()) return;
  console.line();
  console.line({"  " + heading, Style::strong});
  console.print(members, "    ");
}

}  // namespace

void print_problems(const std::vector<Problem>& problems, Console& console) {
  for (const Problem& problem : problems) {
    console.line_of({health::is_only_a_note(problem) ? Styled{"  note: ", Style::faint}
                                                     : Styled{"  problem: ", Style::bad},
                     to_string(problem)});
  }
}

void print_status(const control::SubnetReport& subnet, const DaemonArguments&, Console& console) {
  const control::Summary summary = subnet.summary.value_or(control::Summary{});
  const control::Election election = subnet.election.value_or(control::Election{});
  TextTable table;
  table.add_fact("Fabric", fabric_in_words(summary));
  table.add({{"Prefix", Style::faint}, summary.prefix});
  table.add_fact("Master", managers_in_state(election, SmState::master));
  if (subnet.state != SmState::master) table.add_fact("", election.why_master);
  table.add_fact("Standby", managers_in_state(election, SmState::standby));
  if (subnet.state == SmState::master) {
    table.add_fact(
        "Sweeps", fmt::format("{} heavy, {} light, {}; the last round took {}", summary.full_sweeps,
                              summary.light_sweeps, counted(summary.traps, "trap"),
                              seconds_in_words(summary.last_round_seconds)));
    table.add_fact("SA", fmt::format("{}, {}", counted(summary.sa_requests, "request"),
                                     counted(summary.multicast_groups, "multicast group")));
  }
  if (const auto& replaced = summary.engine_replaced) {
    table.add_fact("Routing", replaced->fault);
    if (!replaced->cure.empty()) table.add_fact("", replaced->cure);
  }
  for (const std::string& place : summary.drained) table.add_fact("Drained", place);
  console.print(table, reply_indent);
  print_refused_joins(subnet, console);
}

void print_sms(const control::SubnetReport& subnet, const DaemonArguments&, Console& console) {
  if (!subnet.election) return;
  const control::Election& election = *subnet.election;
  TextTable table{{"SM", "STATE", ">PRIORITY", ">LID", "PORT GUID", ""}};
  for (const KnownSm& manager : election.managers) {
    Styled remark = "";
    if (is_on_masters_host(election, manager)) remark = {"on the master's host", Style::faint};
    if (!manager.answers) remark = {"does not answer", Style::bad};
    if (manager.ignored) remark = {"ignored", Style::warning};
    if (manager.local) remark = {"this one", Style::faint};
    table.add({manager.name,
               {to_string(manager.state), manager.state == SmState::master ? Style::good : Style{}},
               std::to_string(manager.priority),
               to_string(manager.lid),
               {to_string(manager.guid), Style::faint},
               remark});
  }
  console.print(table, reply_indent);
  if (!election.why_master.empty()) console.line("  " + election.why_master);
  // `weft status` has these among its problems.
  if (subnet.summary || election.differences.empty()) return;
  console.line({"  The SMs differ:", Style::warning});
  print_problems(election.differences, console);
}

void print_groups(const control::SubnetReport& subnet, const DaemonArguments& arguments,
                  Console& console) {
  if (!subnet.groups) return;
  TextTable table{{"MGID", "MLID", "P_KEY", ">MTU", ">GB/S", ">SL", ">MEMBERS", ""}};
  for (const control::Group& group : *subnet.groups) {
    table.add({group.mgid,
               to_string(group.mlid),
               to_string(group.pkey),
               std::to_string(group.mtu),
               fmt::format("{}", group.rate_gbps),
               std::to_string(group.sl),
               group.members_hidden ? "?" : std::to_string(group.members.size()),
               {group.configured ? "configured" : "", Style::faint}});
  }
  console.print(table, reply_indent);
  for (const control::Group& group : *subnet.groups) {
    if (!arguments.with_members) continue;
    TextTable members;
    for (const control::GroupMember& member : group.members) {
      members.add({member.name,
                   {to_string(member.guid), Style::faint},
                   join_state_in_words(member.join_state)});
    }
    print_members(group.mgid, members, console);
  }
  print_refused_joins(subnet, console);
}

void print_partitions(const control::SubnetReport& subnet, const DaemonArguments& arguments,
                      Console& console) {
  if (!subnet.partitions) return;
  TextTable table{{"P_KEY", "NAME", ">FULL", ">LIMITED", ">SL", "IPOIB"}};
  for (const control::Partition& partition : *subnet.partitions) {
    const auto mtu = partition.ipoib_mtu;
    table.add({to_string(partition.pkey),
               partition.name.empty() ? Styled{"(found in the fabric)", Style::faint}
                                      : Styled{partition.name},
               members_with(partition, false), members_with(partition, true),
               partition.details_hidden ? "?" : std::to_string(partition.sl),
               mtu ? fmt::format("MTU {} ({} in datagram mode)", *mtu, *mtu - ipoib_header_bytes)
               : partition.details_hidden ? "?"
                                          : "no"});
  }
  console.print(table, reply_indent);
  print_partition_edits(subnet, console);
  for (const control::Partition& partition : *subnet.partitions) {
    if (!arguments.with_members) continue;
    TextTable members;
    for (const control::PartitionMember& member : partition.members) {
      members.add({member.name,
                   {to_string(member.guid), Style::faint},
                   member.membership,
                   fmt::format("index {}", member.index)});
    }
    print_members(fmt::format("{} {}", partition.pkey, partition.name), members, console);
  }
}

void print_path_records(const control::SubnetReport& subnet, const DaemonArguments&,
                        Console& console) {
  if (!subnet.path || (subnet.path->records.empty() && !subnet.problems.empty())) return;
  const control::Path& path = *subnet.path;
  TextTable table{{">FROM LID", ">TO LID", "P_KEY", ">SL", ">MTU", ">GB/S"}};
  for (const control::PathRecord& record : path.records) {
    table.add({to_string(record.source_lid), to_string(record.destination_lid),
               to_string(record.pkey), std::to_string(record.sl), std::to_string(record.mtu),
               fmt::format("{}", record.rate_gbps)});
  }
  if (!path.records.empty()) console.print(table, reply_indent);
  std::string route;
  for (const std::string& hop : path.hops) route += hop + " -> ";
  console.line("  " + route + path.to);
}

void print_outcome(const control::SubnetReport& subnet, const DaemonArguments& arguments,
                   Console& console) {
  if (!subnet.outcome) return;
  const control::Outcome& outcome = *subnet.outcome;
  for (const Problem& change : outcome.changes) console.line("  " + to_string(change));
  if (arguments.request.command == "handover") {
    return console.line(
        outcome.new_master
            ? fmt::format("  {} is the master now, after {}.", outcome.new_master->name,
                          seconds_in_words(outcome.seconds))
            : "  The subnet was handed over, but has no master just now. See `weft sms`.");
  }
  if (arguments.request.dry_run) {
    console.line(fmt::format("  This would take {}. Nothing was written.",
                             counted(outcome.writes, "write")));
  } else {
    console.line(fmt::format("  Done in {}, with {}.", seconds_in_words(outcome.seconds),
                             counted(outcome.writes, "write")));
  }
}

void throw_if_all_refused(const control::Reply& reply) {
  const auto refused = [](const auto& subnet) { return subnet.refusal.has_value(); };
  if (!reply.subnets.empty() && std::ranges::all_of(reply.subnets, refused)) {
    throw Error{*reply.subnets.front().refusal};
  }
}

void print_reply(const control::Reply& reply, PrintSubnet print, const DaemonArguments& arguments,
                 Console& console) {
  for (const Problem& note : reply.notes) console.note(to_string(note));
  bool follows = false;
  for (const control::SubnetReport& subnet : reply.subnets) {
    if (subnet.spare) continue;  // it has its note
    if (std::exchange(follows, true)) console.line();
    console.line_of(
        {{ports_in_words(subnet), Style::strong},
         fmt::format(": {}, subnet ", subnet.monitor ? "monitor" : role_in_words(subnet)),
         {subnet.health, style_of_health(subnet.health)}});
    if (subnet.answered_by)
      console.line({"  From the master, " + *subnet.answered_by + ":", Style::faint});
    if (subnet.refusal) {
      console.line("  " + to_string(*subnet.refusal));
    } else {
      print(subnet, arguments, console);
    }
    print_subnet_problems(subnet, console);
  }
  if (!reply.problems.empty()) console.line({"weftd is waiting:", Style::strong});
  print_problems(reply.problems, console);
}

void print_past_event(const control::PastEvent& event, Console& console) {
  const std::time_t seconds = event.time.time_since_epoch() / std::chrono::seconds{1};
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T ", &local);
  const Style style = std::array{Style::plain, Style::warning, Style::bad}.at(raw(event.severity));
  console.line_of({{time.data(), Style::faint},
                   {fmt::format("{:<8}", to_string(event.severity)), style},
                   {event.subnet.empty() ? "" : "[" + event.subnet + "] ", Style::faint},
                   to_string(event.what)});
}

}  // namespace weft
