// The state of simulated hardware. Tests read it freely, and may write it to plant a fault.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "ib/attributes.hpp"
#include "tests/sim/clock.hpp"
#include "tests/sim/parts.hpp"
#include "tests/sim/quirks.hpp"

namespace weft::sim {

struct Device;
class UmadFile;

// What differs between models. Table sizes take effect when the device next boots.
struct Traits {
  Mtu mtu_capacity = Mtu::b4096;
  std::uint8_t vl_capacity = 8;
  std::uint8_t arbitration_capacity = 8;
  std::uint8_t guid_capacity = 32;
  std::uint16_t pkey_capacity = 32;
  std::uint16_t enforcement_capacity = 32;  // P_Keys of an external switch port; may be 0
  std::uint16_t linear_capacity = 0xC000;
  std::uint16_t multicast_capacity = 1024;
  bool enhanced_port0 = true;
  bool multicast_top = true;
  bool optimized_sl_to_vl = true;
  bool client_reregister = true;
  bool capability_notice = true;
  bool wide_counters = true;  // PortCountersExtended
  bool wide_error_counters = true;
  bool all_port_select = true;
  bool adaptive_routing{};  // has ARInfo
  RegisterAccess registers = RegisterAccess::vendor_get;
  bool gives_microwatts = true;  // or optical power in whole dBm, whatever is asked for

  bool applies_part_of_refused_set{};
  bool echoes_client_reregister{};
  bool hides_extended_speeds{};  // poses as QDR unless modifier bit 31 is set
  bool boots_with_junk{};        // LinearFDBTop 0xFFFF, entries 0, MTU 256, base port 0 in Init
  bool activates_on_traffic = true;
  bool answers_before_link_falls = true;  // to a Set of Down

  unsigned queue_depth = 8;         // SMPs beyond this are dropped
  Duration service_time = 5us;      // for each SMP; the agent serves one at a time
  std::uint8_t response_time = 16;  // the RespTimeValue that PortInfo shows
};

// A random model. Every mix of such models can be brought up.
Traits varied(Traits traits, Dice& dice);

// How a device's management agent behaves.
enum class Manner {
  sound,
  mute,            // answers nothing, but passes directed routes on
  silent,          // neither answers nor passes directed routes on; its tables still forward
  zero_guid,       // NodeInfo has no GUIDs
  bad_local_port,  // NodeInfo names a port that the node lacks
  wrong_attribute,
  garbage,  // every reply's payload is random
};

struct PendingTrap {
  std::uint16_t number{};
  std::uint64_t transaction{};
  Block notice{};
};

struct LinkSize {
  Mtu mtu{};
  std::uint8_t vls{};

  bool operator==(const LinkSize&) const = default;
};

// What a boot resets.
struct PortRegisters {
  PortState state = PortState::down;
  PortSettings settings;
  // An adapter or router reads a new MTU or VLs back at once, but keeps these until the link
  // trains.
  std::optional<LinkSize> until_training;
  bool disabled{};
  std::uint8_t link_down_default = 2;
  // In the wire's codes; 0 stands for all that is supported.
  std::uint8_t widths_enabled{}, speeds_enabled{}, extended_speeds_enabled{};
  bool fdr10_disabled{};
  std::uint16_t m_key_violations{}, pkey_violations{};
  std::optional<Time> lease_end;
  bool reregister_echo{};
  bool activated_by_traffic{};

  std::vector<PKey> pkeys;
  std::vector<Guid> aliases;                       // by GUID index; entry 0 is unused
  std::map<std::uint8_t, std::uint64_t> sl_to_vl;  // by input port, where it has been written
  std::map<std::uint8_t, Block> arbitration;       // by part
  std::vector<PendingTrap> traps;
  std::map<std::string, std::uint64_t, std::less<>> counters;  // by perfquery's names
};

struct Port : PortRegisters {
  Device* device{};
  std::uint8_t number{};
  Guid guid{};  // end ports only
  Port* peer{};
  Port* last_peer{};  // before the cable was pulled
  LinkMode best_mode{4, Speed::qdr};
  LinkMode mode{4, Speed::qdr};        // what the link runs at
  std::optional<LinkMode> cable_mode;  // what it could run at, while settings hold it back
  bool is_sm{};
  std::vector<UmadFile*> files;

