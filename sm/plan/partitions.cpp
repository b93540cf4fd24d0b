// With partitions configured, every table is made to match them. With none, what the fabric holds
// is the only record of what its administrator wanted, so it is kept.
#include "sm/plan/partitions.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fabric/models.hpp"
#include "sm/plan/grouped_problems.hpp"
#include "sm/plan/partition_members.hpp"
#include "sm/plan/pkey_indexes.hpp"

namespace weft::plan {
namespace {

constexpr PKey full_default_key = as_full_member(default_partition);

bool holds_key(std::span<const PKey> table, PKey key) {
  return std::ranges::find(table, key) != table.end();
}

std::string_view membership_in(std::span<const PKey> table, PKey partition) {
  const bool limited = holds_key(table, partition);
  if (holds_key(table, as_full_member(partition))) return limited ? "full and limited" : "full";
  return limited ? "limited" : "";
}

std::vector<PKey> valid_keys(std::span<const PKey> table) {
  std::vector<PKey> keys;
  std::ranges::copy_if(table, std::back_inserter(keys), is_valid);
  return keys;
}

// The switch port that faces a host or router, if it has a P_Key table; else no_port.
PortId switch_port_of(const Fabric& fabric, PortId end_port) {
  if (fabric.is_switch(fabric[end_port].node)) return no_port;
  const PortId switch_port = fabric.attachment(end_port);
  if (switch_port == no_port || overstates_enforcement(fabric.node_of(switch_port).info))
    return no_port;
  return fabric.node_of(switch_port).switch_info.pkey_capacity > 0 ? switch_port : no_port;
}

Enforcement found_enforcement(const Port& port) {
  return {port.info.settings.enforce_inbound, port.info.settings.enforce_outbound};
}

Enforcement wanted_enforcement(const Fabric& fabric, PortId switch_port,
                               const config::Access& config) {
  if (!config.configured) return found_enforcement(fabric[switch_port]);
  const SwitchInfo& info = fabric.node_of(switch_port).switch_info;
  return {config.enforce_inbound && info.enforces_inbound,
          config.enforce_outbound && info.enforces_outbound};
}

// No SM has configured this port since its link or its node came up.
bool is_arriving(const Fabric& fabric, PortId end_port) {
  const PortInfo& info = fabric[end_port].info;
  return fabric.is_switch(fabric[end_port].node) ? info.settings.lids.base == no_lid
                                                 : info.state < PortState::armed;
}

bool is_factory_table(const PKeyTable& table) {
  return std::ranges::all_of(table,
                             [](PKey key) { return !is_valid(key) || key == full_default_key; });
}

// With no partitions configured, the rest of a table that no SM has filled is not worth its reads.
bool first_block_is_enough(const Fabric& fabric, PortId port, const config::Access& config,
                           const TableCache& cache) {
  if (config.configured) return false;
  if (fabric[port].info.settings.lids.base == no_lid) return true;
  const PKeyTable start = known_pkeys(fabric, port, cache);
  return !start.empty() && is_factory_table(start);
}

// Empty if too little of it is known.
PKeyTable table_to_plan_on(const Fabric& fabric, PortId port, const config::Access& config,
                           const TableCache& cache) {
  if (first_block_is_enough(fabric, port, config, cache)) return known_pkeys(fabric, port, cache);
  return cached_pkeys(fabric, port, cache).value_or(PKeyTable{});
}

// Whether each key in `keys` is in the table, or is the limited form of one that is.
bool covers_keys(std::span<const PKey> table, std::span<const PKey> keys) {
  return std::ranges::all_of(keys, [&](PKey key) {
    return !is_valid(key) || holds_key(table, key) || holds_key(table, as_full_member(key));
  });
}

PKeysByPort pkeys_in_service(const Fabric& fabric, const TableCache& cache) {
  PKeysByPort tables;
  for (const PortId port : fabric.end_ports()) {
    const PKeyTable table = known_pkeys(fabric, port, cache);
    const auto end = std::find_if(table.rbegin(), table.rend(), is_valid).base();
    if (end != table.begin() && !is_arriving(fabric, port)) {
      tables[fabric[port].guid].assign(table.begin(), end);
    }
  }
  return tables;
}

class PartitionPlanner {
 public:
  PartitionPlanner(const Fabric& fabric, const config::Access& config, const TableCache& cache,
                   const Faults& faults)
      : fabric_{fabric}, config_{config}, cache_{cache}, faults_{faults} {
    plan_.memberships = Memberships{fabric};
    plan_.enforcement.resize(fabric.ports().size());
  }

