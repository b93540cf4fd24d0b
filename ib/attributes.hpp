// The subnet management attributes NodeInfo, SwitchInfo, PortInfo and SMInfo as plain structs.
// Their wire encodings are in mad/.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ib/ids.hpp"
#include "ib/link.hpp"

namespace weft {

// The data of one SMP.
using Block = std::array<std::uint8_t, 64>;

enum class NodeKind : std::uint8_t { host = 1, switch_ = 2, router = 3 };

struct NodeInfo {
  NodeKind kind = NodeKind::host;
  std::uint8_t port_count{};
  Guid system_guid{};
  Guid node_guid{};
  std::uint16_t pkey_capacity{};  // of each end port
  std::uint32_t vendor_id{};
  std::uint16_t device_id{};
  std::uint32_t revision{};

  bool operator==(const NodeInfo&) const = default;
};

struct SwitchSettings {
  Lid linear_top{};     // LinearFDBTop
  Lid multicast_top{};  // MulticastFDBTop
  std::uint8_t life_time{};

  bool operator==(const SwitchSettings&) const = default;
};

struct SwitchInfo {
  SwitchSettings settings;
  std::uint16_t linear_capacity = 0xC000;
  std::uint16_t multicast_capacity = 1024;
  std::uint16_t pkey_capacity{};  // of each external port
  bool enforces_inbound{};
  bool enforces_outbound{};
  bool optimized_sl_to_vl{};
  bool enhanced_port0{};
  bool port_state_changed{};
  Block bytes{};  // as read; all zero if it came from a dump
};

enum class PortState : std::uint8_t { unknown, down, init, armed, active };

enum class PhysicalState : std::uint8_t {
  unknown,
  sleep,
  polling,
  disabled,
  training,
  link_up,
  recovery,
  test
};

// CapabilityMask in the low half, CapabilityMask2 in the high half.
enum class Capability : std::uint64_t {
  is_sm = 0x2,
  sl_mapping = 0x40,
  sm_disabled = 0x400,
  extended_speeds = 0x4000,
  mask2 = 0x8000,
  device_management = 0x8'0000,
  capability_notice = 0x40'0000,
  client_reregister = 0x200'0000,
  multicast_top = 0x4000'0000,
  two_lanes = 0x10ULL << 32,
  hdr = 0x20ULL << 32,
  ndr = 0x400ULL << 32,
  extended_speeds2 = 0x800ULL << 32,
  xdr = 0x1000ULL << 32,
};

struct Capabilities {
  std::uint64_t bits{};

  bool operator==(const Capabilities&) const = default;
  [[nodiscard]] bool has(Capability capability) const { return (bits & raw(capability)) != 0; }
};

// The part of PortInfo that an SM decides.
struct PortSettings {
  std::uint64_t m_key{};
  std::uint64_t prefix{};
  LidRange lids;
  Lid sm_lid{};
  std::uint16_t m_key_lease{};
  std::uint8_t m_key_protection{};
  std::uint8_t sm_sl{};
  std::uint8_t subnet_timeout{};
  Mtu mtu{};
  std::uint8_t vls{};  // a count: 1, 2, 4, 8 or 15
  std::uint8_t vl_high_limit{};
  std::uint8_t vl_stall_count{};
  std::uint8_t head_of_queue_life{};
  std::uint8_t physical_error_threshold{};
  std::uint8_t overrun_threshold{};
  bool enforce_inbound{};
  bool enforce_outbound{};

  bool operator==(const PortSettings&) const = default;
};

struct PortInfo {
  [[no_unique_address]] PortSettings settings;  // the next three fit in its padding
  PortState state{};
  PhysicalState physical_state{};
  LinkMode mode;
  LinkModes supported;
  LinkModes enabled;
  Capabilities capabilities;  // on a switch, every port has those of port 0
  Mtu mtu_capacity{};
  std::uint8_t vl_capacity{};  // a count, as PortSettings::vls
  std::uint8_t high_arbitration_capacity{};
  std::uint8_t low_arbitration_capacity{};
  std::uint8_t guid_capacity{};
  Block bytes{};  // as read, M_Key included; all zero if it came from a dump

  bool operator==(const PortInfo&) const = default;
  [[nodiscard]] bool link_is_up() const { return state >= PortState::init; }
};

enum class SmState : std::uint8_t { not_active, discovering, standby, master };

struct SmInfo {
  Guid port{};
  std::uint64_t key{};
  std::uint32_t activity{};
  std::uint8_t priority{};
  SmState state{};
};

// An SM of the subnet, as `weft sms` lists it.
struct KnownSm {
  Guid guid{};  // of its port
  Lid lid{};
  std::string name;
  std::uint8_t priority{};
  SmState state{};
  bool local{};
  bool answers{};
  bool ignored{};  // its SM_Key is wrong, or it is not in election.allowed_masters
};

inline std::string to_string(NodeKind kind) {
  return std::array{"host", "switch", "router"}.at(raw(kind) - 1);
}

inline std::string to_string(PortState state) {
  return std::array{"Unknown", "Down", "Initializing", "Armed", "Active"}.at(raw(state));
}

inline std::string to_string(PhysicalState state) {
  return std::array{"Unknown",  "Sleep",  "Polling",  "Disabled",
                    "Training", "LinkUp", "Recovery", "Test"}
      .at(raw(state));
}

inline std::string to_string(SmState state) {
  return std::array{"not-active", "discovering", "standby", "master"}.at(raw(state));
}

}  // namespace weft
