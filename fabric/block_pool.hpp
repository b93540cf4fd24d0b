// Holds table blocks, and shares one copy among equal ones. Most devices have the same P_Keys, and
// the switches of one tier of a fat-tree have nearly the same LFT.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "ib/attributes.hpp"

namespace weft {

class BlockPool {
 public:
  enum class Id : std::uint32_t { none };

  // Null for Id::none.
  [[nodiscard]] const Block* find(Id id) const {
    return id == Id::none ? nullptr : &entries_[raw(id) - 1].bytes;
  }
  // The id is valid until it has been released as often as it was added.
  Id add(const Block& bytes);
  void release(Id id);
  // How many copies are held.
  [[nodiscard]] std::size_t size() const { return entries_.size() - free_.size(); }

 private:
  struct Entry {
    Block bytes{};
    std::uint32_t uses{};
  };

  Entry& entry(Id id) { return entries_[raw(id) - 1]; }

  std::deque<Entry> entries_;
  std::vector<Id> free_;
  // The last block that was added with each hash. An index of all blocks would find a few more
  // equal ones, but would cost much where no two are equal.
  std::vector<Id> recent_;
};

}  // namespace weft
