#include "fabric/block_pool.hpp"

#include <functional>
#include <string_view>

namespace weft {

BlockPool::Id BlockPool::add(const Block& bytes) {
  constexpr std::size_t hashes = 16'384;
  if (recent_.empty()) recent_.resize(hashes);
  const std::string_view text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  Id& id = recent_[std::hash<std::string_view>{}(text) % hashes];
  if (id == Id::none || entry(id).uses == 0 || entry(id).bytes != bytes) {
    if (free_.empty()) {
      entries_.emplace_back();
      free_.push_back(static_cast<Id>(entries_.size()));
    }
    id = free_.back();
    free_.pop_back();
    entry(id).bytes = bytes;
  }
  ++entry(id).uses;
  return id;
}

void BlockPool::release(Id id) {
  if (id != Id::none && --entry(id).uses == 0) free_.push_back(id);
}

}  // namespace weft
