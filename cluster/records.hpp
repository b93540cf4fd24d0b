// What the daemons of a switchless cluster tell each other: one record for each host, of its ports
// and of what is at the far end of each cable.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "fabric/fabric.hpp"
#include "ib/json.hpp"

namespace weft::cluster {

inline constexpr std::size_t most_hosts = 64;
inline constexpr std::size_t most_ports = 16;      // of one host
inline constexpr std::size_t most_problems = 2;    // of one port
inline constexpr std::size_t most_addresses = 8;   // of one port
inline constexpr std::size_t most_forgotten = 64;  // in one record
inline constexpr std::size_t max_message_bytes = 128 << 10;

// A host issues its record again this often, and it counts as current for `record_lifetime`.
inline constexpr Duration refresh_interval = 30s;
inline constexpr Duration record_lifetime = 100s;

// One end of a cable. It has no key.
struct End {
  NodeInfo node;
  std::string description, given_name;
  PortNumber number{};
  Guid guid{};
  PortState state{};
  PhysicalState physical_state{};
  LinkMode mode;
  LinkModes supported, enabled;
  Mtu mtu{}, mtu_capacity{};
  LidRange lids;
  Lid sm_lid{};
  std::uint64_t prefix{};
  std::optional<SmState> sm;  // of the SM on this port, if one answers there

  bool operator==(const End&) const = default;
  [[nodiscard]] PortKey key() const { return {node.node_guid, number}; }
};

End end_of(const Fabric& fabric, PortId port);

// How the last message to the far end of a cable fared.
enum class Contact : std::uint8_t { none, answers, silent, unsupported, untrusted };

struct PortRecord {
  std::string adapter;  // the kernel's name for it
  End near;
  std::optional<End> far;  // the host that it is cabled to, or was when it last had a link
  bool linked{};           // `far` is there now
  bool switched{};         // it leads to a switch, and so is no part of the cluster
  Gap gap{};
  std::string health;  // of its subnet, as `weft status` words it
  std::vector<Problem> problems;
  std::vector<std::uint32_t> addresses;  // IPv4, so that an address plan can keep them

  // The rest is kept from one sweep to the next, and across restarts.
  Contact contact{};
  bool had_weftd{};              // a weftd has answered at the far end
  bool retired{};                // its cable is gone for good, so it is a spare port again
  std::optional<WallTime> lost;  // when the link went down, by its own host's clock
  std::uint64_t stamp{};         // grows when the link or the far weftd returns

  bool operator==(const PortRecord&) const = default;
};

// Asks a port's host to forget what the port has lost. The stamp keeps it from a later loss.
struct Forgotten {
  Guid port{};
  std::uint64_t stamp{};

  bool operator==(const Forgotten&) const = default;
};

struct HostRecord {
  Guid id{};  // the lowest GUID of its ports
  std::uint64_t sequence{};
  std::string name;
  std::vector<PortRecord> ports;
  std::vector<Forgotten> forgotten;

  bool operator==(const HostRecord&) const = default;
};

struct AgedRecord {
  HostRecord host;
  std::uint64_t age_ms{};  // since its host issued it
  bool local{};            // it is the sender's own

  [[nodiscard]] Duration age() const { return std::chrono::milliseconds{age_ms}; }
};

// Some or all of what one daemon knows: a message to a neighbour, its file, or its reply to `weft`.
struct Records {
  std::uint64_t started{};  // changes when the sender begins afresh with this neighbour
  std::vector<AgedRecord> records;
};

// Cuts the texts and lists of a record to what decode_records() accepts.
void shorten(HostRecord& record);

Json to_json(const Records& records);
// These take untrusted input. They give nothing for what is malformed, over a limit, or of another
// version.
std::optional<Records> read_records(const JsonReader& document);
std::optional<Records> decode_records(std::string_view body);

}  // namespace weft::cluster
