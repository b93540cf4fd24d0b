#include "fabric/memberships.hpp"

namespace weft {

std::optional<PKey> Memberships::key_in(PortId end_port, PKey partition) const {
  std::optional<PKey> found;
  for (const PKey key : table(end_port)) {
    if (!is_valid(key) || partition_of(key) != partition_of(partition)) continue;
    if (is_full_member(key)) return key;
    found = key;
  }
  return found;
}

bool Memberships::can_talk_in(PortId a, PortId b, PKey partition) const {
  const auto ours = key_in(a, partition);
  const auto theirs = key_in(b, partition);
  return ours && theirs && can_talk(*ours, *theirs);
}

std::optional<PKey> Memberships::common_key(PortId a, PortId b) const {
  for (const PKey ours : table(a)) {
    for (const PKey theirs : table(b)) {
      if (can_talk(ours, theirs)) return ours;
    }
  }
  return std::nullopt;
}

}  // namespace weft
