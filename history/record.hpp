// Packs the counts of many ports into the bytes of one record.
//
// An entry is a varint of the step from the last entry's link id and a bit for each count that
// follows, and then those counts as varints. A count of 0 is left out. Times are nearly the same
// for all ports, so they are given as differences from the last entry's. A CRC-32 ends the record,
// because SQLite does not notice damage inside a value.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "history/format.hpp"
#include "mad/performance.hpp"

namespace weft::history {

// A port together with its peer, so a port that is cabled anew gets another.
using LinkId = std::uint32_t;

inline constexpr std::size_t error_kinds = raw(mad::Counter::transmit_wait);

// In a record of errors they are indexed by mad::Counter, and in one of traffic by TrafficCount.
using Counts = std::array<std::uint64_t, error_kinds>;

enum TrafficCount : std::uint8_t {
  sent_bytes,
  received_bytes,
  wait_ticks,
  bytes_milliseconds,  // for which the bytes are known
  wait_milliseconds,
  saturated_samples,  // in which a counter of the cable's errors could count no further
  traffic_counts
};

// Whether errors of this kind speak of the port's own cable.
constexpr bool blames_cable(mad::Counter counter) {
  using enum mad::Counter;
  return counter <= receive_errors || counter == link_integrity_errors ||
         counter == buffer_overruns;
}

constexpr std::size_t counts_in(Tier tier) {
  return holds_traffic(tier) ? std::size_t{traffic_counts} : error_kinds;
}

class RecordPacker {
 public:
  explicit RecordPacker(Tier tier) : tier_{tier} {}

  // In ascending order of ids, which start at 1.
  void add(LinkId link, const Counts& counts);
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string finish() &&;

 private:
  Tier tier_;
  std::string bytes_;
  LinkId last_link_{};
  Counts last_{};
};

// Calls `visit` for each entry. False if the record is damaged, or has an id above `last_link`.
bool unpack_record(Tier tier, std::string_view bytes, LinkId last_link,
                   const std::function<void(LinkId, const Counts&)>& visit);

}  // namespace weft::history
