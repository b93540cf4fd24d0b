// Reads a switch's label, firmware, temperature and fans in band, so also those of an unmanaged
// switch. It only reads. What a switch lacks, refuses or does not answer stays empty.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "discovery/discovery.hpp"
#include "mad/switch_registers.hpp"

namespace weft::discovery {

enum class FanState : std::uint8_t { unknown, ok, too_slow, too_fast };

struct Fan {
  unsigned tachometer{};
  std::optional<unsigned> rpm;
  FanState state{};
};

struct SwitchHealth {
  mad::SystemLabel label;
  mad::Firmware firmware;
  std::optional<mad::Temperature> temperature;
  std::optional<std::vector<Fan>> fans;
};

// Gives each of these switches an entry. `found` must outlast the batch.
void read_switch_health(mad::Batch& batch, const Fabric& fabric, std::span<const NodeId> switches,
                        const Discovery& routes, std::map<NodeId, SwitchHealth>& found);

}  // namespace weft::discovery
