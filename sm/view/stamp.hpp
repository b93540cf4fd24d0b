// A stamp says how far a master has changed its subnet. Weft SMs put theirs in the reserved bytes
// of the SMInfo polls between them, which go by directed route and so work while LFTs are broken.
#pragma once

#include <cstdint>
#include <optional>

#include "ib/attributes.hpp"

namespace weft::view {

struct Stamp {
  std::uint64_t epoch{};  // differs each time that an SM becomes the master; 0 before the first
  // Each count rises before the master changes that part.
  std::uint32_t subnet{};  // PortStateChange, or any setting or table but the MFTs
  std::uint32_t multicast{};
  std::uint32_t registrations{};
  bool is_copying{};  // in a standby's response: its copy is about to catch up with the master

  bool operator==(const Stamp&) const = default;
};

// `sm_info` is the data of a Get(SMInfo) or of its response.
void put_stamp(Block& sm_info, const Stamp& stamp);
std::optional<Stamp> stamp_in(const Block& sm_info);

}  // namespace weft::view
