#include "fabric/table_cache.hpp"

#include <algorithm>
#include <utility>

namespace weft {
namespace {

// The first of a device's other blocks that is at this place or after it.
auto first_from(auto& others, Table table, std::uint32_t modifier) {
  return std::ranges::lower_bound(others, std::pair{table, modifier}, {},
                                  [](const auto& block) { return block.place; });
}

}  // namespace

const Block* TableCache::find(Guid device, Table table, std::uint32_t modifier) const {
  if (table == Table::lft) return lft(device)[modifier];
  const auto found = devices_.find(device);
  if (found == devices_.end()) return nullptr;
  const auto& others = found->second.others;
  const auto block = first_from(others, table, modifier);
  const bool is_there = block != others.end() && block->place == std::pair{table, modifier};
  return is_there ? pool_.find(block->id) : nullptr;
}

CachedLft TableCache::lft(Guid device) const {
  const auto found = devices_.find(device);
  if (found == devices_.end()) return {pool_, {}};
  return {pool_, found->second.lft};
}

std::vector<std::pair<std::uint32_t, const Block*>> TableCache::blocks(Guid device,
                                                                       Table table) const {
  std::vector<std::pair<std::uint32_t, const Block*>> known;
  const auto found = devices_.find(device);
  if (found == devices_.end()) return known;
  const auto& others = found->second.others;
  for (auto block = first_from(others, table, 0);
       block != others.end() && block->place.first == table; ++block) {
    if (const Block* bytes = pool_.find(block->id)) known.emplace_back(block->place.second, bytes);
  }
  return known;
}

BlockPool::Id& TableCache::Device::slot(Table table, std::uint32_t modifier) {
  if (table == Table::lft) {
    if (modifier >= lft.size()) lft.resize(modifier + 1);
    return lft[modifier];
  }
  const auto block = first_from(others, table, modifier);
  if (block != others.end() && block->place == std::pair{table, modifier}) return block->id;
  return others.insert(block, {{table, modifier}})->id;
}

void TableCache::store(Guid device, Table table, std::uint32_t modifier, const Block& bytes) {
  note({device, table, modifier});
  pool_.release(std::exchange(devices_[device].slot(table, modifier), pool_.add(bytes)));
}

void TableCache::forget(Guid device, Table table, std::uint32_t modifier) {
  if (find(device, table, modifier) == nullptr) return;
  note({device, table, modifier});
  pool_.release(std::exchange(devices_[device].slot(table, modifier), {}));
}

void TableCache::forget(Guid device) {
  const auto gone = devices_.extract(device);
  if (!gone) return;
  note({device});
  for (const BlockPool::Id id : gone.mapped().lft) pool_.release(id);
  for (const OtherBlock& block : gone.mapped().others) pool_.release(block.id);
}

void TableCache::log_changes(std::size_t most) {
  log_room_ = most;
  log_ = std::vector<Change>{};
}

// One change more than there is room for marks the overflow.
void TableCache::note(const Change& change) {
  if (log_room_ > 0 && log_.size() <= log_room_) log_.push_back(change);
}

std::optional<std::vector<TableCache::Change>> TableCache::take_changes() {
  std::vector<Change> changes = std::exchange(log_, {});
  if (changes.size() > log_room_) return std::nullopt;
  return changes;
}

Wave TableCache::stale(const Fabric& fabric, std::span<const BlockWrite> wanted) const {
  Wave writes;
  for (const BlockWrite& write : wanted) {
    const Block* cached = find(fabric, write.place);
    if (cached == nullptr || *cached != write.bytes) writes.push_back(write);
  }
  return writes;
}

}  // namespace weft
