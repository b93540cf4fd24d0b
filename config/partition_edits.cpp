#include "config/partition_edits.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "config/members.hpp"
#include "config/partitions.hpp"
#include "ib/hostlist.hpp"
#include "ib/json.hpp"
#include "ib/mgids.hpp"

namespace weft::config {
namespace {

constexpr std::size_t longest_stored_pattern = 256;

// A stored member is a sign, the member as a config has it, and after a GUID a space and its name.
constexpr std::string_view membership_signs = "~+*-";  // in the order of Membership

bool is_stored_before(const Member& a, const Member& b) {
  if (a.kind != b.kind) return a.kind < b.kind;
  return a.kind == Member::Kind::guid ? a.guid < b.guid : a.pattern < b.pattern;
}

std::optional<Member> stored_member(std::string_view text) try {
  if (text.empty() || text.size() > longest_stored_pattern) return std::nullopt;
  const std::size_t sign = membership_signs.find(text.front());
  text.remove_prefix(1);
  const std::size_t end = text.starts_with("0x") ? text.find(' ') : std::string_view::npos;
  auto member = parse_member(Setting{.value = std::string{text.substr(0, end)}});
  if (!member || sign == std::string_view::npos) return std::nullopt;
  // A command stores each name of a list by itself, which bounds the work of a plan.
  if (member->kind == Member::Kind::hostlist ||
      (member->kind == Member::Kind::switch_port && is_hostlist(member->pattern))) {
    return std::nullopt;
  }
  member->membership = static_cast<Membership>(sign);
  if (member->kind == Member::Kind::guid && end != std::string_view::npos) {
    member->pattern = text.substr(end + 1);
  }
  return member;
} catch (const Error&) {
  return std::nullopt;
}

void read_edited_member(const JsonReader& from, std::vector<Member>& members) {
  const auto member = stored_member(from.text());
  // The two halves of a split subnet may each have reached the limit.
  if (!member || members.size() > 2 * most_edited_members) from.refuse();
  const auto at = std::ranges::lower_bound(members, *member, is_stored_before);
  if (at == members.end() || is_stored_before(*member, *at)) {
    members.insert(at, *member);
  } else if (at->membership != Membership::none &&
             (member->membership == Membership::none || member->membership < at->membership)) {
    *at = *member;
  }
}

void read_creation(const JsonReader& from, PartitionEdit& edit) {
  if (std::exchange(edit.created, true)) return;
  Partition& partition = edit.partition;
  partition.sl = static_cast<std::uint8_t>(from["sl"].number(15));
  partition.at_index0 = from["index0"].as<bool>();
  const auto mtu = from.find("mtu");
  if (!mtu) return;
  const auto rate = rate_of_code(from["rate_code"].number(63));
  if (!rate || mtu->as<Mtu>() == Mtu::unknown) from.refuse();
  partition.groups = {{.mgid = mgids::broadcast(partition.key),
                       .mtu = mtu->as<Mtu>(),
                       .rate = *rate,
                       .sl = partition.sl}};
}

bool has_partition(const Access& access, const Partition& wanted) {
  return std::ranges::any_of(access.partitions, [&](const Partition& partition) {
    return partition.key == wanted.key && partition.name == wanted.name;
  });
}

}  // namespace

Access with_edits(const Access& policy, const PartitionEdits& edits) {
  Access access = policy;
  if (!policy.configured && !edits.over_open_fabric) return access;
  access.configured = true;
  std::set<std::pair<PKey, std::string_view>> deleted;
  for (const PartitionEdit& edit : edits.partitions) {
    if (edit.deleted) deleted.emplace(edit.partition.key, edit.partition.name);
  }
  std::erase_if(access.partitions,
                [&](const Partition& one) { return deleted.contains({one.key, one.name}); });

  std::map<PKey, std::size_t> indexes;
  for (const Partition& partition : access.partitions)
    indexes.emplace(partition.key, indexes.size());
  for (const PartitionEdit& edit : edits.partitions) {
    if (!edit.created || !indexes.emplace(edit.partition.key, indexes.size()).second) continue;
    access.partitions.push_back(edit.partition);
    access.partitions.back().members.clear();
  }
  // The file may only have renamed a partition, so a port that was taken out of it stays out.
  for (const bool same_name : {false, true}) {
    for (const PartitionEdit& edit : edits.partitions) {
      const auto index = indexes.find(edit.partition.key);
      if (index == indexes.end()) continue;
      Partition& partition = access.partitions[index->second];
      if ((partition.name == edit.partition.name) != same_name) continue;
      std::vector<Member> members = edit.partition.members;
      sort_by_precedence(members);
      std::ranges::copy_if(
          members, std::back_inserter(partition.members), [&](const Member& member) {
            return same_name || (!edit.created && member.membership == Membership::none);
          });
    }
  }
  return access;
}

bool is_in_force(const PartitionEdit& edit, const Access& policy, const Access& edited) {
  if (!edited.configured) return false;
  return has_partition(edit.deleted && !edit.created ? policy : edited, edit.partition);
}

PartitionEdit& edit_of(PartitionEdits& edits, PKey key, const std::string& name) {
  const auto identity = [](const PartitionEdit& edit) {
    return std::pair{edit.partition.key, std::string_view{edit.partition.name}};
  };
  const std::pair wanted{key, std::string_view{name}};
  const auto at = std::ranges::lower_bound(edits.partitions, wanted, {}, identity);
  if (at != edits.partitions.end() && identity(*at) == wanted) return *at;
  return *edits.partitions.insert(at, PartitionEdit{.partition = {.name = name, .key = key}});
}

void sort_for_storage(std::vector<Member>& members) {
  std::ranges::sort(members, is_stored_before);
}

void sort_by_precedence(std::vector<Member>& members) {
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::pair{specificity(member), member.membership};
  });
}

