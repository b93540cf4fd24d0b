#include "control/messages.hpp"

namespace weft {

void json_fields(MaybeConst<KnownSm> auto& m, auto& field) {
  field("guid", m.guid)("lid", as_number(m.lid))("name", m.name)("priority", m.priority);
  field("state", m.state)("local", m.local)("answers", m.answers)("ignored", m.ignored);
}

}  // namespace weft

namespace weft::control {

void json_fields(MaybeConst<Asker> auto& m, auto& field) { field("user", m.user)("host", m.host); }
void json_fields(MaybeConst<PartitionChange> auto& m, auto& field) {
  field("action", m.action)("name", m.name)("members", m.members)("limited", m.limited);
  field("settings", m.settings);
}
void json_fields(MaybeConst<Request> auto& m, auto& field) {
  field("command", m.command)("ca", m.ca)("port", m.port)("nodes", m.nodes);
  field("rebalance", m.rebalance)("dry_run", m.dry_run)("follow", m.follow)("since", m.since);
  field("with_hosts", m.with_hosts)("asker", m.asker)("force", m.force);
  field("partition", m.partition)("leases", m.leases);
}
void json_fields(MaybeConst<Summary> auto& m, auto& field) {
  field("prefix", m.prefix)("hosts", m.hosts)("switches", m.switches)("routers", m.routers);
  field("host_adapters", m.host_adapters);
  field("links", m.links)("active_links", m.active_links)("rounds", m.rounds);
  field("full_sweeps", m.full_sweeps)("light_sweeps", m.light_sweeps)("traps", m.traps);
  field("last_round_seconds", m.last_round_seconds)("packets_sent", m.packets_sent);
  field("packets_unanswered", m.packets_unanswered)("sa_requests", m.sa_requests);
  field("multicast_groups", m.multicast_groups)("drained", m.drained);
  field("engine_replaced", m.engine_replaced);
}
void json_fields(MaybeConst<Election> auto& m, auto& field) {
  field("managers", m.managers)("why_master", m.why_master)("on_masters_host", m.on_masters_host);
  field("differences", m.differences);
}
void json_fields(MaybeConst<Outcome> auto& m, auto& field) {
  field("writes", m.writes)("seconds", m.seconds)("changes", m.changes)("new_master", m.new_master);
}
void json_fields(MaybeConst<GroupMember> auto& m, auto& field) {
  field("guid", m.guid)("name", m.name)("join_state", m.join_state);
}
void json_fields(MaybeConst<Group> auto& m, auto& field) {
  field("mgid", m.mgid)("mlid", as_number(m.mlid))("pkey", m.pkey)("qkey", m.qkey)("mtu", m.mtu);
  field("rate_gbps", m.rate_gbps)("sl", m.sl)("configured", m.configured)("members", m.members);
  field("members_hidden", m.members_hidden);
}
void json_fields(MaybeConst<RefusedJoin> auto& m, auto& field) {
  field("guid", m.guid)("name", m.name)("mgid", m.mgid)("count", m.count)("why", m.why);
}
void json_fields(MaybeConst<PartitionMember> auto& m, auto& field) {
  field("guid", m.guid)("name", m.name)("membership", m.membership)("index", m.index);
}
void json_fields(MaybeConst<PartitionEdit> auto& m, auto& field) {
  field("pkey", m.pkey)("partition", m.partition)("change", m.change)("member", m.member);
  field("name", m.name)("in_force", m.in_force);
}
void json_fields(MaybeConst<Lease> auto& m, auto& field) {
  field("guid", m.guid)("lid", m.lid)("lmc", m.lmc)("name", m.name)("present", m.present);
  field("last_seen", m.last_seen)("absent_seconds", m.absent_seconds);
  field("expires_in_seconds", m.expires_in_seconds);
}
void json_fields(MaybeConst<Partition> auto& m, auto& field) {
  field("pkey", m.pkey)("name", m.name)("sl", m.sl)("ipoib_mtu", m.ipoib_mtu)("members", m.members);
  field("details_hidden", m.details_hidden);
}
void json_fields(MaybeConst<PathRecord> auto& m, auto& field) {
  field("source_lid", m.source_lid)("destination_lid", m.destination_lid)("pkey", m.pkey);
  field("sl", m.sl)("mtu", m.mtu)("rate_gbps", m.rate_gbps);
}
void json_fields(MaybeConst<Path> auto& m, auto& field) {
  field("from", m.from)("to", m.to)("records", m.records)("hops", m.hops);
}
void json_fields(MaybeConst<OtherPort> auto& m, auto& field) {
  field("ca", m.ca)("port", m.port)("guid", m.guid)("state", m.state);
}
void json_fields(MaybeConst<SubnetReport> auto& m, auto& field) {
  field("ca", m.ca)("port", m.port)("guid", m.guid)("state", m.state)("health", m.health);
  field("problems", m.problems)("refusal", m.refusal)("summary", m.summary);
  field("election", m.election)("refused_joins", m.refused_joins)("groups", m.groups);
  field("partitions", m.partitions)("path", m.path)("outcome", m.outcome)("policy", m.policy);
  field("partition_edits", m.partition_edits)("partitions_conf", m.partitions_conf);
  field("leases", m.leases);
  field("other_ports", m.other_ports)("answered_by", m.answered_by)("from_fabric", m.from_fabric);
  field("spare", m.spare)("findings", m.findings)("silenced", m.silenced)("monitor", m.monitor);
}
void json_fields(MaybeConst<PastEvent> auto& m, auto& field) {
  field("time", m.time)("severity", m.severity)("subnet", m.subnet);
  json_fields(m.what, field);
  field("cleared", m.cleared)("from", m.from)("id", m.id);
}
void json_fields(MaybeConst<Reply> auto& m, auto& field) {
  field("error", m.error)("version", m.version)("subnets", m.subnets)("problems", m.problems);
  field("notes", m.notes)("events", m.events);
}

namespace {

template <typename Message>
Message decode_message(std::string_view line) {
  try {
    return JsonReader{Json::parse(line)}.as<Message>();
  } catch (const JsonError& error) {
    throw Error{{"bad-message", "control message", "is not understood: " + error.fault,
                 "Use the weft that came with this weftd."}};
  }
}

}  // namespace

Json to_json(const Reply& reply) { return reply; }

std::string encode(const Request& request) { return Json(request).on_one_line() + '\n'; }
std::string encode(const Reply& reply) { return Json(reply).on_one_line() + '\n'; }
std::string encode(const PastEvent& event) { return Json(event).on_one_line() + '\n'; }

Request decode_request(std::string_view line) { return decode_message<Request>(line); }
Reply decode_reply(std::string_view line) { return decode_message<Reply>(line); }
PastEvent decode_event(std::string_view line) { return decode_message<PastEvent>(line); }

std::string subnet_label(std::string_view ca, PortNumber port) {
  return fmt::format("{}:{}", ca, port);
}

void add_port_flags(std::string& choices, std::string_view ca, PortNumber port) {
  choices += fmt::format("{}--ca {} --port {}", choices.empty() ? "" : ", or ", ca, port);
}

}  // namespace weft::control
