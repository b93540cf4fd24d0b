// A cache of the table blocks (LFT, MFT, P_Key, GUIDInfo, SL2VL and VL arbitration) that devices
// are known to hold. A block that is absent is unknown: it was never read, or its Set went
// unanswered, so it has to be written again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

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
  [[nodiscard]] std::span<const std::optional<Block>> lft(Guid device) const;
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
  struct Device {
    std::vector<std::optional<Block>> lft;
    std::map<std::pair<Table, std::uint32_t>, Block> others;
  };

  void note(const Change& change);

  std::unordered_map<Guid, Device> devices_;
  std::vector<Change> log_;
  std::size_t log_room_{};
};

}  // namespace weft
