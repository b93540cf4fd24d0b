#include "config/policy.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "config/keys.hpp"
#include "config/partitions.hpp"

namespace weft::config {
namespace {

// In the order of their enums.
constexpr auto member_kind_words = std::to_array<std::string_view>(
    {"guid", "name", "all", "hosts", "switches", "routers", "self", "hostlist", "switch_port"});
constexpr auto membership_words = std::to_array<std::string_view>({"limited", "full", "both"});

constexpr std::uint8_t last_sl = 15;
constexpr std::uint8_t last_vl = 15;

template <typename Enum>
Enum enum_named(const JsonReader& from, const auto& words) {
  const auto found = std::ranges::find(words, from.text());
  if (found == words.end()) from.refuse();
  return static_cast<Enum>(found - words.begin());
}

std::uint8_t byte_up_to(const JsonReader& from, std::uint8_t most) {
  return static_cast<std::uint8_t>(from.number(most));
}

template <typename Read>
auto items_read_by(const JsonReader& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const JsonReader& item : list.items()) items.push_back(read(item));
  return items;
}

Json group_to_json(const Group& group) {
  return {{"mgid", group.mgid},
          {"q_key", group.q_key},
          {"mtu", group.mtu},
          {"rate_mbps", raw(group.rate)},
          {"sl", group.sl},
          {"scope", group.scope},
          {"traffic_class", group.traffic_class},
          {"flow_label", group.flow_label}};
}

Group read_policy_group(const JsonReader& from) {
  const Group group{.mgid = from["mgid"].as<Gid>(),
                    .q_key = from["q_key"].as<std::uint32_t>(),
                    .mtu = from["mtu"].as<Mtu>(),
                    .rate = Rate{from["rate_mbps"].as<std::underlying_type_t<Rate>>()},
                    .sl = byte_up_to(from["sl"], last_sl),
                    .scope = byte_up_to(from["scope"], 15),
                    .traffic_class = from["traffic_class"].as<std::uint8_t>(),
                    .flow_label = static_cast<std::uint32_t>(from["flow_label"].number(0xF'FFFF))};
  bool is_a_rate = false;
  for (std::uint64_t code = 0; code < 64; ++code) is_a_rate |= rate_of_code(code) == group.rate;
  if (!group.mgid.is_multicast() || !is_a_rate) from.refuse();
  return group;
}

Json access_to_json(const Config& config) {
  const Access& access = config.access;
  Json json{{"configured", access.configured},
            {"allow_both", access.allow_both},
            {"enforce_inbound", access.enforce_inbound},
            {"enforce_outbound", access.enforce_outbound}};
  json.set("partitions", Json::array(access.partitions, partition_to_json));
  if (!access.configured) return json;
  json.set("node_names", Json::array(config.subnet.node_names, [](const auto& entry) {
             return Json{{"guid", entry.first}, {"name", entry.second}};
           }));
  return json;
}

void read_policy_access(const JsonReader& from, Config& config) {
  Access& access = config.access;
  from.strict()("configured", access.configured)("allow_both", access.allow_both)(
      "enforce_inbound", access.enforce_inbound)("enforce_outbound", access.enforce_outbound);
  access.partitions = items_read_by(from["partitions"], read_partition);
  std::set<PKey> keys;
  std::set<Gid> mgids;
  for (const Partition& partition : access.partitions) {
    if (!keys.insert(partition.key).second) from.refuse("has a partition twice");
    for (const Group& group : partition.groups) {
      if (!mgids.insert(group.mgid).second) from.refuse("has a group twice");
    }
  }
  if (keys.empty() || access.partitions.front().key != default_partition) from.refuse();
  if (mgids.size() > raw(last_multicast_lid) - raw(first_multicast_lid) + 1U) from.refuse();
  if (!access.configured) return;
  config.subnet.node_names.clear();
  for (const JsonReader& entry : from["node_names"].items()) {
    config.subnet.node_names[entry["guid"].as<Guid>()] = entry["name"].text();
  }
}

Json ranges_to_json(const NumberRanges& ranges) {
  return Json::array(
      ranges, [](const auto& range) { return Json(std::vector{range.first, range.second}); });
}

NumberRanges read_policy_ranges(const JsonReader& list) {
  return items_read_by(list, [](const JsonReader& item) {
    const auto ends = item.as<std::vector<std::uint64_t>>();
    if (ends.size() != 2 || ends[0] > ends[1]) item.refuse();
    return std::pair{ends[0], ends[1]};
  });
}

Json qos_rules_to_json(const QosPolicy& policy) {
  const auto group_json = [](const QosPortGroup& group) {
    const auto named = [](const auto& it) { return Json{{"node", it.first}, {"port", it.second}}; };
    return Json{{"guids", ranges_to_json(group.guids)},
                {"named_ports", Json::array(group.named_ports, named)},
                {"partitions", ranges_to_json(group.partitions)},
                {"hosts", group.hosts},
                {"switches", group.switches},
                {"routers", group.routers},
                {"self", group.self}};
  };
  const auto rule_json = [](const QosRule& rule) {
    return Json{{"sources", rule.sources},
                {"destinations", rule.destinations},
                {"service_ids", ranges_to_json(rule.service_ids)},
                {"qos_classes", ranges_to_json(rule.qos_classes)},
                {"pkeys", ranges_to_json(rule.pkeys)},
                {"sl", rule.sl}};
  };
  return {{"groups", Json::array(policy.groups, group_json)},
          {"rules", Json::array(policy.rules, rule_json)},
          {"default_sl", policy.default_sl}};
}

QosPolicy read_shared_qos_rules(const JsonReader& from) {
  QosPolicy policy{.default_sl = byte_up_to(from["default_sl"], last_sl)};
  policy.groups = items_read_by(from["groups"], [](const JsonReader& item) {
    const auto named = [](const JsonReader& it) {
      return std::pair{it["node"].text(), it["port"].as<PortNumber>()};
    };
    QosPortGroup group{read_policy_ranges(item["guids"]), items_read_by(item["named_ports"], named),
                       read_policy_ranges(item["partitions"])};
    item("hosts", group.hosts)("switches", group.switches)("routers", group.routers);
    item("self", group.self);
    return group;
  });
  const auto group_index = [&](const JsonReader& item) {
    const auto index = item.as<std::uint32_t>();
    if (index >= policy.groups.size()) item.refuse();
    return index;
  };
  policy.rules = items_read_by(from["rules"], [&](const JsonReader& item) {
    return QosRule{items_read_by(item["sources"], group_index),
                   items_read_by(item["destinations"], group_index),
                   read_policy_ranges(item["service_ids"]),
                   read_policy_ranges(item["qos_classes"]),
                   read_policy_ranges(item["pkeys"]),
                   byte_up_to(item["sl"], last_sl)};
  });
  return policy;
}

Json qos_tables_to_json(const QosTables& tables) {
  const auto entry = [](ArbitrationEntry it) { return Json(std::vector{it.vl, it.weight}); };
  return {{"max_vls", tables.max_vls},
          {"high_limit", tables.high_limit},
          {"sl_to_vl", std::vector(tables.sl_to_vl.begin(), tables.sl_to_vl.end())},
          {"high_arbitration", Json::array(tables.high_arbitration, entry)},
          {"low_arbitration", Json::array(tables.low_arbitration, entry)}};
}

QosTables read_shared_qos_tables(const JsonReader& from) {
  constexpr std::size_t most_entries = 64;
  const auto entry = [](const JsonReader& item) {
    const auto halves = item.as<std::vector<std::uint8_t>>();
    if (halves.size() != 2 || halves[0] >= last_vl) item.refuse();
    return ArbitrationEntry{halves[0], halves[1]};
  };
  QosTables tables{.max_vls = byte_up_to(from["max_vls"], last_vl),
                   .high_limit = from["high_limit"].as<std::uint8_t>(),
                   .high_arbitration = items_read_by(from["high_arbitration"], entry),
                   .low_arbitration = items_read_by(from["low_arbitration"], entry)};
  const auto vls =
      items_read_by(from["sl_to_vl"], [](const JsonReader& vl) { return byte_up_to(vl, last_vl); });
  if (vls.size() != tables.sl_to_vl.size() ||
      (tables.max_vls != last_vl && !std::has_single_bit(tables.max_vls)) ||
      std::max(tables.high_arbitration.size(), tables.low_arbitration.size()) > most_entries) {
    from.refuse();
  }
  std::ranges::copy(vls, tables.sl_to_vl.begin());
  return tables;
}

Json qos_to_json(const Qos& qos) {
  Json json{{"enabled", qos.enabled},
            {"hosts", qos_tables_to_json(qos.hosts)},
            {"switches", qos_tables_to_json(qos.switches)},
            {"switch_port0", qos_tables_to_json(qos.switch_port0)},
            {"routers", qos_tables_to_json(qos.routers)}};
  if (qos.policy) json.set("policy", qos_rules_to_json(*qos.policy));
  return json;
}

Qos read_shared_qos(const JsonReader& from) {
  const auto rules = from.find("policy");
  return {.enabled = from["enabled"].as<bool>(),
          .policy = rules ? std::optional{read_shared_qos_rules(*rules)} : std::nullopt,
          .hosts = read_shared_qos_tables(from["hosts"]),
          .switches = read_shared_qos_tables(from["switches"]),
          .switch_port0 = read_shared_qos_tables(from["switch_port0"]),
          .routers = read_shared_qos_tables(from["routers"])};
}

}  // namespace

std::string_view section_name(PolicySection section) {
  return std::array{"subnet.prefix", "subnet.lmc", "partitions", "qos"}.at(raw(section));
}

std::string section_value(PolicySection section, const Config& config) {
  if (section > PolicySection::lmc) return "";
  return key_of({.key = std::string{section_name(section)}}).show(config).value_or("");
}

Json member_to_json(const Member& member) {
  Json json{{"kind", member_kind_words.at(raw(member.kind))},
            {"membership", membership_words.at(raw(member.membership))}};
  if (member.guid != Guid{}) json.set("guid", member.guid);
  if (!member.pattern.empty()) json.set("pattern", member.pattern);
  return json;
}

Member read_member(const JsonReader& from) {
  Member member{.kind = enum_named<Member::Kind>(from["kind"], member_kind_words),
                .membership = enum_named<Membership>(from["membership"], membership_words)};
  if (const auto guid = from.find("guid")) member.guid = guid->as<Guid>();
  if (const auto pattern = from.find("pattern")) member.pattern = pattern->text();
  return member;
}

Json partition_to_json(const Partition& partition) {
  Json json{{"name", partition.name},
            {"pkey", partition.key},
            {"sl", partition.sl},
            {"index0", partition.at_index0}};
  json.set("members", Json::array(partition.members, member_to_json));
  json.set("groups", Json::array(partition.groups, group_to_json));
  return json;
}

Partition read_partition(const JsonReader& from) {
  Partition partition{.name = from["name"].text(),
                      .key = from["pkey"].as<PKey>(),
                      .sl = byte_up_to(from["sl"], last_sl),
                      .at_index0 = from["index0"].as<bool>(),
                      .members = items_read_by(from["members"], read_member),
                      .groups = items_read_by(from["groups"], read_policy_group)};
  if (!is_valid(partition.key) || is_full_member(partition.key)) from.refuse();
  return partition;
}

Json section_to_json(PolicySection section, const Config& config) {
  const Prefix& prefix = config.subnet.prefix;
  switch (section) {
    case PolicySection::prefix:
      return {{"automatic", prefix.automatic}, {"value", Guid{prefix.value}}};
    case PolicySection::lmc: return config.subnet.lmc;
    case PolicySection::partitions: return access_to_json(config);
    case PolicySection::qos: break;
  }
  return qos_to_json(config.qos);
}

void read_section(PolicySection section, const JsonReader& from, Config& config) {
  switch (section) {
    case PolicySection::prefix:
      config.subnet.prefix = {from["automatic"].as<bool>(), raw(from["value"].as<Guid>())};
      return;
    case PolicySection::lmc: config.subnet.lmc = byte_up_to(from, 7); return;
    case PolicySection::partitions: return read_policy_access(from, config);
    case PolicySection::qos: config.qos = read_shared_qos(from);
  }
}

void copy_section(PolicySection section, const Config& from, Config& to) {
  switch (section) {
    case PolicySection::prefix: to.subnet.prefix = from.subnet.prefix; return;
    case PolicySection::lmc: to.subnet.lmc = from.subnet.lmc; return;
    case PolicySection::partitions:
      to.access = from.access;
      if (from.access.configured) to.subnet.node_names = from.subnet.node_names;
      return;
    case PolicySection::qos: to.qos = from.qos;
  }
}

}  // namespace weft::config
