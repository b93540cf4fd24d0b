#include "config/policy_toml.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "config/keys.hpp"
#include "config/members.hpp"
#include "config/partitions.hpp"
#include "config/show.hpp"
#include "ib/mgids.hpp"

namespace weft::config {
namespace {

using TomlLines = std::vector<std::string>;

void add_group_keys(TomlLines& lines, const Group& group, const Group& defaults) {
  const auto add = [&](std::string_view key, auto member, const auto& shown) {
    if (group.*member != defaults.*member) lines.push_back(fmt::format("{} = {}", key, shown));
  };
  add("mtu", &Group::mtu, bytes_of(group.mtu));
  add("rate", &Group::rate, fmt::format("{:g}", in_gbps(group.rate)));
  add("sl", &Group::sl, group.sl);
  add("q_key", &Group::q_key, fmt::format("{:#x}", group.q_key));
  add("traffic_class", &Group::traffic_class, group.traffic_class);
  add("flow_label", &Group::flow_label, group.flow_label);
}

void add_member_lists(TomlLines& lines, const Partition& partition) {
  std::vector<Member> members = partition.members;
  if (partition.key == default_partition) {  // the reader adds these itself
    const std::vector<Partition> bare = PartitionSet{}.take();
    for (const Member& implied : bare.front().members) {
      const auto found = std::ranges::find(members, implied);
      if (found != members.end()) members.erase(found);
    }
  }
  const auto rank = [](const Member& it) { return std::pair{specificity(it), it.membership}; };
  if (!std::ranges::is_sorted(members, {}, rank)) {
    lines.emplace_back(
        "# The order of its members matters, which only `weft config export` keeps.");
  }
  for (const auto& [key, membership] :
       {std::pair{"limited", Membership::limited}, std::pair{"full", Membership::full},
        std::pair{"both", Membership::both}}) {
    std::vector<std::string> words;
    for (const Member& member : members) {
      if (member.membership == membership) words.push_back(toml_string(member_text(member)));
    }
    if (!words.empty()) lines.push_back(fmt::format("{} = [{}]", key, fmt::join(words, ", ")));
  }
}

void add_partition_table(TomlLines& lines, const Partition& partition) {
  lines.insert(lines.end(), {"", "[[partition]]", "name = " + toml_string(partition.name),
                             fmt::format("pkey = {:#06x}", raw(partition.key))});
  if (partition.at_index0) lines.emplace_back("index0 = true");
  add_member_lists(lines, partition);

  const Group* broadcast = broadcast_group(partition);
  const auto ip = std::ranges::find_if(partition.groups, mgids::is_ipoib, &Group::mgid);
  Group common = broadcast != nullptr ? *broadcast : (ip != partition.groups.end() ? *ip : Group{});
  common.sl = partition.sl;
  if (broadcast != nullptr) lines.emplace_back("ipoib = true");
  if (common.scope != Group{}.scope) lines.push_back(fmt::format("scope = {}", common.scope));
  add_group_keys(lines, common, {});
  for (const Group& group : partition.groups) {
    if (&group == broadcast) continue;
    lines.insert(lines.end(),
                 {"", "[[partition.group]]", fmt::format("mgid = \"{}\"", group.mgid)});
    add_group_keys(lines, group, common);
  }
}

}  // namespace

std::vector<std::string> policy_as_toml(const Config& config) {
  TomlLines lines{"[subnet]"};
  for (const std::string word : {"prefix", "lmc"}) {
    lines.push_back(word + " = " + key_of({.key = "subnet." + word}).show(config).value_or(""));
  }
  if (config.access.configured && !config.subnet.node_names.empty()) {
    lines.push_back(fmt::format("# The node name map in force has {}.",
                                counted(config.subnet.node_names.size(), "name")));
  }
  Config rest{.access = config.access, .qos = config.qos};
  rest.access.partitions_file = Access{}.partitions_file;
  rest.qos.policy_file.clear();
  const std::string keys = to_toml(rest, Secrets::hidden);
  if (!keys.empty()) lines.emplace_back();
  for (const std::string_view line : lines_of(keys)) lines.emplace_back(line);
  if (config.qos.policy) {
    lines.push_back(fmt::format("# The QoS policy file in force has {}.",
                                counted(config.qos.policy->rules.size(), "rule")));
  }
  if (!config.access.configured) {
    lines.insert(lines.end(), {"", "# No partitions are configured."});
    return lines;
  }
  for (const Partition& partition : config.access.partitions) add_partition_table(lines, partition);
  return lines;
}

}  // namespace weft::config
