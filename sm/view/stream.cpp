#include "sm/view/stream.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "routing/id_remap.hpp"

namespace weft::view {
namespace {

// The channel compresses a reply on the event loop, which takes a few milliseconds at this size.
constexpr std::size_t reply_size = std::size_t{128} << 10;
constexpr std::size_t ports_compared_at_once = 8192;
constexpr std::size_t ports_listed_at_once = 2048;
constexpr std::size_t cables_at_once = 4096;
// Beyond this many, a device with a changed block is sent whole.
constexpr std::size_t most_blocks_due = 32'768;

bool has_room(const std::string& records) { return records.size() < reply_size; }

}  // namespace

Stream::Stream(const Fabric& fabric, bool shares_access) : shares_access_{shares_access} {
  for (const PortId port : fabric.end_ports()) {
    devices_due_.insert(fabric[port].guid);
    note_registrations(fabric[port].guid);
  }
}

// Alias GUID tables are never read, so a new master writes them from its stored state.
bool Stream::is_shared(Table table) const {
  return table == Table::lft || (shares_access_ && table != Table::guids);
}

void Stream::note(const TableCache::Change& change) {
  if ((change.table && !is_shared(*change.table)) || devices_due_.contains(change.device)) return;
  if (change.table && blocks_due_.size() < most_blocks_due) {
    blocks_due_.insert(change);
  } else {
    devices_due_.insert(change.device);
  }
}

void Stream::note_registrations(Guid port) {
  if (shares_access_) registrations_due_.insert(port);
}

bool Stream::fill(std::string& records, const Source& source) {
  return add_nodes(records, source) && add_tables(records, source.tables) &&
         add_routes(records, source) && add_registrations(records, source);
}

bool Stream::add_nodes(std::string& records, const Source& source) {
  if (!being_compared_) {
    if (compared_.lock() == source.fabric) return true;
    being_compared_ = source.fabric;
    next_node_ = 0;
  }
  const Fabric& fabric = *being_compared_;
  std::string record;
  for (std::size_t ports = 0; next_node_ < fabric.nodes().size(); ++next_node_) {
    if (!has_room(records) || ports >= ports_compared_at_once) return false;
    const NodeId id{next_node_};
    ports += fabric[id].info.port_count + 1U;
    record.clear();
    encode(record, fabric, id);
    const std::size_t digest = std::hash<std::string>{}(record);
    if (std::exchange(node_digests_[fabric[id].guid()], digest) != digest) records += record;
  }
  if (node_digests_.size() > fabric.nodes().size()) {
    std::erase_if(node_digests_, [&](const auto& entry) {
      const bool is_gone = !fabric.find_node(entry.first);
      if (is_gone) encode(records, NodeGone{entry.first});
      return is_gone;
    });
  }
  compared_ = std::exchange(being_compared_, nullptr);
  return compared_.lock() == source.fabric;
}

void Stream::add_device(std::string& records, const TableCache& tables, Guid device) const {
  encode(records, TableBlock{{device}});
  const CachedLft lft = tables.lft(device);
  for (std::uint32_t index = 0; index < lft.size(); ++index) {
    if (lft[index] != nullptr)
      encode(records, TableBlock{{device, Table::lft, index}, *lft[index]});
  }
  for (const Table table : {Table::pkeys, Table::sl_to_vl, Table::vl_arbitration, Table::mft}) {
    if (!is_shared(table)) continue;
    for (const auto& [modifier, bytes] : tables.blocks(device, table)) {
      encode(records, TableBlock{{device, table, modifier}, *bytes});
    }
  }
}

bool Stream::add_tables(std::string& records, const TableCache& tables) {
  while (!devices_due_.empty() && has_room(records)) {
    add_device(records, tables, devices_due_.extract(devices_due_.begin()).value());
  }
  while (!blocks_due_.empty() && has_room(records)) {
    TableBlock block{blocks_due_.extract(blocks_due_.begin()).value()};
    const Block* bytes = tables.find(block.place.device, *block.place.table, block.place.modifier);
    if (bytes != nullptr) block.bytes = *bytes;
    encode(records, block);
  }
  return devices_due_.empty() && blocks_due_.empty();
}

bool Stream::add_baseline(std::string& records, const routing::BaselineRoutes& baseline) {
  const bool is_same = baseline_.switches() && *baseline_.switches() == *baseline.switches() &&
                       baseline_.order() == baseline.order() &&
                       baseline_.end_port_count() == baseline.end_port_count() &&
                       *baseline_.wiring() == *baseline.wiring();
  baseline_ = {
      baseline.switches(), baseline.order(), baseline.wiring(), baseline.end_port_count(), {}};
  if (!is_same) {
    const auto sequence = baseline.order().sequence();
    encode(records, Baseline{*baseline.switches(),
                             {sequence.begin(), sequence.end()},
                             static_cast<std::uint32_t>(baseline.end_port_count())});
    cables_sent_ = 0;
    displaced_sent_.clear();
  }
  const std::span<const routing::Cable> wiring{*baseline.wiring()};
  while (cables_sent_ < wiring.size() && has_room(records)) {
    const auto some =
        wiring.subspan(cables_sent_, std::min(cables_at_once, wiring.size() - cables_sent_));
    encode(records, BaselineCables{{some.begin(), some.end()}});
    cables_sent_ += some.size();
  }
  return cables_sent_ == wiring.size();
}

bool Stream::add_displaced(std::string& records, const routing::BaselineRoutes& baseline) {
  std::erase_if(displaced_sent_, [&](const auto& entry) {
    const bool has_returned = !baseline.displaced().contains(entry.first);
    if (has_returned) encode(records, DisplacedRoutes{entry.first});
    return has_returned;
  });
  const std::vector<Guid>& switches = *baseline.switches();
  for (const auto& [place, column] : baseline.displaced()) {
    if (!has_room(records)) return false;
    if (std::exchange(displaced_sent_[place], column) == column) continue;
    DisplacedRoutes routes{place, std::vector<PortNumber>(switches.size(), no_route)};
    routing::IdRemap{*column->switches, switches}.copy(column->exits, routes.exits);
    encode(records, routes);
  }
  return true;
}

bool Stream::add_routes(std::string& records, const Source& source) {
  if (routes_sent_.lock() == source.routes) return true;
  const plan::LftPlan& routes = *source.routes;
  if (!add_baseline(records, routes.baseline) || !add_displaced(records, routes.baseline)) {
    return false;
  }
  RouteOrder order{.avoided = routes.fabric->keys(routes.avoided),
                   .will_restore = routes.revisit.has_value()};
  for (const NodeId id : routes.order.sequence())
    order.sequence.push_back((*routes.fabric)[id].guid());
  std::string record;
  encode(record, order);
  const std::size_t digest = std::hash<std::string>{}(record);
  if (std::exchange(order_digest_, digest) != digest) records += record;
  routes_sent_ = source.routes;
  return true;
}

bool Stream::add_registrations(std::string& records, const Source& source) {
  for (std::size_t ports = 0; !registrations_due_.empty(); ++ports) {
    if (!has_room(records) || ports >= ports_listed_at_once) return false;
    const Guid port = registrations_due_.extract(registrations_due_.begin()).value();
    encode(records, PortRegistrations{port, source.registrations_of(port)}, source.now);
  }
  return true;
}

}  // namespace weft::view
