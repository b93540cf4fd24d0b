#include "tests/support/site.hpp"

#include <algorithm>
#include <stdexcept>

namespace weft::test {

unsigned affordable(unsigned rounds) {
#ifdef __OPTIMIZE__
  return rounds;
#else
  return rounds / 10;
#endif
}

Site::Site(std::string_view shape, ShapeOptions options, std::uint8_t lmc) {
  const Fabric made = make_shape(shape, options);
  whole_ = Draft{made};
  for (const PortId port : end_ports_by_switch(made)) {
    const std::uint8_t own_lmc = made.node_of(port).is_switch() ? 0 : lmc;
    const unsigned size = 1U << own_lmc;
    const unsigned base = (next_lid_ + size - 1) / size * size;
    whole_[made.key(port)].info.settings.lids = {static_cast<Lid>(base), own_lmc};
    next_lid_ = base + size;
  }
  rebuild();
}

Site Site::at_random(std::mt19937& random) {
  const auto from = [&](unsigned least, unsigned most) {
    return least + below(most - least + 1, random);
  };
  const std::array<unsigned, 4> n{from(2, 5), from(2, 4), from(1, 3), from(1, 2)};
  const std::array shapes{fmt::format("fat2 {} {} {} {}", n[0], n[1], n[2] + 1, n[3]),
                          fmt::format("fat3 4 {}", n[1]),
                          fmt::format("ring {} {}", n[0] + n[1], n[2]),
                          fmt::format("torus {} {} {} 1", n[0], n[1], n[3]),
                          fmt::format("dragonfly {} {} {}", n[0], n[1], n[3]),
                          fmt::format("random {} {} {}", n[0] * n[1] + 1, 2 * n[3] + 2, n[3])};
  const std::string& shape = shapes[below(shapes.size(), random)];
  const ShapeOptions options{.cut = from(0, 3), .shuffle = true, .seed = random()};
  Site site{shape, options, static_cast<std::uint8_t>(below(4, random) == 0 ? 2 : 0)};
  if (below(3, random) == 0) {
    const auto cables = site.switch_cables();
    site.set_mode(cables[below(cables.size(), random)], {1, Speed::qdr});
  }
  return site;
}

Guid Site::node(std::string_view name) const {
  for (const auto& [guid, node] : whole_.nodes()) {
    if (node.description == name) return guid;
  }
  throw std::invalid_argument{std::string{name}};
}

PortKey Site::port_toward(std::string_view name, std::string_view peer) const {
  const Guid near = node(name);
  const Guid far = node(peer);
  const auto& ports = whole_.nodes().at(near).ports;
  const auto found = std::ranges::find_if(
      ports, [&](const Draft::DraftPort& port) { return port.peer && port.peer->node == far; });
  if (found == ports.end()) throw std::invalid_argument{std::string{peer}};
  return {near, static_cast<PortNumber>(found - ports.begin())};
}

std::vector<PortKey> Site::switch_cables() const {
  const Fabric whole = whole_.build();
  std::vector<PortKey> cables;
  for (const PortId end : whole.cables()) {
    if (whole.node_of(whole[end].peer).is_switch()) cables.push_back(whole.key(end));
  }
  return cables;
}

std::vector<Guid> Site::nodes() const {
  std::vector<Guid> guids;
  for (const auto& [guid, node] : whole_.nodes()) guids.push_back(guid);
  std::ranges::sort(guids);
  return guids;
}

void Site::unplug(PortKey end) {
  unplugged_.insert(end);
  rebuild();
}

void Site::plug(PortKey end) {
  unplugged_.erase(end);
  rebuild();
}

void Site::switch_off(Guid node) {
  off_.insert(node);
  whole_[node].switch_info.settings = {};
  rebuild();
}

void Site::switch_on(Guid node) {
  off_.erase(node);
  rebuild();
}

void Site::restore_all() {
  unplugged_.clear();
  off_.clear();
  rebuild();
}

void Site::set_mode(PortKey end, LinkMode mode) {
  whole_[end].info.mode = whole_[whole_[end].peer.value()].info.mode = mode;
  rebuild();
}

void Site::set_table_size(Guid node, std::uint16_t lids) {
  whole_[node].switch_info.linear_capacity = lids;
  rebuild();
}

void Site::add_host(Guid on, const std::string& description) {
  const Guid guid{0x0002'c904'0000'0000 + std::uint64_t{16} * next_lid_};
  Draft::DraftNode& host = whole_.add({.port_count = 1, .node_guid = guid});
  host.description = description;
  host.ports[1].guid = Guid{raw(guid) + 1};
  host.ports[1].info.settings.lids.base = static_cast<Lid>(next_lid_++);
  whole_[on].ports.emplace_back();
  whole_.connect({on, PortNumber{++whole_[on].info.port_count}}, {guid, PortNumber{1}});
  rebuild();
}

void Site::set_table_tops(Lid top) {
  bool changed = false;
  for (const NodeId at : fabric_->switches()) {
    Lid& own = whole_[(*fabric_)[at].guid()].switch_info.settings.linear_top;
    changed |= std::exchange(own, top) != top;
  }
  if (changed) rebuild();
}

void Site::rebuild() {
  Draft draft = whole_;
  for (const PortKey end : unplugged_) draft.disconnect(end);
  for (const Guid node : off_) draft.remove(node);
  // No sweep finds a host whose cable leads nowhere.
  for (const auto& [guid, node] : whole_.nodes()) {
    const Draft::DraftNode* left = draft.find(guid);
    if (left == nullptr || node.is_switch()) continue;
    if (std::ranges::none_of(left->ports, [](const auto& port) { return port.peer.has_value(); })) {
      draft.remove(guid);
    }
  }
  fabric_ = std::make_shared<const Fabric>(draft.build());
  addresses_ = std::make_shared<const Addresses>(Addresses::as_seen(*fabric_));
}

}  // namespace weft::test
