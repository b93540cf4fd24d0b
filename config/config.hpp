// Every setting of weftd, after it has been checked. The defaults suit a small cluster.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "ib/attributes.hpp"
#include "ib/name_map.hpp"

namespace weft::config {

// A local port: by GUID, or by adapter and number. What is left out matches any.
struct PortSelector {
  std::optional<Guid> guid;
  std::optional<std::string> adapter;
  std::optional<PortNumber> number;

  bool operator==(const PortSelector&) const = default;
};

std::string to_string(const PortSelector& selector);

struct Prefix {
  bool automatic{};  // each subnet gets its own
  std::uint64_t value = default_subnet_prefix;

  bool operator==(const Prefix&) const = default;
};

struct PortOverride {
  PortSelector port;
  std::optional<Prefix> prefix;
  std::optional<std::uint8_t> priority;

  bool operator==(const PortOverride&) const = default;
};

struct Ports {
  std::vector<PortSelector> serve;  // empty: every InfiniBand port
  std::vector<PortSelector> exclude;
  std::vector<PortOverride> overrides;

  bool operator==(const Ports&) const = default;
};

struct SubnetSettings {
  Prefix prefix;
  std::uint8_t lmc{};
  bool reassign_lids{};
  std::uint8_t sm_sl{};
  std::uint8_t subnet_timeout = 18;
  std::uint8_t packet_life = 18;  // a switch's LifeTimeValue, and a PathRecord's PacketLifeTime
  std::uint8_t head_of_queue_life = 18;       // HOQLife
  std::uint8_t leaf_head_of_queue_life = 16;  // HOQLife on the way to a host
  std::uint8_t vl_stall_count = 7;
  std::uint8_t max_vls = 15;         // limits OperationalVLs; a count, not the code
  Duration sweep_interval = 10s;     // between light sweeps; zero for none
  std::string guid2lid_file;         // OpenSM's LID leases; Loaded::leases has them
  Duration lease_expiry = 90 * 24h;  // of an absent port's lease; zero for never
  std::string node_name_map;
  NameMap node_names;  // from that file

  bool operator==(const SubnetSettings&) const = default;
};

// The most that one cable may run at.
struct LinkLimit {
  std::string port;  // either end, as `weft port` takes it
  LinkMode most;     // 0 lanes or an unknown speed: no limit on that

  bool operator==(const LinkLimit&) const = default;
};

// The SM enables every speed and width that a port supports, with these exceptions.
struct Links {
  LinkModes disable;
  LinkModes keep;  // left as they are found
  std::vector<LinkLimit> limits;

  bool operator==(const Links&) const = default;
};

struct Election {
  std::uint8_t priority{};
  Duration poll_interval = 250ms;
  Duration patience = 1500ms;         // how long a Weft master may leave SMInfo unanswered
  Duration foreign_patience = 20s;    // the same for another SM, which may stall as it routes
  std::vector<Guid> allowed_masters;  // port GUIDs; empty: any SM that has the SM_Key

  bool operator==(const Election&) const = default;
};

struct Keys {
  std::uint64_t sm_key = 1;
  std::uint64_t sa_key = 1;
  std::uint64_t m_key{};
  std::uint8_t m_key_protection{};
  std::uint16_t m_key_lease{};  // seconds
  std::string secret;           // of the channel between SMs

  bool operator==(const Keys&) const = default;
};

struct Wire {
  unsigned in_flight = 64;  // outstanding SMPs, as OpenSM's max_wire_smps
  unsigned per_target = 2;
  Duration timeout = 200ms;
  unsigned retries = 3;

  bool operator==(const Wire&) const = default;
};

enum class Engine { automatic, minhop, file };

struct Routing {
  Engine engine = Engine::automatic;
  std::string tables_file;  // the LFTs for Engine::file
  std::string tables_text;  // its content, read when the config is loaded
  bool allow_credit_loops{};

  bool operator==(const Routing&) const = default;
};

// Only a command gives `none`, which takes a port out of a partition.
enum class Membership { limited, full, both, none };

struct Member {
  enum class Kind {
    guid,
    name_pattern,
    all,
    hosts,
    switches,
    routers,
    self,
    hostlist,
    switch_port
  };

  Kind kind{};
  Guid guid{};
  // A glob, tried on the host name and on the whole description; a hostlist; or "SWITCH:PORT".
  // Beside a GUID, it is the host name that the port had when a command named it.
  std::string pattern;
  Membership membership{};

  bool operator==(const Member&) const = default;
};

// A multicast group that exists from the start, and is kept when it has no members.
struct Group {
  Gid mgid;
  std::uint32_t q_key = 0x0B1B;
  Mtu mtu = Mtu::b2048;
  Rate rate{10'000};
  std::uint8_t sl{};
  std::uint8_t scope = 2;
  std::uint8_t traffic_class{};
  std::uint32_t flow_label{};

  bool operator==(const Group&) const = default;
};

struct Partition {
  std::string name;
  PKey key{};  // without the membership bit
  std::uint8_t sl{};
  bool at_index0{};
  std::vector<Member> members;  // the last that matches a port counts
  std::vector<Group> groups;    // the IPoIB broadcast group is one of these

