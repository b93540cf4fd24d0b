#include "fabric/lfts.hpp"

#include <algorithm>

namespace weft {

Lfts::Lfts(const Fabric& fabric, Lid top)
    : switch_count_{fabric.switches().size()},
      top_{top},
      exits_((raw(top) + 1U) * switch_count_, no_route) {}

Lfts Lfts::from(const Fabric& fabric, const TableCache& cache, Lid top) {
  Lfts tables{fabric, top};
  std::vector<CachedLft> blocks;
  for (const NodeId id : fabric.switches()) {
    blocks.push_back(cache.lft(fabric[fabric[id].first_port].guid));
  }
  // Block by block across the switches, which keeps the transposition in the cache.
  for (unsigned index = 0; index < blocks_up_to(top); ++index) {
    const unsigned first = index * lids_per_block;
    for (const NodeId id : fabric.switches()) {
      const Block* block = blocks[raw(id)][index];
      if (block == nullptr) continue;
      const unsigned last = raw(std::min(top, fabric[id].switch_info.settings.linear_top));
      for (unsigned lid = first; lid <= last && lid < first + lids_per_block; ++lid) {
        tables.exits_[lid * tables.switch_count_ + raw(id)] = PortNumber{(*block)[lid - first]};
      }
    }
  }
  return tables;
}

Block Lfts::block(NodeId at, unsigned index) const {
  Block bytes;
  bytes.fill(raw(no_route));
  const std::size_t first = std::size_t{index} * lids_per_block;
  const std::size_t end = std::min<std::size_t>(first + lids_per_block, raw(top_) + 1U);
  const PortNumber* const exits = exits_.data();
  const std::size_t stride = switch_count_;
  for (std::size_t lid = first; lid < end; ++lid)
    bytes[lid - first] = raw(exits[lid * stride + raw(at)]);
  return bytes;
}

Route trace_route(const Fabric& fabric, const Lfts& tables, PortId source, PortId destination,
                  Lid lid) {
  Route route;
  route.end = walk_route(fabric, tables, source, destination, lid, [&](PortId exit) {
    if (std::ranges::find(route.exits, exit) != route.exits.end()) return false;
    route.exits.push_back(exit);
    return true;
  });
  return route;
}

}  // namespace weft
