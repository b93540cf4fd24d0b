#include "sm/plan/access_tables.hpp"

#include <algorithm>

namespace weft::plan {
namespace {

constexpr std::size_t pkeys_per_block = 32;

std::size_t pkey_capacity(const Fabric& fabric, PortId port) {
  const Node& node = fabric.node_of(port);
  if (!fabric[port].is_end_port()) return node.switch_info.pkey_capacity;
  return std::max<std::size_t>(node.info.pkey_capacity, 1);
}

std::size_t pkey_block_count(std::size_t capacity) {
  return (capacity + pkeys_per_block - 1) / pkeys_per_block;
}

BlockPlace pkey_place(const Fabric& fabric, PortId port, std::size_t block) {
  const std::size_t number = fabric[port].is_end_port() ? 0 : raw(fabric[port].number);
  return {fabric.end_port_of(port), Table::pkeys, static_cast<std::uint32_t>(number << 16 | block)};
}

// Gives each key the first untaken slot that suits it, and leaves in `keys` those that found none.
template <typename Suits>
void claim_slots(PKeyTable& table, std::vector<bool>& taken, std::vector<PKey>& keys, Suits suits) {
  std::vector<PKey> left;
  for (const PKey key : keys) {
    std::size_t index = 0;
    while (index < table.size() && (!suits(table[index], key) || taken[index])) ++index;
    if (index == table.size()) {
      left.push_back(key);
      continue;
    }
    table[index] = key;
    taken[index] = true;
  }
  keys = std::move(left);
}

bool in_default_partition(PKey key) { return partition_of(key) == default_partition; }

}  // namespace

std::vector<BlockPlace> pkey_places(const Fabric& fabric, PortId port) {
  std::vector<BlockPlace> places(pkey_block_count(pkey_capacity(fabric, port)));
  for (std::size_t block = 0; block < places.size(); ++block) {
    places[block] = pkey_place(fabric, port, block);
  }
  return places;
}

PKeyTable empty_pkeys(const Fabric& fabric, PortId port) {
  return PKeyTable(pkey_capacity(fabric, port));
}

std::optional<PKeyTable> held_pkeys(const Fabric& fabric, PortId port, const Held& held) {
  PKeyTable table = empty_pkeys(fabric, port);
  for (std::size_t first = 0; first < table.size(); first += pkeys_per_block) {
    const Block* bytes = held.find(fabric, pkey_place(fabric, port, first / pkeys_per_block));
    if (bytes == nullptr) return std::nullopt;
    for (std::size_t i = 0; i < std::min(pkeys_per_block, table.size() - first); ++i) {
      table[first + i] = static_cast<PKey>((*bytes)[2 * i] << 8 | (*bytes)[2 * i + 1]);
    }
  }
  return table;
}

void append_pkey_writes(const Fabric& fabric, PortId port, const PKeyTable& table, const Held& held,
                        std::vector<BlockWrite>& writes) {
  for (std::size_t first = 0; first < table.size(); first += pkeys_per_block) {
    BlockWrite write{.place = pkey_place(fabric, port, first / pkeys_per_block)};
    const std::size_t count = std::min(pkeys_per_block, table.size() - first);
    // What a device shows past the end of its table must not look like a difference.
    const Block* found = count < pkeys_per_block ? held.find(fabric, write.place) : nullptr;
    if (found != nullptr) write.bytes = *found;
    for (std::size_t i = 0; i < count; ++i) {
      write.bytes[2 * i] = static_cast<std::uint8_t>(raw(table[first + i]) >> 8);
      write.bytes[2 * i + 1] = static_cast<std::uint8_t>(raw(table[first + i]));
    }
    writes.push_back(write);
  }
}

std::vector<PKey> place_keys(PKeyTable& table, std::span<const PKey> keys) {
  std::vector<bool> taken(table.size());
  std::vector<PKey> left{keys.begin(), keys.end()};
  claim_slots(table, taken, left, [](PKey slot, PKey key) { return slot == key; });
  claim_slots(table, taken, left,
              [](PKey slot, PKey key) { return partition_of(slot) == partition_of(key); });
  // A slot that is being vacated comes last: a queue pair may still hold its index.
  std::ranges::stable_partition(left, in_default_partition);
  claim_slots(table, taken, left, [](PKey slot, PKey) { return !is_valid(slot); });
  claim_slots(table, taken, left, [](PKey, PKey) { return true; });

  for (std::size_t index = 0; index < table.size(); ++index) {
    if (is_valid(table[index]) && !taken[index]) table[index] = PKey{};
  }
  if (!left.empty() && !table.empty() && in_default_partition(left.front()) &&
      std::ranges::none_of(table, in_default_partition)) {
    std::swap(table.back(), left.front());
  }
  return left;
}

}  // namespace weft::plan