  PartitionPlan run(const std::vector<PKeyEntitlement>& ceilings = {},
                    const PKeysByPort& inherited = {}) && {
    keep_enforcement();
    read_tables();
    if (config_.configured) {
      follow_config();
      withhold_unauthorized_keys();
    } else {
      follow_fabric(ceilings, inherited);
    }
    leave_unread_alone();
    plan_.shortfalls = grouped_.problems(fabric_);
    plan_.blocks.shrink_to_fit();
    return std::move(plan_);
  }

 private:
  // Enforcement between switches is turned off, since it is left over from a host that was cabled
  // there.
  void keep_enforcement() {
    for (const NodeId node : fabric_.switches()) {
      for (const PortId id : fabric_.external_ports(node)) {
        const Port& port = fabric_[id];
        if (port.is_cabled() && fabric_.is_switch(fabric_[port.peer].node)) continue;
        plan_.enforcement[raw(id)] = found_enforcement(port);
      }
    }
  }

  [[nodiscard]] bool takes_no_table(PortId port) const {
    return has_fault(faults_, fabric_, port, Setting::pkeys);
  }

  void read_tables() {
    for (const PortId port : fabric_.end_ports()) {
      if (PKeyTable table = table_to_plan_on(fabric_, port, config_, cache_); !table.empty()) {
        tables_.emplace_back(port, std::move(table));
      } else if (config_.configured && takes_no_table(port) && is_arriving(fabric_, port)) {
        // No queue pair uses it yet, so a table that cannot be read may be written whole.
        tables_.emplace_back(port, empty_pkeys(fabric_, port));
      } else {
        unread_.push_back(port);
      }
    }
  }

  void leave_unread_alone() {
    for (const PortId port : unread_) {
      plan_.unknown.push_back(port);
      grouped_.add(
          port, "pkeys-unknown", "has a P_Key table that could not be read",
          "It is not brought up, and the SA does not serve it, until it answers. Check the "
          "node's driver and firmware.");
    }
  }

  void follow_config() {
    const std::vector<PKeyEntitlement> rights = entitlements(fabric_, config_);
    for (auto& [port, table] : tables_) {
      const PKeyEntitlement& own = rights[raw(port)];
      if (own.at_index0 && table.size() > 1) claim_index0(table, *own.at_index0);
      if (const auto left_out = place_keys(table, own.keys); !left_out.empty()) {
        grouped_.add(port, "pkey-table-full",
                     fmt::format("has room for {} P_Keys only, and does not get {}", table.size(),
                                 fmt::join(left_out, ", ")),
                     "Take it out of some partitions.");
      }
      plan_end_port(port, table);
      plan_switch_port(port, table);
    }
    // Whatever such a host holds, its switch port lets through only what it has a right to.
    for (const PortId port : unread_) {
      if (fabric_[port].info.state == PortState::active)
        plan_switch_port(port, rights[raw(port)].keys);
    }
  }

  // The one case in which a key moves, and only because the config asks for it.
  static void claim_index0(PKeyTable& table, PKey key) {
    if (partition_of(table.front()) == partition_of(key)) return;
    std::ranges::replace_if(
        table, [&](PKey slot) { return partition_of(slot) == partition_of(key); }, PKey{});
    table.front() = key;
  }

  void plan_switch_port(PortId port, const PKeyTable& table) {
    const PortId switch_port = switch_port_of(fabric_, port);
    if (switch_port == no_port) return;
    Enforcement& enforcement = plan_.enforcement[raw(switch_port)];
    enforcement = wanted_enforcement(fabric_, switch_port, config_);
    if (enforcement == Enforcement{}) return;

    PKeyTable copy =
        cached_pkeys(fabric_, switch_port, cache_).value_or(empty_pkeys(fabric_, switch_port));
    // In a switch the full key lets the limited one pass too.
    std::vector<PKey> keys = valid_keys(table);
    std::erase_if(keys, [&](PKey key) {
      return !is_full_member(key) && holds_key(table, as_full_member(key));
    });
    if (place_keys(copy, keys).empty()) {
      append_pkey_writes(fabric_, switch_port, copy, cache_, plan_.blocks);
      // With a table that lacks one of its host's keys, enforcing would cut the host off.
      if (takes_no_table(switch_port) &&
          !covers_keys(known_pkeys(fabric_, switch_port, cache_), keys)) {
        enforcement = {};
      }
      return;
    }
    enforcement = {};
    grouped_.add(
        switch_port, "pkeys-not-enforced",
        fmt::format("has room for {} P_Keys, fewer than its host has, and so enforces none",
                    copy.size()),
        "Take the host out of some partitions. Until then only its own adapter checks keys.");
  }

