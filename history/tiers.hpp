// Adds records to the tiers, sums them into coarser ones, and deletes the oldest.
#pragma once

#include <string>

#include "history/record.hpp"

namespace weft::history {

struct Limits {
  Milliseconds age{};
  std::int64_t bytes{};
};

struct Extent {
  Tick first_tick{}, tick{};
  WallTime since, until;
};

// Call these within a transaction.

// If the record begins a new period of the next tier, those of the last period are summed first.
void add_record(const Database& database, Tier tier, const std::string& subnet, Extent extent,
                std::string_view bytes);
// Deletes what is too old, and then the oldest of each tier that has more than its part of the
// space. No record goes before it has been summed.
void thin_out(const Database& database, Tick now, Limits limits);

}  // namespace weft::history
