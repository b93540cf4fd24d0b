#include "history/names.hpp"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace weft::history {
namespace {

constexpr std::int64_t most_link_ids = 1 << 22;

// "NUMBER GUID LID" for each port that has a GUID.
std::string end_ports_text(const Fabric& fabric, NodeId id) {
  std::string text;
  for (const PortId port :
       IdRange<PortId>{raw(fabric[id].first_port), fabric[id].info.port_count + std::size_t{1}}) {
    if (!fabric[port].is_end_port()) continue;
    text += fmt::format("{} {:#x} {} ", raw(fabric[port].number), raw(fabric[port].guid),
                        raw(fabric[port].info.settings.lids.base));
  }
  return text;
}

void store_nodes(const Database& database, const Fabric& fabric, Tick now) {
  Statement known{database,
                  "SELECT description, given_name, end_ports, port_count, tick FROM nodes "
                  "WHERE guid = ?"};
  Statement store{database, "REPLACE INTO nodes VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  for (const NodeId id : fabric.nodes()) {
    const Node& node = fabric[id];
    const NodeInfo& info = node.info;
    const std::string end_ports = end_ports_text(fabric, id);
    const bool is_known = known.with(node.guid()).next();
    // A node that has just come back may not have given its description yet.
    const std::string description{is_known && node.description.empty() ? known.bytes(0)
                                                                       : node.description};
    if (is_known && known.bytes(0) == description && known.bytes(1) == node.given_name &&
        known.bytes(2) == end_ports && known.number(3) == info.port_count &&
        known.number(4) > now - names_refresh.count()) {
      continue;
    }
    store
        .with(node.guid(), info.kind, info.port_count, info.system_guid, info.vendor_id,
              info.device_id, description, node.given_name, end_ports, now)
        .run();
  }
}

PortKey key_at(const Statement& row, int column) {
  return {row.as<Guid>(column), row.as<PortNumber>(column + 1)};
}

// With no GUID if the port has no cable.
PortKey peer_key(const Fabric& fabric, PortId port) {
  return fabric[port].is_cabled() ? fabric.key(fabric[port].peer) : PortKey{};
}

// A LID that has since gone to another port no longer names this one.
void read_end_ports(std::string_view text, std::unordered_set<Lid>& lids, Draft::DraftNode& node) {
  const std::vector<std::string_view> words = split(text, " ");
  for (std::size_t i = 0; i + 2 < words.size(); i += 3) {
    const std::uint64_t number = parse_number(words[i]).value_or(UINT64_MAX);
    if (number >= node.ports.size()) continue;
    node.ports[number].guid = Guid{parse_number(words[i + 1]).value_or(0)};
    const auto lid = static_cast<Lid>(parse_number(words[i + 2]).value_or(0));
    if (lids.insert(lid).second) node.ports[number].info.settings.lids.base = lid;
  }
}

}  // namespace

std::vector<LinkId> store_names(const Database& database, const Fabric& fabric, Tick now) {
  store_nodes(database, fabric, now);
  std::vector<LinkId> ids(fabric.ports().size());
  std::vector<LinkId> stale;
  for (Statement row = database.query("SELECT * FROM links"); row.next();) {
    const auto port = fabric.find_port(key_at(row, 1));
    if (!port || !fabric[*port].info.link_is_up()) continue;
    if (peer_key(fabric, *port) != key_at(row, 3)) continue;
    ids[raw(*port)] = row.as<LinkId>(0);
    if (row.number(5) <= now - names_refresh.count()) stale.push_back(row.as<LinkId>(0));
  }
  Statement refresh{database, "UPDATE links SET tick = ? WHERE id = ?"};
  for (const LinkId id : stale) refresh.with(now, id).run();

  Statement add{database, "INSERT INTO links VALUES(NULL, ?, ?, ?, ?, ?)"};
  for (const NodeId node : fabric.nodes()) {
    for (const PortId port : fabric.external_ports(node)) {
      if (ids[raw(port)] != 0 || !fabric[port].info.link_is_up()) continue;
      const PortKey peer = peer_key(fabric, port);
      add.with(fabric[node].guid(), fabric[port].number, peer.node, peer.number, now).run();
      ids[raw(port)] = static_cast<LinkId>(database.last_row_id());
    }
  }
  return ids;
}

void forget_names(const Database& database, Tick before) {
  database.run("DELETE FROM links WHERE tick < ?", before);
  // Later than the links, whose ticks may be newer.
  database.run("DELETE FROM nodes WHERE tick < ?", before - 2 * names_refresh.count());
}

LinkId last_link_id(const Database& database) {
  const std::int64_t last = database.number("SELECT max(id) FROM links");
  if (last < 0 || last > most_link_ids) throw database.damage("a link has an impossible number");
  return static_cast<LinkId>(last);
}

std::vector<Link> read_links(const Database& database) {
  std::vector<Link> links(last_link_id(database) + std::size_t{1});
  for (Statement row = database.query("SELECT * FROM links WHERE id > 0"); row.next();) {
    if (row.as<std::size_t>(0) >= links.size()) throw database.damage("its links are out of order");
    Link& link = links[row.as<std::size_t>(0)];
    link.port = key_at(row, 1);
    if (row.number(3) != 0) link.peer = key_at(row, 3);
  }
  return links;
}

void read_nodes(const Database& database, Draft& draft) {
  std::unordered_set<Lid> lids;
  for (Statement row = database.query("SELECT * FROM nodes ORDER BY tick DESC"); row.next();) {
    const auto kind = row.as<NodeKind>(1);
    if (kind < NodeKind::host || kind > NodeKind::router) continue;
    Draft::DraftNode& node = draft.add({.kind = kind,
                                        .port_count = row.as<std::uint8_t>(2),
                                        .system_guid = row.as<Guid>(3),
                                        .node_guid = row.as<Guid>(0),
                                        .vendor_id = row.as<std::uint32_t>(4),
                                        .device_id = row.as<std::uint16_t>(5)});
    node.description = row.bytes(6);
    node.given_name = row.bytes(7);
    read_end_ports(row.bytes(8), lids, node);
  }
  for (Statement row = database.query("SELECT * FROM links ORDER BY tick"); row.next();) {
    const PortKey port = key_at(row, 1);
    const PortKey peer = key_at(row, 3);
    if (draft.find(port) != nullptr && draft.find(peer) != nullptr) draft.connect(port, peer);
  }
}

}  // namespace weft::history
