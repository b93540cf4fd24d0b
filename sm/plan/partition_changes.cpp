#include "sm/plan/partition_changes.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "fabric/pkey_tables.hpp"
#include "sm/plan/grouped_problems.hpp"
#include "sm/plan/partition_members.hpp"

namespace weft::plan {
namespace {

enum class KeyLevel { none, limited, full, both };

KeyLevel level_in(std::span<const PKey> keys, PKey partition) {
  const bool limited = std::ranges::find(keys, partition) != keys.end();
  if (std::ranges::find(keys, as_full_member(partition)) == keys.end()) {
    return limited ? KeyLevel::limited : KeyLevel::none;
  }
  return limited ? KeyLevel::both : KeyLevel::full;
}

std::string_view level_name(KeyLevel level) {
  return std::array{"no", "limited", "full", "full and limited"}.at(raw(level));
}

void note_level_change(GroupedProblems& grouped, PortId port, PKey partition, KeyLevel was,
                       KeyLevel is) {
  if (was == KeyLevel::none) {
    grouped.add(port, "access-gained",
                fmt::format("joins partition {} as a {} member", partition, level_name(is)));
  } else if (is == KeyLevel::none) {
    grouped.add(port, "access-lost", fmt::format("leaves partition {}", partition));
  } else {
    grouped.add(port, is < was ? Code{"access-lost"} : "access-gained",
                fmt::format("goes from {} to {} member of partition {}", level_name(was),
                            level_name(is), partition));
  }
}

// The switch port that faces an adapter, or no_port.
PortId facing_switch_port(const Fabric& fabric, PortId port) {
  return fabric.node_of(port).is_switch() ? no_port : fabric.attachment(port);
}

}  // namespace

PartitionChanges partition_changes(const Fabric& fabric, const config::Access& before,
                                   const config::Access& after, PKey partition) {
  if (!is_valid(partition) || !after.configured) return {};
  const std::vector<PKeyEntitlement> old_rights = entitlements(fabric, before);
  const std::vector<PKeyEntitlement> new_rights = entitlements(fabric, after);
  PartitionChanges found;
  GroupedProblems changes;
  GroupedProblems shortfalls;
  for (const PortId port : fabric.end_ports()) {
    const PKeyEntitlement& had = old_rights[raw(port)];
    const PKeyEntitlement& has = new_rights[raw(port)];
    const KeyLevel was = level_in(had.keys, partition);
    const KeyLevel is = level_in(has.keys, partition);
    const PortId facing = facing_switch_port(fabric, port);
    const bool has_copy = facing != no_port &&
                          fabric.node_of(facing).switch_info.pkey_capacity > 0 &&
                          (after.enforce_inbound || after.enforce_outbound);
    if (has_copy && !before.configured) {
      ++found.tables;
      changes.add(facing, "set-enforcement", "begins to enforce partitions");
    }
    if (was == is) continue;
    found.ports.push_back(port);
    found.tables += has_copy ? 2 : 1;
    note_level_change(changes, port, partition, was, is);
    if (has.at_index0 &&
        (!had.at_index0 || partition_of(*had.at_index0) != partition_of(*has.at_index0))) {
      changes.add(port, "pkey-moved",
                  fmt::format("gets partition {} at index 0", partition_of(*has.at_index0)),
                  "Restart the programs that use index 0 there.");
    }
    const std::size_t room = fabric.node_of(port).info.pkey_capacity;
    if (was == KeyLevel::none && has.keys.size() > room) {
      shortfalls.add(
          port, "pkey-table-full",
          fmt::format("has room for {} P_Keys only, and would not get {}", room, partition),
          "Take it out of some partitions.");
    }
  }
  found.changes = changes.problems(fabric);
  found.shortfalls = shortfalls.problems(fabric);
  return found;
}

std::vector<PortId> ports_out_of_step(const Fabric& fabric, const config::Access& access,
                                      const TableCache& cache, PKey partition) {
  if (!is_valid(partition) || !access.configured) return {};
  const std::vector<PKeyEntitlement> rights = entitlements(fabric, access);
  std::vector<PortId> ports;
  for (const PortId port : fabric.end_ports()) {
    const KeyLevel wanted = level_in(rights[raw(port)].keys, partition);
    const auto table = cached_pkeys(fabric, port, cache);
    // A port that is out of service is not brought up before its table is right.
    if (table ? level_in(*table, partition) != wanted
              : wanted != KeyLevel::none || in_service(fabric, port)) {
      ports.push_back(port);
      continue;
    }
    const PortId facing = facing_switch_port(fabric, port);
    if (facing == no_port || fabric[facing].info.state != PortState::active) continue;
    const auto& settings = fabric[facing].info.settings;
    if (!settings.enforce_inbound && !settings.enforce_outbound) continue;
    const auto copy = cached_pkeys(fabric, facing, cache);
    // In a switch the full key stands for the limited one too.
    if (copy &&
        std::min(level_in(*copy, partition), KeyLevel::full) != std::min(wanted, KeyLevel::full)) {
      ports.push_back(facing);
    }
  }
  return ports;
}

}  // namespace weft::plan
