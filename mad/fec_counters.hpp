// The standard's counters of forward error correction (FEC), in PortExtendedSpeedsCounters.
#pragma once

#include <functional>
#include <optional>

#include "mad/performance.hpp"
#include "mad/smp.hpp"

namespace weft::mad {

struct FecCounters {
  bool reed_solomon{};
  Reading corrected_blocks, uncorrectable_blocks;  // of all lanes
  std::optional<Reading> corrected_symbols;        // with Reed-Solomon only
};

// PortInfoExtended tells which of its two layouts the attribute has.
bool has_port_info_extended(const PortInfo& port);
Request get_port_info_extended(const Agent& agent, PortNumber port);
bool uses_reed_solomon(const Block& port_info_extended);

// `answered` is false if the agent was silent or busy.
void ask_fec_counters(Batch& batch, PerformanceAgent agent, const CounterSupport& support,
                      PortNumber port, bool reed_solomon,
                      std::function<void(std::optional<FecCounters>, bool answered)> done);

}  // namespace weft::mad