  bool operator==(const Partition&) const = default;
};

// Makes every port a full member of the default partition, with IPoIB.
std::vector<Partition> open_partitions();

struct Access {
  // False: no partition was configured, so the P_Key tables found in the fabric are kept.
  bool configured{};
  std::vector<Partition> partitions = open_partitions();  // the default partition is always there
  std::string partitions_file;                            // in OpenSM's format
  bool allow_both{};                                      // else that file's "both" is "full"
  bool enforce_inbound = true;                            // at switch ports that face a host
  bool enforce_outbound = true;

  bool operator==(const Access&) const = default;
};

struct ArbitrationEntry {
  std::uint8_t vl{};
  std::uint8_t weight{};  // in units of 64 bytes

  bool operator==(const ArbitrationEntry&) const = default;
};

// A VL arbitration table of VLs 0 to 14, in which VL 0 has one weight and the others another.
std::vector<ArbitrationEntry> arbitration_table(std::uint8_t first, std::uint8_t others);

// The SL2VL and VL arbitration tables for one kind of port. The defaults are OpenSM's.
struct QosTables {
  std::uint8_t max_vls = 15;  // a count
  std::uint8_t high_limit{};
  std::array<std::uint8_t, 16> sl_to_vl{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7};
  std::vector<ArbitrationEntry> high_arbitration = arbitration_table(4, 0);
  std::vector<ArbitrationEntry> low_arbitration = arbitration_table(0, 4);

  bool operator==(const QosTables&) const = default;
};

// Ranges of numbers, each with its first and last. They are sorted, and do not overlap.
using NumberRanges = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

// A port belongs to the group if any one of these takes it in.
struct QosPortGroup {
  NumberRanges guids;
  std::vector<std::pair<std::string, PortNumber>> named_ports;  // by node description; sorted
  NumberRanges partitions;                                      // their members, by P_Key
  bool hosts{}, switches{}, routers{}, self{};

  bool operator==(const QosPortGroup&) const = default;
};

// A path query must meet every condition that is not empty.
struct QosRule {
  std::vector<std::uint32_t> sources, destinations;  // indexes of port groups
  NumberRanges service_ids, qos_classes, pkeys;
  std::uint8_t sl{};

  bool operator==(const QosRule&) const = default;
};

// The part of an OpenSM QoS policy that chooses the SL of a path.
struct QosPolicy {
  std::vector<QosPortGroup> groups;
  std::vector<QosRule> rules;  // the first that matches counts
  std::uint8_t default_sl{};

  bool operator==(const QosPolicy&) const = default;
};

struct Qos {
  bool enabled{};
  std::string policy_file;
  std::optional<QosPolicy> policy;  // from that file, while QoS is enabled
  QosTables hosts;
  QosTables switches;  // their external ports
  QosTables switch_port0;
  QosTables routers;

  bool operator==(const Qos&) const = default;
};

// Limits on the records that one port may register with the SA, and on the rates that it is given.
struct SaLimits {
  unsigned groups_per_port = 256;
  unsigned services_per_port = 64;
  unsigned subscriptions_per_port = 32;
  std::uint8_t max_rate_code = 63;  // for drivers that know no newer one

  bool operator==(const SaLimits&) const = default;
};

struct Monitoring {
  Duration interval = 15s;  // between samples of the counters, on a small fabric; zero for none
  bool avoid_bad_links = true;
  unsigned bad_link_errors = 60;      // a minute
  unsigned max_avoided_percent = 50;  // of a switch's capacity toward other switches

  bool operator==(const Monitoring&) const = default;
};

struct Daemon {
  std::string state_directory = "/var/lib/weft";
  std::string socket = "/run/weft/weftd.sock";
  std::string socket_group;       // who may use the socket besides root
  std::string socket_read_group;  // who may ask, but not act
  std::string log_file;           // empty: standard error
  std::string log_level = "info";
  std::string event_program;
  std::string metrics_listen;  // empty: off
  unsigned history_days = 31;  // 0: keep no history
  unsigned history_mib = 1000;
  bool monitor{};  // only watch the subnet, under another SM

  bool operator==(const Daemon&) const = default;
};

struct Config {
  Ports ports;
  SubnetSettings subnet;
  Links links;
  Election election;
  Keys keys;
  Wire wire;
  Routing routing;
  Access access;
  Qos qos;
  SaLimits sa;
  Monitoring monitoring;
  Daemon daemon;

  bool operator==(const Config&) const = default;
};

struct PortIdentity {
  Guid guid{};
  std::string adapter;
  PortNumber number{};
};

// The config with this port's overrides applied, in order.
Config for_port(Config config, const PortIdentity& port);

}  // namespace weft::config
