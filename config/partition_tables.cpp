// Reads the tables [[partition]] and [[partition.group]] of the TOML config.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "config/members.hpp"
#include "config/partitions.hpp"
#include "ib/hostlist.hpp"
#include "ib/mgids.hpp"

namespace weft::config {
namespace {

Mtu read_mtu_in_bytes(const Setting& setting) {
  const std::uint64_t number = parse_number(setting.value).value_or(0);
  if (const auto mtu = mtu_of_bytes(number)) return *mtu;
  const Mtu coded = mtu_of_code(number);
  if (coded == Mtu::unknown) throw setting.refusal("Give 256, 512, 1024, 2048 or 4096.");
  throw setting.refusal(fmt::format("It is in bytes here, not OpenSM's code: write {}.", coded));
}

Rate read_rate_in_gigabits(const Setting& setting) {
  constexpr std::uint64_t code_count = 64;
  std::map<Rate, std::string> rates;
  for (std::uint64_t code = 0; code < code_count; ++code) {
    if (const auto rate = rate_of_code(code)) rates[*rate] = fmt::format("{:g}", in_gbps(*rate));
  }
  std::vector<std::string> names;
  for (const auto& [rate, name] : rates) {
    if (name == setting.value) return rate;
    names.push_back(name);
  }
  throw setting.refusal(fmt::format("Give a rate in Gb/s: {}.", fmt::join(names, ", ")));
}

template <typename Number>
void read_number(const Section& table, std::string_view key, Number& field, std::uint64_t least,
                 std::uint64_t most) {
  if (const Setting* setting = table.find(key)) {
    field = static_cast<Number>(setting->as_number(least, most));
  }
}

bool is_true(const Section& table, std::string_view key) {
  const Setting* setting = table.find(key);
  return setting != nullptr && setting->as_boolean();
}

Group with_group_keys(Group group, const Section& table) {
  if (const Setting* mtu = table.find("mtu")) group.mtu = read_mtu_in_bytes(*mtu);
  if (const Setting* rate = table.find("rate")) group.rate = read_rate_in_gigabits(*rate);
  read_number(table, "sl", group.sl, 0, 15);
  read_number(table, "scope", group.scope, 1, 15);
  read_number(table, "q_key", group.q_key, 0, UINT32_MAX);
  read_number(table, "traffic_class", group.traffic_class, 0, UINT8_MAX);
  read_number(table, "flow_label", group.flow_label, 0, 0xF'FFFF);
  return group;
}

// A plain name is refused, so that a mistyped word cannot admit a host that takes it as its name.
Member read_listed_member(const Setting& item) {
  if (const auto member = parse_member(item)) return *member;
  throw item.refusal(
      "Give a port GUID, a switch port such as \"leaf1:7\", a hostlist such as \"gpu[01-16]\", "
      "\"name:PATTERN\" for a single name, or one of: all, hosts, switches, routers, self.");
}

// The last match counts, so the most specific go last, and among equals the fullest membership.
void read_member_lists(const Section& table, std::vector<Member>& members) {
  for (const auto& [key, membership] :
       {std::pair{"limited", Membership::limited}, std::pair{"full", Membership::full},
        std::pair{"both", Membership::both}}) {
    const Setting* list = table.find(key);
    if (list == nullptr) continue;
    for (const Setting& item : list->as_list()) {
      members.push_back(read_listed_member(item));
      members.back().membership = membership;
    }
  }
  std::ranges::stable_sort(members, {}, specificity);
}

// Each plan expands the lists, so their total is bounded too.
void count_listed_names(const Partition& partition, const std::string& place, std::size_t& total) {
  constexpr std::size_t most = 4 * most_hostlist_names;
  for (const Member& member : partition.members) {
    if (member.kind == Member::Kind::hostlist || member.kind == Member::Kind::switch_port) {
      total += hostlist_size(member.pattern).value_or(0);
    }
  }
  if (total <= most) return;
  throw partition_error(place, fmt::format("takes the hostlists past {} names in all", most),
                        "Shorten their ranges.");
}

void read_groups(const Section& table, Partition& partition, PartitionSet& partitions) {
  const Group ipoib = with_group_keys({}, table);
  partition.sl = ipoib.sl;
  if (is_true(table, "ipoib")) partitions.add_broadcast_group(partition, ipoib, table.place);
  for (const Section& inner : table.sections) {
    inner.expect({"mgid", "mtu", "rate", "sl", "q_key", "traffic_class", "flow_label"}, "mgid");
    Group group = with_group_keys(ipoib, inner);
    group.mgid = read_mgid(*inner.find("mgid"));
    group.scope = mgids::scope(group.mgid);
    partitions.add_group(partition, group, ipoib, inner.place);
  }
}

}  // namespace

std::vector<Partition> read_partition_tables(std::span<const Section> tables) {
  PartitionSet partitions;
  std::map<PKey, std::string> places;
  std::size_t listed_names = 0;
  for (const Section& table : tables) {
    table.expect({"name", "pkey", "limited", "full", "both", "index0", "ipoib", "mtu", "rate", "sl",
                  "scope", "q_key", "traffic_class", "flow_label", "[[group]]"},
                 "pkey");
    const Setting& pkey = *table.find("pkey");
    const std::uint64_t number = parse_number(pkey.value).value_or(0);
    const PKey key = partition_of(static_cast<PKey>(number));
    if (number > UINT16_MAX || !is_valid(key)) throw pkey.refusal("Give 0x0001 to 0x7fff.");
    if (const auto [first, is_new] = places.try_emplace(key, table.place); !is_new) {
      throw pkey.refusal(
          fmt::format("The partition at {} has it; the top bit does not count.", first->second));
    }

    const Setting* name = table.find("name");
    Partition& partition =
        key == default_partition
            ? *partitions.find(key)
            : partitions.add(name != nullptr ? name->value : "", key, table.place);
    partition.at_index0 = is_true(table, "index0");
    read_member_lists(table, partition.members);
    count_listed_names(partition, table.place, listed_names);
    read_groups(table, partition, partitions);
  }
  return std::move(partitions).take();
}

}  // namespace weft::config
