// A cache of the table blocks (LFT, MFT, P_Key, GUIDInfo, SL2VL and VL arbitration) that devices
// are known to hold. A block that is absent is unknown: it was never read, or its Set went
// unanswered, so it has to be written again.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "fabric/block_pool.hpp"
#include "fabric/fabric.hpp"

namespace weft {

// The values are the attribute ids.
enum class Table : std::uint16_t {
  guids = 0x14,
  pkeys = 0x16,
  sl_to_vl = 0x17,
  vl_arbitration = 0x18,
  lft = 0x19,
  mft = 0x1B,
};

// One block of one table, in the Fabric at hand.
struct BlockPlace {
  PortId device{};  // an end port: a switch's tables all belong to its port 0
  Table table{};
  std::uint32_t modifier{};  // the attribute modifier, as on the wire

  auto operator<=>(const BlockPlace&) const = default;
};

struct BlockWrite {
  BlockPlace place;
  Block bytes{};

  bool operator==(const BlockWrite&) const = default;
};

// Writes that are safe in any order. All are answered before the next wave starts.
using Wave = std::vector<BlockWrite>;

// A view of one switch's LFT blocks, which lasts until the cache changes.
class CachedLft {
 public:
  CachedLft(const BlockPool& pool, std::span<const BlockPool::Id> ids) : pool_{&pool}, ids_{ids} {}

  // Null if the block is unknown.
  const Block* operator[](std::size_t index) const {
    return index < ids_.size() ? pool_->find(ids_[index]) : nullptr;
  }
  // No block from this index on is known.
  [[nodiscard]] std::size_t size() const { return ids_.size(); }

 private:
  const BlockPool* pool_;
  std::span<const BlockPool::Id> ids_;
};

class TableCache {
 public:
  // A block that was stored or forgotten.
  struct Change {
    Guid device{};
    std::optional<Table> table;  // nothing if the whole device was forgotten
    std::uint32_t modifier{};

    auto operator<=>(const Change&) const = default;
  };

  // Devices are named by port GUID. Null if the block is unknown.
  [[nodiscard]] const Block* find(Guid device, Table table, std::uint32_t modifier) const;
  [[nodiscard]] const Block* find(const Fabric& fabric, BlockPlace place) const {
    return find(fabric[place.device].guid, place.table, place.modifier);
  }
  // A switch's LFT blocks, by index, for loops that cannot afford a look-up for each.
  [[nodiscard]] CachedLft lft(Guid device) const;
  // Every known block of any other table, with its modifier, in the modifiers' order.
  [[nodiscard]] std::vector<std::pair<std::uint32_t, const Block*>> blocks(Guid device,
                                                                           Table table) const;

  void store(Guid device, Table table, std::uint32_t modifier, const Block& bytes);
  void forget(Guid device, Table table, std::uint32_t modifier);
  void forget(Guid device);

  // Starts an empty log with room for so many changes. With 0, none is kept.
  void log_changes(std::size_t most);
  // Empties the log. Returns nothing if it has overflowed.
  std::optional<std::vector<Change>> take_changes();

  // The wanted blocks that are unknown or differ.
  [[nodiscard]] Wave stale(const Fabric& fabric, std::span<const BlockWrite> wanted) const;

 private:
  struct OtherBlock {
    std::pair<Table, std::uint32_t> place;  // with the modifier
    BlockPool::Id id{};
  };

  struct Device {
    std::vector<BlockPool::Id> lft;
    std::vector<OtherBlock> others;  // sorted by place

    // Adds one that is Id::none, if there is none.
    BlockPool::Id& slot(Table table, std::uint32_t modifier);
  };

  void note(const Change& change);

  BlockPool pool_;
  std::unordered_map<Guid, Device> devices_;
  std::vector<Change> log_;
  std::size_t log_room_{};
};

}  // namespace weft
