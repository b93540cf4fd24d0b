#include "sm/view/messages.hpp"

#include <algorithm>
#include <functional>

#include "mad/attributes.hpp"
#include "mad/port_info.hpp"
#include "mad/sa_records.hpp"
#include "sm/view/bytes.hpp"

namespace weft::view {
namespace {

constexpr std::uint8_t message_version = 1;
// A record of a few bytes takes many more in memory.
constexpr std::size_t largest_reply = std::size_t{4} << 20;
constexpr std::size_t most_ports_in_a_reply = 65'536;
constexpr std::uint32_t endless_seconds = 0xFFFF'FFFF;

enum class Kind : std::uint8_t {
  node = 1,
  node_gone,
  block,
  registrations,
  order,
  baseline,
  cables,
  displaced
};

// Each of these lists a type's fields once, for both directions.

void node_fields(auto& archive, auto& info) {
  archive(info.kind, info.port_count, info.system_guid, info.node_guid, info.pkey_capacity,
          info.vendor_id, info.device_id, info.revision);
}

void stamp_fields(auto& archive, auto& stamp) {
  archive(stamp.epoch, stamp.subnet, stamp.multicast, stamp.registrations);
}

void membership_fields(auto& archive, auto& shared) {
  auto& group = shared.params;
  archive(group.mgid, group.q_key, group.mtu, group.rate, group.sl, group.scope,
          group.traffic_class, group.flow_label, group.key, group.hop_limit, group.life,
          shared.mlid, shared.name, shared.member.sponsor, shared.member.proxy,
          shared.member.state);
}

// A P_Key index, a GID index and path bits mean something only on the master's own port.
void address_fields(auto& archive, auto& address) {
  archive(address.lid, address.queue_pair, address.sl);
}

void route_fields(auto& archive, auto& route) {
  archive(route.gid, route.flow_label, route.hop_limit, route.traffic_class);
}

template <typename Item>
void write_list(ByteWriter& out, const std::vector<Item>& items) {
  out.count(items.size());
  for (const Item& item : items) out(item);
}

template <typename Item>
std::vector<Item> read_list(ByteReader& in, std::size_t item_size = sizeof(Item)) {
  std::vector<Item> items(in.count(item_size));
  for (Item& item : items) in(item);
  return items;
}

void read_port(ByteReader& in, Draft::DraftNode& node, std::size_t number) {
  Draft::DraftPort& port = node.ports[number];
  in(port.guid, port.gap, port.duplicate);
  if (in.next<bool>()) port.peer = in.next<PortKey>();
  const auto of_switch = node.is_switch() && number > 0
                             ? std::optional{node.ports.front().info.capabilities}
                             : std::nullopt;
  if (in.next<bool>()) {
    port.info = mad::decode_port_info(in.next<Block>(), of_switch);
  } else if (of_switch) {
    port.info = {.state = PortState::down, .capabilities = *of_switch};
  }
  const bool has_guid = port.guid != Guid{};
  const bool is_sound = node.is_switch() ? has_guid == (number == 0)
                                         : (number > 0 || !has_guid) && (has_guid || !port.peer);
  in.require(is_sound && port.gap <= Gap::unreadable && (number > 0 || !port.peer));
}

Draft::DraftNode read_node(ByteReader& in) {
  Draft::DraftNode node;
  node_fields(in, node.info);
  in.require(node.info.kind >= NodeKind::host && node.info.kind <= NodeKind::router &&
             node.guid() != Guid{} && node.info.port_count < raw(no_route));
  in(node.silent);
  const auto text = in.bytes(in.next<std::uint8_t>());
  if (in.require(text.size() <= sizeof(Block))) node.description.assign(text.begin(), text.end());
  if (node.is_switch()) {
    node.switch_info = mad::decode_switch_info(in.next<Block>());
    in(node.switch_info.port_state_changed);
  }
  node.ports.resize(node.info.port_count + 1U);
  for (std::size_t number = 0; number < node.ports.size(); ++number) read_port(in, node, number);
  return node;
}

TableBlock read_block(ByteReader& in) {
  constexpr std::uint32_t lft_block_count = blocks_up_to(last_unicast_lid);
  TableBlock block{{.device = in.next<Guid>()}};
  const auto table = in.next<Table>();
  if (table == Table{}) return block;
  block.place.table = table;
  in(block.place.modifier);
  if (in.next<bool>()) block.bytes = in.next<Block>();
  const bool is_known_table = (table >= Table::pkeys && table <= Table::lft) || table == Table::mft;
  in.require(is_known_table && (table != Table::lft || block.place.modifier < lft_block_count));
  return block;
}

sa::SharedMembership read_membership(ByteReader& in, Guid port) {
  sa::SharedMembership shared{.member = {.port = port}};
  membership_fields(in, shared);
  const sa::GroupParams& group = shared.params;
  in.require(group.mgid.is_multicast() && is_multicast(shared.mlid) && is_valid(group.key) &&
             group.mtu <= Mtu::b4096 && group.sl < 16 && group.scope < 16 && group.life < 64 &&
             group.flow_label < 1U << 20 && shared.member.state > 0 && shared.member.state < 16);
  return shared;
}

PortRegistrations read_registrations(ByteReader& in, Time now) {
  PortRegistrations read{.port = in.next<Guid>()};
  sa::Registrations& all = read.registrations;
  const auto record = [&](const mad::Layout& layout) {
    return mad::Record{layout, in.bytes(layout.size())};
  };
  for (std::size_t left = in.count(sizeof(Gid)); left > 0 && !in.has_failed(); --left) {
    all.memberships.push_back(read_membership(in, read.port));
  }
  for (std::size_t left = in.count(mad::service_record::layout.size()); left > 0; --left) {
    const auto seconds = in.next<std::uint32_t>();
    const Time expires = seconds == endless_seconds ? Time::max() : now + seconds * 1s;
    all.services.push_back({record(mad::service_record::layout), expires});
  }
  for (std::size_t left = in.count(mad::inform_info::layout.size()); left > 0; --left) {
    sa::SharedSubscription subscription{record(mad::inform_info::layout)};
    address_fields(in, subscription.address);
    in(subscription.trusted);
    if (in.next<bool>()) route_fields(in, subscription.address.global.emplace(mad::GlobalRoute{}));
    in.require(subscription.address.queue_pair != 0 && subscription.address.sl < 16);
    all.subscriptions.push_back(subscription);
  }
  return read;
}

constexpr std::size_t port_key_size = sizeof(Guid) + sizeof(PortNumber);

RouteOrder read_order(ByteReader& in) {
  RouteOrder order;
  order.sequence = read_list<Guid>(in);
  order.avoided = read_list<PortKey>(in, port_key_size);
  in(order.will_restore);
  return order;
}

Baseline read_baseline(ByteReader& in) {
  Baseline baseline;
  baseline.switches = read_list<Guid>(in);
  baseline.sequence = read_list<NodeId>(in);
  in(baseline.end_ports);
  std::vector<NodeId> ids = baseline.sequence;
  std::ranges::sort(ids);
  const auto rises = [](const auto& items) {
    return std::ranges::adjacent_find(items, std::greater_equal{}) == items.end();
  };
  in.require(rises(baseline.switches) && rises(ids) && ids.size() == baseline.switches.size() &&
             (ids.empty() || raw(ids.back()) < ids.size()));
  return baseline;
}

BaselineCables read_cables(ByteReader& in) {
  BaselineCables read{routing::Wiring(in.count(2 * port_key_size))};
  for (routing::Cable& cable : read.cables) in(cable.near, cable.far, cable.rate);
  return read;
}

DisplacedRoutes read_displaced(ByteReader& in) {
  DisplacedRoutes routes;
  in(routes.place.first, routes.place.second);
  routes.exits = read_list<PortNumber>(in);
  return routes;
}

Record read_record(ByteReader& in, Time now) {
  switch (in.next<Kind>()) {
    case Kind::node: return read_node(in);
    case Kind::node_gone: return NodeGone{in.next<Guid>()};
    case Kind::block: return read_block(in);
    case Kind::registrations: return read_registrations(in, now);
    case Kind::order: return read_order(in);
    case Kind::baseline: return read_baseline(in);
    case Kind::cables: return read_cables(in);
    case Kind::displaced: return read_displaced(in);
  }
  in.require(false);
  return NodeGone{};
}

}  // namespace

std::string encode_request(const Cursor& cursor) {
  std::string body;
  ByteWriter{body}(message_version, cursor.epoch, cursor.count);
  return body;
}

std::optional<Cursor> decode_request(std::string_view body) {
  ByteReader in{body};
  in.require(in.next<std::uint8_t>() == message_version);
  Cursor cursor;
  in(cursor.epoch, cursor.count);
  return in.has_failed() ? std::nullopt : std::optional{cursor};
}

void encode(std::string& to, const ReplyHeader& header) {
  ByteWriter out{to};
  out(message_version, header.cursor.epoch, header.cursor.count, header.restarts,
      header.shares_access, header.completes.has_value());
  if (header.completes) stamp_fields(out, *header.completes);
}

void encode(std::string& to, const Fabric& fabric, NodeId node) {
  ByteWriter out{to};
  const Node& seen = fabric[node];
  out(Kind::node);
  node_fields(out, seen.info);
  const std::string_view text = std::string_view{seen.description}.substr(0, sizeof(Block));
  out(seen.silent, static_cast<std::uint8_t>(text.size()));
  to += text;
  if (seen.is_switch()) out(seen.switch_info.bytes, seen.switch_info.port_state_changed);
  for (const PortId id : IdRange<PortId>{raw(seen.first_port), seen.info.port_count + 1U}) {
    const Port& port = fabric[id];
    out(port.guid, port.gap, port.duplicate, port.is_cabled());
    if (port.is_cabled()) out(fabric.key(port.peer));
    Block bytes = port.info.bytes;
    mad::set(bytes, IB_PORT_MKEY_F, std::uint64_t{});
    // It depends on the route that the SMP took, and would make the port look changed.
    if (seen.is_switch()) mad::set(bytes, IB_PORT_LOCAL_PORT_F, 0U);
    const bool was_read = port.info.bytes != Block{};
    out(was_read);
    if (was_read) out(bytes);
  }
}

void encode(std::string& to, const NodeGone& gone) { ByteWriter{to}(Kind::node_gone, gone.node); }

void encode(std::string& to, const TableBlock& block) {
  ByteWriter out{to};
  out(Kind::block, block.place.device, block.place.table.value_or(Table{}));
  if (!block.place.table) return;
  out(block.place.modifier, block.bytes.has_value());
  if (block.bytes) out(*block.bytes);
}

void encode(std::string& to, const PortRegistrations& port, Time now) {
  ByteWriter out{to};
  const sa::Registrations& all = port.registrations;
  out(Kind::registrations, port.port);
  out.count(all.memberships.size());
  for (const sa::SharedMembership& membership : all.memberships) membership_fields(out, membership);
  out.count(all.services.size());
  for (const sa::SharedService& service : all.services) {
    out(service.expires == Time::max()
            ? endless_seconds
            : static_cast<std::uint32_t>((service.expires - now + 999ms) / 1s));
    out.bytes(service.record.bytes());
  }
  out.count(all.subscriptions.size());
  for (const sa::SharedSubscription& subscription : all.subscriptions) {
    out.bytes(subscription.info.bytes());
    address_fields(out, subscription.address);
    out(subscription.trusted, subscription.address.global.has_value());
    if (subscription.address.global) route_fields(out, *subscription.address.global);
  }
}

void encode(std::string& to, const RouteOrder& order) {
  ByteWriter out{to};
  out(Kind::order);
  write_list(out, order.sequence);
  write_list(out, order.avoided);
  out(order.will_restore);
}

void encode(std::string& to, const Baseline& baseline) {
  ByteWriter out{to};
  out(Kind::baseline);
  write_list(out, baseline.switches);
  write_list(out, baseline.sequence);
  out(baseline.end_ports);
}

void encode(std::string& to, const BaselineCables& cables) {
  ByteWriter out{to};
  out(Kind::cables);
  out.count(cables.cables.size());
  for (const routing::Cable& cable : cables.cables) out(cable.near, cable.far, cable.rate);
}

void encode(std::string& to, const DisplacedRoutes& routes) {
  ByteWriter out{to};
  out(Kind::displaced, routes.place.first, routes.place.second);
  write_list(out, routes.exits);
}

std::optional<Reply> decode_reply(std::string_view body, Time now) {
  ByteReader in{body};
  in.require(in.next<std::uint8_t>() == message_version && body.size() <= largest_reply);
  Reply reply;
  ReplyHeader& header = reply.header;
  in(header.cursor.epoch, header.cursor.count, header.restarts, header.shares_access);
  if (in.next<bool>()) stamp_fields(in, header.completes.emplace(Stamp{}));
  for (std::size_t ports = 0; !in.is_at_end();) {
    const Record& record = reply.records.emplace_back(read_record(in, now));
    if (const auto* node = std::get_if<Draft::DraftNode>(&record)) ports += node->ports.size();
    in.require(ports <= most_ports_in_a_reply);
  }
  if (in.has_failed()) return std::nullopt;
  return reply;
}

}  // namespace weft::view