  // For these, see cables.hpp.
  std::shared_ptr<Cable> cable;  // made when it is first needed
  Plug plug;
  bool unplugged{};  // this is the end that was pulled
  unsigned cables_replaced{};
  std::map<std::string, double> counter_rates;
  Time counters_accrued;
  std::optional<Redirect> redirect;
  std::map<std::uint32_t, Port*> serves_counters_of;  // by queue pair

  // When the link last went down for a reason other than an SM's write.
  std::optional<Time> fell_at;
  std::uint64_t trainings{};
  std::optional<LinkSize> before_reboot;  // the last that it had and did not boot with

  [[nodiscard]] Lid lid() const { return settings.lids.base; }
  [[nodiscard]] Gid gid() const { return {settings.prefix, raw(guid)}; }
  [[nodiscard]] bool is_end_port() const;
  [[nodiscard]] bool is_base_port0() const;
  [[nodiscard]] bool link_is_up() const { return peer != nullptr && state >= PortState::init; }
  [[nodiscard]] LinkSize in_force() const {
    return until_training.value_or(LinkSize{settings.mtu, settings.vls});
  }
  // Whether data can leave by this port's cable.
  [[nodiscard]] bool sends_data() const {
    return state == PortState::active && peer != nullptr && peer->state >= PortState::armed;
  }
  // The index of this port's entry for the key's partition, a full one if there are two.
  [[nodiscard]] std::optional<std::uint16_t> pkey_index(PKey key) const;
  [[nodiscard]] std::uint64_t sl_to_vl_from(std::uint8_t input) const;
  [[nodiscard]] Capabilities capabilities() const;
  [[nodiscard]] std::string name() const;  // "leaf1 port 3"
};

struct SrpTarget {
  Guid controller{};
  std::string name;
  std::vector<std::uint64_t> extensions;  // a service for each
};

struct Device {
  std::size_t index{};  // in Network::devices()
  NodeInfo info;
  std::string description;
  Traits traits;
  Manner manner{};
  std::vector<Quirk> quirks;  // they survive a reboot
  // A busy switch passes directed-route SMPs on one at a time, and loses those beyond its queue.
  unsigned transit_queue{};  // 0 for no limit
  Duration transit_time{};
  bool powered = true;
  std::vector<Port> ports;  // by number; only a switch uses port 0
  std::vector<SrpTarget> srp_targets;
  Box box;
  Time booted;
  std::map<unsigned, RegisterFault> register_faults;  // by register id, or 0 for all

  SwitchSettings settings;
  bool port_state_changed{};
  bool routes_adaptively{};              // as another SM left it
  std::vector<std::uint8_t> linear;      // by LID, as far as it has been written
  std::vector<std::uint16_t> multicast;  // by MLID and then position, likewise
  std::vector<Time> agent_queue;         // when each SMP in it will have been served
  unsigned unserved{};                   // of those, how many take effect only then
  Duration worked{};                     // by the agent, in all
  Time transit_busy_until;
  std::optional<Time> booting_until;  // while a boot keeps the agent silent
  std::uint64_t boots{};

  [[nodiscard]] bool is_switch() const { return info.kind == NodeKind::switch_; }
  // A ConnectX-8 with several ports: they are planes, and share one GUID.
  [[nodiscard]] bool has_planes() const { return info.device_id == 0x1023 && info.port_count > 1; }
  // Port 0 of a switch, and port 1 of anything else.
  [[nodiscard]] Port& first_end_port() { return ports[is_switch() ? 0 : 1]; }

  // The LFT entry, and what the switch does with it: 255 if the LID is above LinearFDBTop.
  [[nodiscard]] std::uint8_t linear_entry(Lid lid) const;
  [[nodiscard]] std::uint8_t exit_for(Lid lid) const;
  void set_linear_entry(Lid lid, std::uint8_t exit);

  [[nodiscard]] unsigned multicast_positions() const { return info.port_count / 16U + 1; }
  [[nodiscard]] std::uint16_t multicast_mask(Lid mlid, unsigned position) const;
  [[nodiscard]] std::vector<std::uint8_t> exits_for(Lid mlid) const;
  void set_multicast_mask(Lid mlid, unsigned position, std::uint16_t mask);

  // Puts every register and table as it is after power-on, with all links down.
  void reset();
};

}  // namespace weft::sim
