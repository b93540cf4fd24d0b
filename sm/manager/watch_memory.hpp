// What the watch keeps across restarts. A master stores and shares it with the rest of its state,
// so that its successor neither raises a finding again nor fails to clear it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "ib/link.hpp"
#include "ib/problem.hpp"

namespace weft::watch {

using LinkEnds = std::array<PortKey, 2>;  // the lower key first

// A link that has run faster than it does.
struct SlowedLink {
  LinkEnds ends;
  LinkMode best;

  bool operator==(const SlowedLink&) const = default;
};

// Where a cable has had errors.
struct FaultyCable {
  LinkEnds ends;
  std::string place, part, serial;

  bool operator==(const FaultyCable&) const = default;
};

// One that has not been cleared yet.
struct RaisedFinding {
  Problem what;      // as its event had it
  bool is_listed{};  // in the status

  bool operator==(const RaisedFinding&) const = default;
};

struct Memory {
  std::vector<RaisedFinding> raised;
  std::vector<SlowedLink> slowed;
  std::vector<FaultyCable> faulty;  // the oldest first

  bool operator==(const Memory&) const = default;
};

// As one line of JSON. Decoding throws JsonError.
std::string encode_memory(const Memory& memory);
Memory decode_memory(std::string_view text);

}  // namespace weft::watch