  void withhold_unauthorized_keys() {
    for (const auto& [port, key] : unauthorized_keys(fabric_, config_, plan_.blocks)) {
      const PortId switch_port = switch_port_of(fabric_, port);
      std::vector<BlockPlace> places = pkey_places(fabric_, port);
      if (switch_port != no_port) {
        std::ranges::copy(pkey_places(fabric_, switch_port), std::back_inserter(places));
        plan_.enforcement[raw(switch_port)] = found_enforcement(fabric_[switch_port]);
      }
      std::erase_if(plan_.blocks, [&](const BlockWrite& write) {
        return std::ranges::find(places, write.place) != places.end();
      });
      plan_.memberships.set(port, {});
      plan_.unknown.push_back(port);
      grouped_.add(
          port, "pkey-for-non-member",
          fmt::format("was about to get {} without being a member, and is left alone", key),
          "This is a bug in Weft. Please report it, with your partitions.");
    }
  }

  void report_not_configured(PortId port) {
    grouped_.add(port, "partitions-not-configured",
                 "gets only limited membership of the default partition, as another SM "
                 "partitioned this fabric and Weft has no partitions configured",
                 "Give weftd that SM's partitions, or open the fabric with a default partition in "
                 "which all are full members.");
  }

  void follow_fabric(const std::vector<PKeyEntitlement>& ceilings, const PKeysByPort& inherited) {
    const bool open = std::ranges::all_of(tables_, [](const auto& entry) {
      return holds_key(entry.second, full_default_key) ||
             std::ranges::none_of(entry.second, is_valid);
    });
    for (auto& [port, table] : tables_) {
      const bool is_restored = restore_after_reboot(port, table, inherited);
      const bool blank = std::ranges::none_of(table, is_valid);
      if (port == fabric_.origin() || (open && blank)) {
        make_full_member(table);
      } else if (!open && !is_restored &&
                 (blank || (is_arriving(fabric_, port) && is_factory_table(table)))) {
        place_keys(table, std::array{default_partition});
        // With ceilings, partitions are configured but withheld, which has its own report.
        if (ceilings.empty()) report_not_configured(port);
      }
      if (!ceilings.empty() && is_arriving(fabric_, port)) {
        for (PKey& key : table) {
          if (covers_keys(ceilings[raw(port)].keys, std::array{key})) continue;
          if (partition_of(key) != default_partition) key = {};
          if (is_restored && !open && key == full_default_key) key = default_partition;
        }
      }
      open_switch_port_to_sa(port, open);
      plan_end_port(port, table);
    }
    // Where nobody has partitions, there is no access that an unread table could open.
    if (!open || tables_.empty()) return;
    for (const PortId port : std::exchange(unread_, {})) {
      plan_.memberships.set(port, {full_default_key});
    }
  }

  bool restore_after_reboot(PortId port, PKeyTable& table, const PKeysByPort& inherited) const {
    const auto held = inherited.find(fabric_[port].guid);
    if (held == inherited.end() || !is_arriving(fabric_, port) || !is_factory_table(table))
      return false;
    // Of a table that looks unused, only the first block has been read.
    const std::size_t size = std::max(table.size(), held->second.size());
    table = held->second;
    table.resize(size);
    return true;
  }

  static void make_full_member(PKeyTable& table) {
    if (holds_key(table, full_default_key)) return;
    std::vector<PKey> keys = valid_keys(table);
    std::erase(keys, default_partition);
    keys.push_back(full_default_key);
    place_keys(table, keys);
  }

  // A switch port that was found enforcing keeps its table, but must let its host reach the SA.
  void open_switch_port_to_sa(PortId port, bool fabric_is_open) {
    const PortId switch_port = switch_port_of(fabric_, port);
    if (switch_port == no_port || plan_.enforcement[raw(switch_port)] == Enforcement{}) return;
    auto table = cached_pkeys(fabric_, switch_port, cache_);
    if (!table) return;
    const bool shut = membership_in(*table, default_partition).empty();
    if (port == fabric_.origin() || (shut && fabric_is_open)) {
      make_full_member(*table);
    } else if (shut) {
      std::vector<PKey> keys = valid_keys(*table);
      keys.push_back(default_partition);
      place_keys(*table, keys);
    }
    append_pkey_writes(fabric_, switch_port, *table, cache_, plan_.blocks);
    if (shut && takes_no_table(switch_port)) plan_.enforcement[raw(switch_port)] = {};
  }

