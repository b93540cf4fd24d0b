// Everything that the SM programs: fields of PortInfo and SwitchInfo, and tables. Each has one row
// in programmed_attributes.cpp, which says what it reads and writes, in which phase, and whether
// the port or the switch can serve without it. The diff, the writer and the reports follow the
// rows.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "config/config.hpp"
#include "fabric/table_cache.hpp"
#include "ib/problem.hpp"
#include "sm/plan/wording.hpp"

namespace weft::plan {

struct DiffInputs;
struct Plan;
struct PortInputs;
class Schedule;

// As much of an attribute as a device may refuse on its own. When a Set has to be split, the
// settings of one attribute are written in this order.
enum class Setting : std::uint8_t {
  // PortInfo
  addresses,
  enforcement,
  mtu_and_vls,
  port_state,
  reregister,
  port_lifetimes,  // after the state, so that a port that drops these can still go Active
  // SwitchInfo
  linear_top,
  multicast_top,
  switch_lifetime,
  port_state_change,
  // Tables
  pkeys,
  lft,
  mft,
  sl_to_vl,
  vl_arbitration,
  alias_guids,
};

// A setting that a port keeps failing to take. The plan works around it.
struct Fault {
  PortKey port;  // port 0 for a switch's own settings
  Setting setting{};

  auto operator<=>(const Fault&) const = default;
};

using Faults = std::set<Fault>;

inline bool has_fault(const Faults& faults, const Fabric& fabric, PortId port, Setting setting) {
  return !faults.empty() && faults.contains({fabric.key(port), setting});
}

// What must not go Active when a setting has failed, until the plan works around the fault.
enum class Need : std::uint8_t { optional, for_port, for_switch };

// Names some fields of PortSettings or SwitchSettings, by copying just those.
template <typename Settings>
using Fields = void (*)(const Settings& from, Settings& to);

template <auto... Members, typename Settings>
void fields([[maybe_unused]] const Settings& from, [[maybe_unused]] Settings& to) {
  ((to.*Members = from.*Members), ...);
}

template <typename Settings>
bool differs_in(Fields<Settings> copy, const Settings& a, const Settings& b) {
  Settings mixed = b;
  copy(a, mixed);
  return mixed != b;
}

// Adds a line about the port to the output of a dry run.
using AddLine = std::function<void(Code, Verb, std::string_view rest)>;

// Discovery reads PortInfo. A change is sent with the Set that arms or activates the port.
struct PortInfoPart {
  Fields<PortSettings> writes = fields<>;
  Fields<PortSettings> before_arming = fields<>;  // a change in these needs an earlier Set
  Fields<PortSettings> verified = fields<>;       // the Set has failed unless the reply shows these
  void (*plan)(const PortInputs&, PortId, PortSettings&){};
  void (*describe)(const PortSettings& seen, const PortSettings& wanted, const AddLine&){};
};

// Discovery reads SwitchInfo. A change is sent with the Set of the table tops.
struct SwitchInfoPart {
  Fields<SwitchSettings> writes = fields<>;
  void (*plan)(const Plan&, NodeId, SwitchSettings&){};
  // Whether a reply that shows this means that the Set has failed. If null, no reply does.
  bool (*falls_short)(const SwitchSettings& shown, const SwitchSettings& wanted){};
};

struct ReadInputs {
  const Fabric& fabric;
  const config::Config& config;
  const TableCache& cache;
  std::span<const NodeId> unread_switches;  // LFTs and MFTs are read from these only
};

struct TablePart {
  Table table{};
  // Where the attribute modifier has the number of a switch's port, if each port has its own table.
  std::optional<unsigned> port_shift;
  std::vector<BlockPlace> (*reads)(const ReadInputs&){};  // before planning; may be null
  void (*writes)(const DiffInputs&, Schedule&){};         // puts each write in its phase
  // Compares only what has a meaning, since a device may show anything past the end of a table.
  bool (*matches)(const Node&, const Port&, const BlockWrite& written, const Block& shown){};
};

struct SettingInfo {
  Setting setting{};
  std::string_view name;  // reads on from "its"
  Need need{};
  std::string_view without;  // how a device serves without it; reads on from "so"
  std::variant<std::monostate, PortInfoPart, SwitchInfoPart, TablePart> part;
};

const SettingInfo& info_of(Setting setting);

// The setting must be of this kind.
template <typename Part>
const Part& part_of(Setting setting) {
  return std::get<Part>(info_of(setting).part);
}

// All the settings of one kind, in order.
template <typename Part>
std::span<const Setting> settings_of();

inline bool differs_in(Setting setting, const PortSettings& a, const PortSettings& b) {
  return differs_in(part_of<PortInfoPart>(setting).writes, a, b);
}

Setting setting_of(Table table);
// The port that a block concerns. On a switch that may be an external one.
PortId port_of(const Fabric& fabric, BlockPlace place);

std::vector<BlockPlace> blocks_to_read(const ReadInputs& inputs);
// Whether the reply to a Set shows that the device took the block.
bool reply_matches(const Fabric& fabric, const BlockWrite& written, const Block& shown);
// How much of an LFT or MFT block a switch with these tops forwards by.
std::size_t bytes_in_use(BlockPlace place, const SwitchSettings& tops);

}  // namespace weft::plan