void write_edit_entries(const PartitionEdits& edits, const std::function<void(const Json&)>& add) {
  if (edits.over_open_fabric) add({{"over_open_fabric", true}});
  for (const PartitionEdit& edit : edits.partitions) {
    const Partition& partition = edit.partition;
    const auto add_fact = [&](std::string_view kind, Json value) {
      add({{"pkey", partition.key}, {"name", partition.name}, {kind, std::move(value)}});
    };
    if (edit.deleted) add_fact("deleted", true);
    if (edit.created) {
      Json settings{{"sl", partition.sl}, {"index0", partition.at_index0}};
      if (const Group* ipoib = broadcast_group(partition)) {
        settings.set("mtu", ipoib->mtu).set("rate_code", code_of(ipoib->rate));
      }
      add_fact("created", std::move(settings));
    }
    for (const Member& member : partition.members) {
      std::string text = membership_signs[raw(member.membership)] + member_text(member);
      if (member.kind == Member::Kind::guid && !member.pattern.empty())
        text += ' ' + member.pattern;
      add_fact("member", text);
    }
  }
}

void read_edit_entry(const JsonReader& entry, PartitionEdits& edits) {
  if (entry.find("over_open_fabric")) {
    edits.over_open_fabric = true;
    return;
  }
  const auto key = entry["pkey"].as<PKey>();
  const std::string name = entry["name"].text();
  if (!is_valid(key) || is_full_member(key) || name.empty() || name.size() > 4 * longest_name ||
      edits.partitions.size() > 2 * most_edited_partitions) {
    entry.refuse();
  }
  PartitionEdit& edit = edit_of(edits, key, name);
  if (const auto member = entry.find("member"))
    return read_edited_member(*member, edit.partition.members);
  if (key == default_partition) entry.refuse();
  if (const auto settings = entry.find("created")) return read_creation(*settings, edit);
  edit.deleted = entry["deleted"].as<bool>();
}

}  // namespace weft::config
