// Puts the writes of a diff into words, for a dry run or a reload.
#include <algorithm>
#include <iterator>
#include <map>

#include "base/text.hpp"
#include "sm/plan/diff.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::plan {
namespace {

void describe_port(GroupedProblems& lines, const Plan& plan, PortId port, Mood mood) {
  const PortSettings& seen = (*plan.fabric)[port].info.settings;
  const PortSettings& wanted = plan.ports->settings[raw(port)];
  for (const Setting setting : settings_of<PortInfoPart>()) {
    const auto& part = part_of<PortInfoPart>(setting);
    if (part.describe == nullptr || !differs_in(part.writes, wanted, seen)) continue;
    part.describe(seen, wanted, [&](Code code, Verb verb, std::string_view rest) {
      lines.add(port, code, verb.with(mood, rest));
    });
  }
}

void describe_table(GroupedProblems& lines, Table table, const std::set<PortId>& devices,
                    Mood mood) {
  for (const PortId device : devices) {
    if (table == Table::sl_to_vl || table == Table::vl_arbitration) {
      const std::string_view name = info_of(setting_of(table)).name;
      lines.add(device, "set-qos", verbs::get.with(mood, fmt::format("a new {}", name)));
    } else if (table == Table::guids) {
      lines.add(device, "set-aliases", verbs::have.with(mood, "its alias GUIDs written"));
    }
  }
}

}  // namespace

std::vector<Problem> describe(const Plan& plan, const TableCache& cache, const Changes& changes,
                              Mood mood) {
  const Fabric& fabric = *plan.fabric;
  GroupedProblems grouped;
  std::set<PortId> described;
  std::map<Table, std::pair<std::size_t, std::set<PortId>>> tables;
  for (const auto* steps : {&changes.preparation, &changes.activation}) {
    for (const Step& step : *steps) {
      for (const auto& [port, state, reregister, shuts] : step.ports) {
        if (described.insert(port).second) describe_port(grouped, plan, port, mood);
        if (state == PortState::down) {
          grouped.add(port, "reset-link",
                      verbs::have.with(mood, shuts ? "its link taken Down" : "its link reset"));
        }
        if (state == PortState::active) {
          grouped.add(port, "activate", Verb{"go", "went"}.with(mood, "Active"));
        }
      }
      for (const SwitchWrite& write : step.switches) {
        grouped.add(fabric[write.node].first_port, "set-switch",
                    Verb{"forward", "was set to forward"}.with(
                        mood, fmt::format("LIDs up to {}, with packet lifetime {}",
                                          write.settings.linear_top, write.settings.life_time)));
      }
      for (const BlockWrite& write : step.blocks) {
        ++tables[write.place.table].first;
        tables[write.place.table].second.insert(write.place.device);
      }
    }
  }

  for (const auto& [table, writes] : tables) describe_table(grouped, table, writes.second, mood);
  std::vector<Problem> lines = membership_changes(fabric, cache, *plan.partitions);
  std::ranges::move(grouped.problems(fabric), std::back_inserter(lines));
  for (const auto& [table, writes] : tables) {
    lines.push_back({"write-tables", fmt::format("{}s", info_of(setting_of(table)).name),
                     fmt::format("{} {}written to {}", counted(writes.first, "block"),
                                 mood == Mood::would ? "would be " : "",
                                 counted(writes.second.size(), "device"))});
  }
  return lines;
}

}  // namespace weft::plan
