#include "cluster/records.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::cluster {

// Enums are numbers here, so that whatever a device reported can be read back.
void json_fields(MaybeConst<End> auto& m, auto& field) {
  field("kind", as_number(m.node.kind))("ports", m.node.port_count)("system", m.node.system_guid);
  field("node", m.node.node_guid)("vendor", m.node.vendor_id)("device", m.node.device_id);
  field("description", m.description)("name", m.given_name)("number", m.number)("guid", m.guid);
  field("state", as_number(m.state))("physical", as_number(m.physical_state));
  field("lanes", m.mode.lanes)("speed", as_number(m.mode.speed));
  field("widths", m.supported.lanes)("speeds", m.supported.speeds);
  field("widths_on", m.enabled.lanes)("speeds_on", m.enabled.speeds);
  field("mtu", as_number(m.mtu))("mtu_cap", as_number(m.mtu_capacity));
  field("lid", as_number(m.lids.base))("lmc", m.lids.lmc)("sm_lid", as_number(m.sm_lid));
  field("prefix", m.prefix)("sm", m.sm);
}
void json_fields(MaybeConst<PortRecord> auto& m, auto& field) {
  field("adapter", m.adapter)("near", m.near)("far", m.far)("linked", m.linked);
  field("switched", m.switched)("gap", as_number(m.gap))("health", m.health);
  field("problems", m.problems)("contact", as_number(m.contact))("had_weftd", m.had_weftd);
  field("retired", m.retired)("lost", m.lost)("stamp", m.stamp)("addresses", m.addresses);
}
void json_fields(MaybeConst<Forgotten> auto& m, auto& field) {
  field("port", m.port)("stamp", m.stamp);
}
void json_fields(MaybeConst<AgedRecord> auto& m, auto& field) {
  field("id", m.host.id)("sequence", m.host.sequence)("age_ms", m.age_ms)("local", m.local);
  field("name", m.host.name)("ports", m.host.ports)("forgotten", m.host.forgotten);
}

namespace {

constexpr unsigned records_version = 1;
constexpr std::size_t longest_text = 300;  // a node description with every byte escaped fits
constexpr std::size_t most_problem_ports = 4;
constexpr std::uint64_t oldest_ms = 100ULL * 365 * 86'400'000;  // still fits a Duration

void shorten_text(std::string& text) {
  text = printable(text);
  // A cut within a character is escaped in turn, which takes up to 12 bytes.
  if (text.size() > longest_text) text = printable(text.substr(0, longest_text - 15)) + "...";
}

bool is_sound(const End& end) {
  constexpr unsigned known_speeds = (2U << raw(Speed::xdr)) - 1;
  constexpr unsigned known_widths = (2U << 12) - 1;
  const LinkModes modes = end.supported | end.enabled;
  return (end.node.kind == NodeKind::host || end.node.kind == NodeKind::router) &&
         end.node.node_guid != Guid{} && end.guid != Guid{} && end.number != management_port &&
         raw(end.number) <= end.node.port_count && end.node.port_count < raw(no_route) &&
         end.state <= PortState::active && end.physical_state <= PhysicalState::test &&
         end.mode.lanes <= 12 && end.mode.speed <= Speed::xdr && modes.speeds <= known_speeds &&
         modes.lanes <= known_widths && std::max(end.mtu, end.mtu_capacity) <= Mtu::b4096 &&
         end.lids.lmc <= 7;
}

bool is_sound(const PortRecord& port) {
  return is_sound(port.near) && port.gap <= Gap::unreadable && port.contact <= Contact::untrusted &&
         (port.far ? is_sound(*port.far) && port.far->key() != port.near.key() : !port.linked);
}

bool is_sound(const AgedRecord& record) {
  HostRecord shortened = record.host;
  shorten(shortened);
  const auto is_sound_port = [](const PortRecord& port) { return is_sound(port); };
  return shortened == record.host && record.host.id != Guid{} && record.age_ms <= oldest_ms &&
         std::ranges::all_of(record.host.ports, is_sound_port);
}

}  // namespace

End end_of(const Fabric& fabric, PortId port) {
  const Node& node = fabric.node_of(port);
  const PortInfo& info = fabric[port].info;
  return {.node = {.kind = node.info.kind,
                   .port_count = node.info.port_count,
                   .system_guid = node.info.system_guid,
                   .node_guid = node.info.node_guid,
                   .vendor_id = node.info.vendor_id,
                   .device_id = node.info.device_id},
          .description = node.description,
          .given_name = node.given_name,
          .number = fabric[port].number,
          .guid = fabric[port].guid,
          .state = info.state,
          .physical_state = info.physical_state,
          .mode = info.mode,
          .supported = info.supported,
          .enabled = info.enabled,
          .mtu = info.settings.mtu,
          .mtu_capacity = info.mtu_capacity,
          .lids = info.settings.lids,
          .sm_lid = info.settings.sm_lid,
          .prefix = info.settings.prefix};
}

void shorten(HostRecord& record) {
  const auto cut = [](auto& list, std::size_t most) { list.resize(std::min(list.size(), most)); };
  shorten_text(record.name);
  cut(record.ports, most_ports);
  cut(record.forgotten, most_forgotten);
  for (PortRecord& port : record.ports) {
    for (std::string* text :
         {&port.adapter, &port.health, &port.near.description, &port.near.given_name}) {
      shorten_text(*text);
    }
    if (port.far) {
      shorten_text(port.far->description);
      shorten_text(port.far->given_name);
    }
    cut(port.addresses, most_addresses);
    cut(port.problems, most_problems);
    for (Problem& problem : port.problems) {
      for (std::string* text : {&problem.place, &problem.fault, &problem.cure}) shorten_text(*text);
      cut(problem.ports, most_problem_ports);
    }
  }
}

Json to_json(const Records& records) {
  return {{"version", records_version}, {"started", records.started}, {"records", records.records}};
}

std::optional<Records> read_records(const JsonReader& document) try {
  if (document["version"].as<unsigned>() != records_version) return std::nullopt;
  const std::vector<JsonReader> items = document["records"].items();
  if (items.size() > most_hosts) return std::nullopt;
  Records records{.started = document["started"].as<std::uint64_t>()};
  for (const JsonReader& item : items) {
    if (item["ports"].items().size() > most_ports) return std::nullopt;
    if (!is_sound(records.records.emplace_back(item.as<AgedRecord>()))) return std::nullopt;
  }
  return records;
} catch (const JsonError&) {
  return std::nullopt;
}

std::optional<Records> decode_records(std::string_view body) try {
  if (body.size() > max_message_bytes) return std::nullopt;
  const Json document = Json::parse(body);
  return read_records(JsonReader{document});
} catch (const JsonError&) {
  return std::nullopt;
}

}  // namespace weft::cluster
