// Times as people type and read them, in the local time zone.
#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace weft::history {

struct Period {
  WallTime since, until;

  bool operator==(const Period&) const = default;
};

inline constexpr Period all_time{WallTime::min(), WallTime::max()};

// From the values of --since and --until. An end that is not given is that of all_time. Throws
// Error. docs/history.md lists the forms.
Period parse_period(std::string_view since, std::string_view until, WallTime now);

std::string local_text(WallTime time);  // 2031-03-09 14:05:59
// "2031-03-09 14:05:59 to 15:00:00", with the second date too if it differs.
std::string local_text(Period period);
std::string length_text(std::chrono::milliseconds length);  // 45 s, 12 min, 3 h 5 min, 2 d 1 h

}  // namespace weft::history
