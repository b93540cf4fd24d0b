// The messages between `weft` and `weftd` on the control socket: one line of JSON each way. A reply
// is also what --json prints, so fields are only ever added.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ib/json.hpp"

namespace weft::control {

inline constexpr std::size_t max_request_bytes = 256 << 10;

// What `weft partitions add` and its siblings ask for.
struct PartitionChange {
  std::string action;  // add, remove, create, delete or reset
  std::string name;
  std::vector<std::string> members;
  bool limited{};
  std::vector<std::string> settings;  // create: keys of a [[partition]], as "mtu=4096"
};

struct Asker {
  std::string user, host;
};

struct Request {
  // status, sms, groups, partitions, path, sweep, reload, handover, drain, undrain or events
  std::string command;
  std::optional<std::string> ca;  // with `port`, picks among the daemon's subnets
  std::optional<PortNumber> port;
  std::vector<std::string> nodes;  // as typed
  bool rebalance{};
  bool dry_run{};
  bool force{};                // reload: even a policy that has been superseded
  bool with_hosts{};           // drain: its own hosts may go on using it
  std::optional<Asker> asker;  // set by the daemon that takes the request from its socket
  bool follow{};               // further replies come, one for each new event
  std::optional<WallTime> since;
  std::vector<std::string> leases;           // for the command forget-leases; none for all absent
  std::optional<PartitionChange> partition;  // for the command partition-edit
};

struct Summary {
  std::string prefix;
  std::uint64_t hosts{}, host_adapters{}, switches{}, routers{}, links{}, active_links{};
  std::uint64_t rounds{}, full_sweeps{}, light_sweeps{}, traps{};
  double last_round_seconds{};
  std::uint64_t packets_sent{}, packets_unanswered{};
  std::uint64_t sa_requests{}, multicast_groups{};
  std::vector<std::string> drained;
  std::optional<Problem> engine_replaced;  // why auto stands in for the configured engine
};

struct Election {
  std::vector<KnownSm> managers;
  std::string why_master;
  std::vector<Guid> on_masters_host;  // the other SMs there, which would fail together with it
  std::vector<Problem> differences;   // between the SMs
};

struct Outcome {
  std::uint64_t writes{};
  double seconds{};
  std::vector<Problem> changes;       // what was done, or what a dry run would do
  std::optional<KnownSm> new_master;  // if mastership has moved, or would
};

struct GroupMember {
  Guid guid{};
  std::string name;
  std::uint8_t join_state{};
};

struct Group {
  std::string mgid;
  Lid mlid{};
  PKey pkey{};
  std::uint32_t qkey{};
  unsigned mtu{};  // bytes
  double rate_gbps{};
  std::uint8_t sl{};
  bool configured{};
  std::vector<GroupMember> members;
  bool members_hidden{};  // the SA names them only to an asker that has its key
};

struct RefusedJoin {
  Guid guid{};
  std::string name;
  std::string mgid;
  std::uint64_t count{};
  Problem why;
};

struct PartitionMember {
  Guid guid{};
  std::string name;
  std::string membership;  // full, limited or both
  unsigned index{};        // in the port's P_Key table
};

// Something that commands have changed in a partition.
struct PartitionEdit {
  PKey pkey{};
  std::string partition;
  std::string change;  // created, deleted, full, limited or removed
  std::string member;  // as a command takes it; empty for created and deleted
  std::string name;    // the host name that the member's port had
  bool in_force{};
};

struct Lease {
  Guid guid{};
  Lid lid{};
  std::uint8_t lmc{};
  std::string name;  // for an absent port, the one that it last had, if that is known
  bool present{};
  std::optional<WallTime> last_seen;
  std::optional<std::uint64_t> absent_seconds, expires_in_seconds;
};

struct Partition {
  PKey pkey{};
  std::string name;  // empty for one that was found in the fabric and is not in the config
  std::uint8_t sl{};
  std::optional<unsigned> ipoib_mtu;
  std::vector<PartitionMember> members;
  bool details_hidden{};  // the SA does not show this host its SL and its IPoIB group
};

struct PathRecord {
  Lid source_lid{}, destination_lid{};
  PKey pkey{};
  std::uint8_t sl{};
  unsigned mtu{};
  double rate_gbps{};
};

struct Path {
  std::string from, to;
  std::vector<PathRecord> records;
  std::vector<std::string> hops;  // the ports that a packet leaves by
};

// A further port of this host on the same subnet.
struct OtherPort {
  std::string ca;
  PortNumber port{};
  Guid guid{};
  SmState state{};
};

// One subnet's part of a reply. Each command fills in the optional parts that it is about.
struct SubnetReport {
  std::string ca;
  PortNumber port{};
  Guid guid{};
  SmState state{};
  std::string health;  // waiting, starting, up, degraded or down
  std::vector<Problem> problems;
  std::optional<Problem> refusal;  // why the command did nothing here
  bool spare{};                    // not named, and has never had a link, while another port has
  std::vector<Problem> findings;   // status: the doctor's, on the fabric as the SM last saw it
  std::vector<Problem> silenced;   // status: those of the problems and findings that are silenced
  bool monitor{};                  // weftd only watches this subnet, and is no SM
  std::vector<OtherPort> other_ports;
  std::optional<std::string> answered_by;  // the master, if the request was passed to it
  bool from_fabric{};                      // `weft` asked the fabric and the SA itself

  std::optional<Summary> summary;                         // status
  std::optional<Election> election;                       // status, sms
  std::optional<std::vector<RefusedJoin>> refused_joins;  // status, groups
  std::optional<std::vector<Group>> groups;
  std::optional<std::vector<Partition>> partitions;
  std::optional<std::vector<PartitionEdit>> partition_edits;
  std::optional<std::vector<std::string>> partitions_conf;  // export-partitions: its lines
  std::optional<std::vector<Lease>> leases;
  std::optional<Path> path;
  std::optional<std::vector<std::string>> policy;  // the policy in force, as lines of TOML
  std::optional<Outcome> outcome;                  // sweep, reload, handover, drain, undrain
};

struct PastEvent {
  WallTime time;
  Severity severity{};
  std::string subnet;  // the local port, as "mlx5_0:1"; empty if it concerns the whole daemon
  Problem what;
  // Only for the findings of the daemon's checks: false when one is raised, true when it ends.
  std::optional<bool> cleared;
  // Only for the events of another SM: its name, and what tells this event from all others.
  std::optional<std::string> from, id;

  bool operator==(const PastEvent&) const = default;
};

struct Reply {
  std::optional<Problem> error;  // if this is set, nothing else is
  std::string version;
  std::vector<SubnetReport> subnets;
  std::vector<Problem> problems;  // of the daemon itself, such as a port that it cannot open
  std::vector<Problem> notes;
  std::optional<std::vector<PastEvent>> events;
};

Json to_json(const Reply& reply);

// One line, with its newline.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
std::string encode(const PastEvent& event);

// Fields that are missing keep their defaults, and unknown ones are ignored. These throw Error.
Request decode_request(std::string_view line);
Reply decode_reply(std::string_view line);
PastEvent decode_event(std::string_view line);

// "mlx5_0:1"
std::string subnet_label(std::string_view ca, PortNumber port);
// Builds the choices that a cure offers: "--ca mlx5_0 --port 1, or --ca mlx5_1 --port 1".
void add_port_flags(std::string& choices, std::string_view ca, PortNumber port);

}  // namespace weft::control