  // Afterwards `table` is the one that the port will serve with.
  void plan_end_port(PortId port, PKeyTable& table) {
    append_pkey_writes(fabric_, port, table, cache_, plan_.blocks);
    if (takes_no_table(port)) {
      PKeyTable found = known_pkeys(fabric_, port, cache_);
      // A port that has no table at all behaves as if it held the full default key.
      if (found.empty() && fabric_.node_of(port).info.pkey_capacity == 0)
        found = {full_default_key};
      if (found.size() < table.size() || !covers_keys(table, found)) {
        plan_.unsafe.push_back(port);
        return;
      }
      table = std::move(found);
    }
    const auto end = std::find_if(table.rbegin(), table.rend(), is_valid).base();
    plan_.memberships.set(port, {table.begin(), end});
  }

  const Fabric& fabric_;
  const config::Access& config_;
  const TableCache& cache_;
  const Faults& faults_;
  std::vector<std::pair<PortId, PKeyTable>> tables_;  // of the end ports that could be read
  std::vector<PortId> unread_;
  GroupedProblems grouped_;
  PartitionPlan plan_;
};

void note_change(GroupedProblems& grouped, PortId port, PKey partition,
                 std::span<const PKey> before, std::span<const PKey> after) {
  const std::string_view was = membership_in(before, partition);
  const std::string_view is = membership_in(after, partition);
  const auto index_in = [&](std::span<const PKey> table) {
    return std::ranges::find(table, partition, partition_of) - table.begin();
  };
  if (was.empty()) {
    grouped.add(port, "access-gained",
                fmt::format("joins partition {} as a {} member", partition, is));
  } else if (is.empty()) {
    grouped.add(port, "access-lost", fmt::format("leaves partition {}", partition));
  } else if (was != is) {
    grouped.add(port, is == "limited" ? Code{"access-lost"} : "access-gained",
                fmt::format("goes from {} to {} member of partition {}", was, is, partition));
  } else if (index_in(before) != index_in(after)) {
    grouped.add(port, "pkey-moved",
                fmt::format("has partition {} moved from index {} to {}", partition,
                            index_in(before), index_in(after)),
                "Restart the programs that use it there.");
  }
}

}  // namespace

std::vector<BlockPlace> pkey_blocks_to_read(const Fabric& fabric, const config::Access& config,
                                            const TableCache& cache) {
  std::vector<BlockPlace> places;
  const auto add = [&](PortId port) {
    if (fabric.node_of(port).silent) return;
    std::vector<BlockPlace> own = pkey_places(fabric, port);
    if (fabric[port].is_end_port() && first_block_is_enough(fabric, port, config, cache))
      own.resize(1);
    std::ranges::copy(own, std::back_inserter(places));
  };
  for (const PortId port : fabric.end_ports()) {
    add(port);
    const PortId switch_port = switch_port_of(fabric, port);
    if (switch_port != no_port && wanted_enforcement(fabric, switch_port, config) != Enforcement{})
      add(switch_port);
  }
  return places;
}

PartitionPlan plan_partitions(const Fabric& fabric, const config::Access& config,
                              const TableCache& cache, const Faults& faults) {
  return PartitionPlanner{fabric, config, cache, faults}.run();
}

PartitionPlan plan_partitions_as_found(const Fabric& fabric, const config::Access& withheld,
                                       const TableCache& cache, const Faults& faults,
                                       const PartitionPlan* previous) {
  auto inherited = previous != nullptr ? previous->inherited : nullptr;
  if (!inherited) inherited = std::make_shared<const PKeysByPort>(pkeys_in_service(fabric, cache));
  const config::Access none;
  PartitionPlan plan =
      PartitionPlanner{fabric, none, cache, faults}.run(entitlements(fabric, withheld), *inherited);
  plan.inherited = std::move(inherited);
  return plan;
}

std::vector<Problem> membership_changes(const Fabric& fabric, const TableCache& cache,
                                        const PartitionPlan& plan) {
  GroupedProblems grouped;
  for (const PortId port : fabric.end_ports()) {
    const PKeyTable before = known_pkeys(fabric, port, cache);
    const std::span<const PKey> after = plan.memberships.table(port);
    if (before.empty() || after.empty()) continue;
    std::vector<PKey> partitions = valid_keys(before);
    std::ranges::copy_if(after, std::back_inserter(partitions), is_valid);
    std::ranges::transform(partitions, partitions.begin(), partition_of);
    std::ranges::sort(partitions);
    partitions.erase(std::unique(partitions.begin(), partitions.end()), partitions.end());
    for (const PKey partition : partitions) note_change(grouped, port, partition, before, after);
  }
  return grouped.problems(fabric);
}

}  // namespace weft::plan
