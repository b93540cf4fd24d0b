#include "sm/view/copy.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

namespace weft::view {
namespace {

// A copy of 11,664 hosts takes a twentieth of this. Changes count too, so a copy that has followed
// very many starts again.
constexpr std::size_t most_bytes_taken = std::size_t{1} << 30;
constexpr std::size_t bytes_for_an_entry = 128;

bool cables_agree(Draft& draft) {
  bool agree = true;
  draft.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (!port.peer) return;
    const Draft::DraftPort* far = draft.find(*port.peer);
    agree = agree && far != nullptr && far != &port && far->peer == key;
  });
  return agree;
}

}  // namespace

bool Copy::apply(std::vector<Record> records) {
  for (Record& record : records) {
    bytes_taken_ += std::visit([this](auto& one) { return take(std::move(one)); }, record);
    if (bytes_taken_ > most_bytes_taken) return false;
  }
  return true;
}

std::size_t Copy::take(Draft::DraftNode node) {
  const std::size_t size = sizeof(node) + node.ports.size() * sizeof(Draft::DraftPort);
  const Guid guid = node.guid();
  nodes_.insert_or_assign(guid, std::move(node));
  needs_verifying_ = true;
  return size;
}

std::size_t Copy::take(NodeGone gone) {
  nodes_.erase(gone.node);
  needs_verifying_ = true;
  return 0;
}

std::size_t Copy::take(const TableBlock& block) {
  const auto& [device, table, modifier] = block.place;
  if (table && table != Table::lft && !takes_access_) return 0;
  const std::size_t lft_size = tables.lft(device).size();
  needs_verifying_ |= table ? table == Table::lft : lft_size > 0;
  if (!table) {
    tables.forget(device);
  } else if (!block.bytes) {
    tables.forget(device, *table, modifier);
  } else {
    const bool is_new = tables.find(device, *table, modifier) == nullptr;
    tables.store(device, *table, modifier, *block.bytes);
    const std::size_t growth = tables.lft(device).size() - lft_size;
    return is_new ? std::max<std::size_t>(growth, 1) * bytes_for_an_entry : 0;
  }
  return 0;
}

std::size_t Copy::take(PortRegistrations port) {
  if (!takes_access_) return 0;
  const std::size_t count = port.registrations.size();
  if (count == 0) {
    registrations.erase(port.port);
    return 0;
  }
  const std::size_t before =
      std::exchange(registrations[port.port], std::move(port.registrations)).size();
  return (count - std::min(count, before)) * sizeof(sa::SharedSubscription);
}

std::size_t Copy::take(RouteOrder order) {
  order_ = std::move(order);
  needs_verifying_ = true;
  return 0;
}

std::size_t Copy::take(Baseline baseline) {
  baseline_switches_ = std::make_shared<const std::vector<Guid>>(std::move(baseline.switches));
  baseline_order_ = routing::UpDownOrder{std::move(baseline.sequence)};
  baseline_end_ports_ = baseline.end_ports;
  baseline_wiring_.clear();
  displaced_.clear();
  needs_verifying_ = true;
  return 0;
}

std::size_t Copy::take(const BaselineCables& cables) {
  baseline_wiring_.insert(baseline_wiring_.end(), cables.cables.begin(), cables.cables.end());
  needs_verifying_ = true;
  return cables.cables.size() * sizeof(routing::Cable);
}

std::size_t Copy::take(DisplacedRoutes routes) {
  using Column = routing::BaselineRoutes::Column;
  needs_verifying_ = true;
  const std::size_t size = routes.exits.size();
  if (size == 0 || !baseline_switches_ || size != baseline_switches_->size()) {
    displaced_.erase(routes.place);
    return 0;
  }
  displaced_[routes.place] =
      std::make_shared<const Column>(Column{baseline_switches_, std::move(routes.exits)});
  return size + bytes_for_an_entry;
}

std::optional<Fabric> Copy::build_fabric(Guid own_port) const {
  Draft draft;
  for (const auto& [guid, node] : nodes_) draft.add(node.info) = node;
  std::unordered_set<Guid> port_guids;
  bool are_unique = true;
  draft.for_each_port([&](PortKey key, const Draft::DraftPort& port) {
    if (port.guid == Guid{}) return;
    are_unique &= port_guids.insert(port.guid).second;
    if (port.guid == own_port) draft.origin = key;
  });
  if (!draft.origin || !are_unique || !cables_agree(draft)) return std::nullopt;
  draft.remove_unreachable();
  return draft.build();
}

std::shared_ptr<const plan::LftPlan> Copy::verify(Guid own_port, const plan::LftPlan* previous,
                                                  Time now) const {
  auto built = build_fabric(own_port);
  if (!built || !baseline_switches_ || !std::ranges::is_sorted(baseline_wiring_)) return nullptr;
  const auto fabric = std::make_shared<const Fabric>(std::move(*built));
  const auto addresses = std::make_shared<const Addresses>(Addresses::as_seen(*fabric));
  if (fabric->switches().size() * raw(addresses->top()) > most_bytes_taken) return nullptr;

  std::vector<NodeId> sequence;
  std::vector<bool> is_ranked(fabric->switches().size());
  for (const Guid guid : order_.sequence) {
    const auto id = fabric->find_node(guid);
    if (!id || !fabric->is_switch(*id) || is_ranked[raw(*id)]) continue;
    is_ranked[raw(*id)] = true;
    sequence.push_back(*id);
  }
  std::set<PortId> avoided;
  for (const PortKey key : order_.avoided) {
    const auto port = fabric->find_port(key);
    if (port && (*fabric)[*port].is_cabled()) avoided.insert(*port);
  }

  const config::Routing automatic;
  plan::LftPlan routes = plan::verified_copy({.fabric = fabric,
                                              .addresses = addresses,
                                              .cache = tables,
                                              .config = automatic,
                                              .previous = previous,
                                              .avoided = {avoided.begin(), avoided.end()}},
                                             sequence);
  routes.baseline = {baseline_switches_, baseline_order_,
                     std::make_shared<const routing::Wiring>(baseline_wiring_), baseline_end_ports_,
                     displaced_};
  if (order_.will_restore) routes.revisit = now + plan::hold_down;
  return std::make_shared<const plan::LftPlan>(std::move(routes));
}

}  // namespace weft::view
