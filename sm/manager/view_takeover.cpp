#include "sm/manager/view_takeover.hpp"

#include <algorithm>
#include <utility>

#include "fabric/names.hpp"
#include "sm/manager/view_audit.hpp"

namespace weft::sm {
namespace {

// A switch that has restarted, has been set by another SM, or is not cabled to the same switches.
// The master may have rerouted for that while its marks could not get here.
std::optional<NodeId> changed_switch(const Fabric& copied, const Fabric& found,
                                     const TopologyChanges& changes) {
  for (const PortId end : changes.downed_links) {
    if (copied.is_switch(copied[end].node) && copied.is_switch(copied.far_node(end))) {
      return copied[end].node;
    }
  }
  const auto switch_behind = [](const Fabric& fabric, PortId port) {
    const bool has_one =
        port != no_port && fabric[port].is_cabled() && fabric.is_switch(fabric.far_node(port));
    return has_one ? fabric.key(fabric[port].peer) : PortKey{};
  };
  for (const NodeId id : copied.switches()) {
    const auto same = found.find_node(copied[id].guid());
    if (!same || changes.gone_or_restarted.contains(copied[copied[id].first_port].guid)) return id;
    for (const PortId port : copied.external_ports(id)) {
      const PortId now = found.port(*same, copied[port].number);
      if (switch_behind(copied, port) != switch_behind(found, now)) return id;
    }
  }
  return std::nullopt;
}

}  // namespace

bool ViewTakeover::refuse(const std::string& why) {
  routes_.are_written = false;
  context_.report(Severity::info, {"view-outdated", "subnet",
                                   "is read again, as the copy of the last master's view does "
                                   "not hold: " +
                                       why});
  return false;
}

bool ViewTakeover::adopt(DeviceCache& cache) {
  const auto copied = std::exchange(copied_, nullptr);
  if (!copied || !copied->routes) return true;
  const Fabric& before = *copied->routes->fabric;
  const Fabric& fabric = *context_.fabric();
  const TopologyChanges changes = compare_sweeps(before, fabric);
  routes_.plan = copied->routes;
  registrations_ = std::move(copied->copy.registrations);
  for (const Guid port : changes.gone_or_restarted) registrations_.erase(port);

  if (!copied->tables_hold || !copied->routes_are_current) {
    refuse("that master may have written after it");
    return true;
  }
  if (const auto id = changed_switch(before, fabric, changes)) {
    return refuse(fmt::format("{} or its cables have changed", name_of(before, *id)));
  }
  if (changes.gone_or_restarted.contains(fabric[fabric.origin()].guid)) {
    return refuse("this SM's own port has changed");
  }

  cache.tables = std::move(copied->copy.tables);
  for (const Guid device : changes.gone_or_restarted) cache.invalidate(device);
  for (const NodeId id : fabric.switches()) {
    if (copied->mfts_hold) break;
    const Guid device = fabric[fabric[id].first_port].guid;
    for (const auto& [modifier, bytes] : cache.tables.blocks(device, Table::mft)) {
      cache.tables.forget(device, Table::mft, modifier);
    }
  }
  keep_samples(fabric, cache.tables);
  routes_.are_written = true;
  // MFTs give access to groups, so a copy made without a secret has none.
  has_mfts_ = copied->mfts_hold && copied->copy.takes_access();
  return true;
}

// A block that is unknown is read before the first plan.
void ViewTakeover::keep_samples(const Fabric& fabric, TableCache& tables) {
  for (const NodeId id : fabric.switches()) {
    const Guid device = fabric[fabric[id].first_port].guid;
    const std::uint32_t index = raw(id) % blocks_up_to(fabric[id].switch_info.settings.linear_top);
    const Block* bytes = tables.find(device, Table::lft, index);
    if (bytes == nullptr) continue;
    samples_.push_back({{device, Table::lft, index}, *bytes});
    tables.forget(device, Table::lft, index);
  }
}

bool ViewTakeover::check_samples(DeviceCache& cache) {
  if (!routes_.are_written || std::exchange(has_checked_, true)) return true;
  const Fabric& fabric = *context_.fabric();
  for (const auto& [place, copied] : std::exchange(samples_, {})) {
    const Block* read = cache.tables.find(place.device, Table::lft, place.modifier);
    const auto port = fabric.find_port(place.device);
    if (read == nullptr || !port) continue;
    if (!block_holds(fabric, {{*port, Table::lft, place.modifier}, copied}, *read)) {
      cache.invalidate_all(fabric);
      return refuse(fmt::format("{} has another LFT", name_of(fabric, fabric[*port].node)));
    }
    // A switch need not show the entries that it does not use as they were written.
    cache.tables.store(place.device, Table::lft, place.modifier, copied);
  }
  context_.report(Severity::info, {"view-adopted", "subnet",
                                   "is as the last master left it, so its tables are taken from "
                                   "this SM's copy and audited slowly"});
  return true;
}

}  // namespace weft::sm
