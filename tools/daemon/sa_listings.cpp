#include "tools/daemon/sa_listings.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/pkey_tables.hpp"
#include "ib/mgids.hpp"
#include "mad/sa_records.hpp"
#include "tools/cli/live_subnet.hpp"

namespace weft {
namespace {

constexpr std::string_view give_sa_key =
    "Give the SA's key with --sa-key, or ask on the master's host.";

double gbps_of_code(std::uint64_t code) {
  return in_gbps(rate_of_code(static_cast<std::uint8_t>(code)).value_or(Rate{}));
}

control::Group group_in_record(const mad::Record& record) {
  namespace field = mad::member_record;
  return {.mgid = to_string(record.get<Gid>(field::mgid)),
          .mlid = record.get<Lid>(field::mlid),
          .pkey = record.get<PKey>(field::pkey),
          .qkey = record.get<std::uint32_t>(field::q_key),
          .mtu = bytes_of(mtu_of_code(record.get(field::mtu))),
          .rate_gbps = gbps_of_code(record.get(field::rate)),
          .sl = record.get<std::uint8_t>(field::sl)};
}

void add_table_entry(control::Partition& partition, const Fabric& fabric, PortId port, PKey key,
                     unsigned index) {
  const char* membership = is_full_member(key) ? "full" : "limited";
  partition.pkey = partition_of(key);
  if (partition.members.empty() || partition.members.back().guid != fabric[port].guid) {
    partition.members.push_back({fabric[port].guid, name_of(fabric, port), membership, index});
  } else if (partition.members.back().membership != membership) {
    partition.members.back().membership = "both";
  }
}

}  // namespace

void SaListings::note(std::string fault, std::string cure) {
  notes_.push_back(
      {"sa-withholds", "the SA of " + seen_.source, std::move(fault), std::move(cure)});
}

// An SA drops a request that has a wrong key, so the key is tried on a query that is always quick.
SaClient& SaListings::sa() {
  if (sa_) return *sa_;
  const mad::LocalPort& port = seen_.live->session().port();
  sa_.emplace(port);
  if (sa_key_ == 0) return *sa_;
  const mad::Record query{mad::sa_class_info::layout};
  mad::Request request = mad::sa_query(port.sm_lid, port.sm_sl, mad::Method::get, query);
  request.mad = mad::sa_request(mad::Method::get, query, sa_key_);
  mad::Batch batch{seen_.live->session().window()};
  batch.ask(request, [this](const mad::Reply& reply) { sa_key_ = reply.ok() ? sa_key_ : 0; });
  seen_.live->run(batch, "Asking the SA", console_);
  return *sa_;
}

// Returns the ports whose tables could not be read.
std::vector<PortId> SaListings::read_pkeys(const std::vector<PortId>& ports) {
  std::vector<BlockPlace> blocks;
  for (const PortId port : ports) {
    for (const BlockPlace place : pkey_places(fabric_, port)) blocks.push_back(place);
  }
  TableCache cache;
  seen_.live->read_tables(fabric_, std::move(blocks), cache, console_);
  std::vector<PortId> unread;
  for (const PortId port : ports) {
    if (!cached_pkeys(fabric_, port, cache)) unread.push_back(port);
    memberships_.set(port, known_pkeys(fabric_, port, cache));
  }
  return unread;
}

// With its key, an SA gives a record for each member, and so none for a group that has no member.
// Without, it gives one for each group of the asker's partitions.
std::map<Gid, control::Group> SaListings::read_groups() {
  namespace field = mad::member_record;
  const mad::Record all{field::layout};
  std::vector<mad::Record> records;
  SaClient& client = sa();
  try {
    records = client.ask(mad::Method::get_table, all);
  } catch (const Error&) {
    // A hardened SA drops that query, but answers these.
    read_pkeys({fabric_.origin()});
    for (const PKey key : memberships_.table(fabric_.origin())) {
      if (!is_valid(key)) continue;
      const auto one =
          client.ask(mad::Method::get, mad::Record{all}.set(field::mgid, mgids::broadcast(key)));
      records.insert(records.end(), one.begin(), one.end());
    }
    if (sa_key_ == 0) note("lists no groups, so only IPoIB's broadcast groups are shown", "");
  }
  if (sa_key_ != 0) {
    const auto members = client.ask(mad::Method::get_table, all, 0, sa_key_);
    records.insert(records.end(), members.begin(), members.end());
  }
  std::map<Gid, control::Group> groups;
  for (const mad::Record& record : records) {
    const auto mgid = record.get<Gid>(field::mgid);
    if (!mgid.is_multicast()) continue;
    control::Group& group = groups.try_emplace(mgid, group_in_record(record)).first->second;
    group.members_hidden = sa_key_ == 0;
    const Guid guid{record.get<Gid>(field::port_gid).interface_id};
    if (sa_key_ == 0 || guid == Guid{}) continue;
    const auto port = fabric_.find_port(guid);
    group.members.push_back({guid, port ? name_of(fabric_, *port) : to_string(guid),
                             record.get<std::uint8_t>(field::join_state)});
  }
  return groups;
}

void SaListings::add_groups(control::SubnetReport& report) {
  std::vector<control::Group> groups;
  for (auto& [mgid, group] : read_groups()) {
    std::ranges::sort(group.members, {}, &control::GroupMember::guid);
    groups.push_back(std::move(group));
  }
  report.groups = std::move(groups);
  if (sa_key_ == 0) {
    note("shows this host only the groups of its own partitions, and none of their members",
         std::string{give_sa_key});
  }
  note(
      "does not tell of refused joins, of which groups are configured, or of empty groups in other "
      "partitions",
      "");
}

std::optional<control::PathRecord> SaListings::ask_path(Lid source, Lid destination, PKey key) {
  namespace field = mad::path_record;
  mad::Record query{field::layout};
  query.set(field::slid, source).set(field::dlid, destination).set(field::pkey, key);
  SaClient& client = sa();
  const auto records = client.ask(mad::Method::get, query, 0, sa_key_);
  if (records.empty()) return std::nullopt;
  const mad::Record& record = records.front();
  return control::PathRecord{source,
                             destination,
                             key,
                             record.get<std::uint8_t>(field::sl),
                             bytes_of(mtu_of_code(record.get(field::mtu))),
                             gbps_of_code(record.get(field::rate))};
}

// A partition's SL is that of a path in it, and its MTU is that of its broadcast group.
void SaListings::add_details(std::map<PKey, control::Partition>& partitions) {
  const std::map<Gid, control::Group> groups = read_groups();
  for (auto& [key, partition] : partitions) {
    const auto group = groups.find(mgids::broadcast(key));
    const auto full = std::ranges::find_if(
        partition.members, [](const auto& member) { return member.membership != "limited"; });
    if (group != groups.end()) {
      partition.ipoib_mtu = group->second.mtu;
      partition.sl = group->second.sl;
    }
    partition.details_hidden = group == groups.end() && !memberships_.key_in(fabric_.origin(), key);
    if (partition.details_hidden || full == partition.members.end()) continue;
    const Lid lid = fabric_[*fabric_.find_port(full->guid)].info.settings.lids.base;
    if (const auto path = ask_path(lid, lid, as_full_member(key))) partition.sl = path->sl;
  }
}

void SaListings::add_partitions(control::SubnetReport& report) {
  const std::vector<PortId> ports{fabric_.end_ports().begin(), fabric_.end_ports().end()};
  if (const std::vector<PortId> unread = read_pkeys(ports); !unread.empty()) {
    report.problems.push_back({"fabric-incomplete", names_of(fabric_, unread),
                               "did not give the whole P_Key table, so members may be missing",
                               "Run `weft doctor` for details.", fabric_.keys(unread)});
  }
  std::map<PKey, control::Partition> partitions;
  for (const PortId port : ports) {
    const std::span<const PKey> table = memberships_.table(port);
    for (unsigned index = 0; index < table.size(); ++index) {
      if (!is_valid(table[index])) continue;
      add_table_entry(partitions[partition_of(table[index])], fabric_, port, table[index], index);
    }
  }
  for (auto& [key, partition] : partitions) partition.details_hidden = true;
  try {
    add_details(partitions);
    if (std::ranges::any_of(partitions,
                            [](const auto& one) { return one.second.details_hidden; })) {
      note("does not show this host the SL and the IPoIB group of every partition",
           sa_key_ == 0 ? std::string{give_sa_key} : "Ask on the master's host.");
    }
    note("does not tell the partitions' names, or of partitions that have no member", "");
  } catch (const Error& error) {
    report.problems.push_back(error.problem());
  }
  report.partitions.emplace();
  for (auto& [key, partition] : partitions) report.partitions->push_back(std::move(partition));
}

void SaListings::add_path(control::SubnetReport& report, PortId from, PortId to) {
  const PortId own = fabric_.origin();
  const std::set<PortId> ports{from, to, own};
  if (const auto unread = read_pkeys({ports.begin(), ports.end()}); !unread.empty()) {
    throw Error{{"fabric-incomplete", names_of(fabric_, unread), "did not give its P_Key table",
                 "Run `weft doctor` for details.", fabric_.keys(unread)}};
  }
  const LidRange lids = fabric_[to].info.settings.lids;
  std::vector<BlockPlace> blocks;
  for (const NodeId at : fabric_.switches()) {
    blocks.push_back({fabric_[at].first_port, Table::lft, raw(lids.base) / lids_per_block});
  }
  TableCache cache;
  seen_.live->read_tables(fabric_, std::move(blocks), cache, console_);
  const Route route =
      trace_route(fabric_, Lfts::from(fabric_, cache, lids.base), from, to, lids.base);

  control::Path path{.from = name_of(fabric_, from), .to = name_of(fabric_, to)};
  for (const PortId exit : route.exits) path.hops.push_back(name_of(fabric_, exit));
  const bool sees_both = memberships_.common_key(own, from) && memberships_.common_key(own, to);
  std::set<PKey> asked;
  std::vector<std::string> withheld;
  for (const PKey entry : memberships_.table(from)) {
    const bool is_shared = is_valid(entry) && memberships_.can_talk_in(from, to, entry);
    if (!is_shared || route.end != Route::End::arrived || !asked.insert(partition_of(entry)).second)
      continue;
    const std::size_t known = path.records.size();
    for (unsigned offset = 0; offset < lids.size(); ++offset) {
      const auto record = ask_path(fabric_[from].info.settings.lids.base, lids.base + offset,
                                   *memberships_.key_in(from, entry));
      if (record) path.records.push_back(*record);
    }
    const bool is_outsider = !sees_both || !memberships_.key_in(own, entry);
    if (path.records.size() == known && is_outsider)
      withheld.push_back(to_string(partition_of(entry)));
  }
  const std::string both = fmt::format("{} and {}", path.from, path.to);
  if (!withheld.empty()) {
    note(fmt::format("does not show this host the PathRecords in partition {}, in which {} can "
                     "talk, by their P_Key tables and the switches' routes",
                     some_of(withheld), both),
         "Ask on one of the two hosts.");
  } else if (path.records.empty()) {
    report.problems.push_back(
        memberships_.common_key(from, to)
            ? Problem{"no-route", both, "have no route between them", "Run `weft doctor`."}
            : Problem{"no-common-partition", both,
                      "share no partition in which one of them is a full member",
                      "`weft partitions --members` lists the members of each."});
    report.problems.back().ports = fabric_.keys({from, to});
  }
  report.path = std::move(path);
}

}  // namespace weft
