#include "discovery/table_reader.hpp"

#include "fabric/lfts.hpp"

namespace weft::discovery {

std::vector<BlockPlace> lft_blocks(const Fabric& fabric) {
  std::vector<BlockPlace> places;
  for (const NodeId id : fabric.switches()) {
    const SwitchInfo& info = fabric[id].switch_info;
    const Lid top = info.settings.linear_top;
    for (unsigned index = 0; top != no_lid && index < blocks_up_to(top) &&
                             index * lids_per_block < info.linear_capacity;
         ++index) {
      places.push_back({fabric[id].first_port, Table::lft, index});
    }
  }
  return places;
}

void TableReader::read(const Fabric& fabric, std::vector<BlockPlace> places, TableCache& cache,
                       Task done) {
  places_ = std::move(places);
  unanswered_.clear();
  const auto ask_for = [this, &fabric, &cache](std::size_t index) {
    const BlockPlace place = places_[index];
    if (cache.find(fabric, place) != nullptr || unanswered_.contains({place.device, place.table}))
      return;
    const auto agent = discovery_.agent(fabric.key(place.device));
    if (!agent) return;
    feed_.ask(mad::smp_get(*agent, mad::Attribute{raw(place.table)}, place.modifier),
              [this, &cache, place, device = fabric[place.device].guid](const mad::Reply& reply) {
                if (!reply.answered) unanswered_.emplace(place.device, place.table);
                if (!reply.ok()) return;
                cache.store(device, place.table, place.modifier, mad::smp_data(reply.bytes));
              });
  };
  const auto node_of = [&](std::size_t index) { return raw(fabric[places_[index].device].node); };
  feed_.run(places_.size(), node_of, ask_for, std::move(done));
}

}  // namespace weft::discovery
