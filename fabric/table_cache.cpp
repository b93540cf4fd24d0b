#include "fabric/table_cache.hpp"

#include <utility>

namespace weft {

const Block* TableCache::find(Guid device, Table table, std::uint32_t modifier) const {
  if (table == Table::lft) {
    const auto blocks = lft(device);
    return modifier < blocks.size() && blocks[modifier] ? &*blocks[modifier] : nullptr;
  }
  const auto found = devices_.find(device);
  if (found == devices_.end()) return nullptr;
  const auto block = found->second.others.find({table, modifier});
  return block == found->second.others.end() ? nullptr : &block->second;
}

std::span<const std::optional<Block>> TableCache::lft(Guid device) const {
  const auto found = devices_.find(device);
  if (found == devices_.end()) return {};
  return found->second.lft;
}

std::vector<std::pair<std::uint32_t, const Block*>> TableCache::blocks(Guid device,
                                                                       Table table) const {
  std::vector<std::pair<std::uint32_t, const Block*>> known;
  const auto found = devices_.find(device);
  if (found == devices_.end()) return known;
  const auto& others = found->second.others;
  for (auto block = others.lower_bound({table, 0});
       block != others.end() && block->first.first == table; ++block) {
    known.emplace_back(block->first.second, &block->second);
  }
  return known;
}

void TableCache::store(Guid device, Table table, std::uint32_t modifier, const Block& bytes) {
  note({device, table, modifier});
  Device& tables = devices_[device];
  if (table == Table::lft) {
    // In small steps: these are the bulk of an SM's memory, and doubling would waste up to half.
    constexpr std::size_t step = 8;
    if (modifier >= tables.lft.capacity()) tables.lft.reserve(modifier + step);
    if (modifier >= tables.lft.size()) tables.lft.resize(modifier + 1);
    tables.lft[modifier] = bytes;
  } else {
    tables.others[{table, modifier}] = bytes;
  }
}

void TableCache::forget(Guid device, Table table, std::uint32_t modifier) {
  const auto found = devices_.find(device);
  if (found == devices_.end()) return;
  note({device, table, modifier});
  if (table != Table::lft) {
    found->second.others.erase({table, modifier});
  } else if (modifier < found->second.lft.size()) {
    found->second.lft[modifier].reset();
  }
}

void TableCache::forget(Guid device) {
  if (devices_.erase(device) > 0) note({device});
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
