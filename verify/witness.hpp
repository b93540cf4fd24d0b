// The slow half of the verifier: follows the routes that are in doubt and names what is wrong.
#pragma once

#include <string>
#include <string_view>

#include "verify/unicast.hpp"

namespace weft::verify {

// All of a verdict but its credit loops and dependencies. `suspects` is sorted.
Verdict explain_flaws(const Routes& routes, const Channels& channels,
                      std::span<const Lid> suspects);

// The first few of some problems of one kind, and a line that counts the rest.
std::vector<Problem> abridged(std::vector<Problem> problems);

// " and 3 more ports", or nothing.
std::string and_more(std::size_t count, std::string_view noun);

// "a port 1 -> b port 2 -> a".
std::string cycle_name(const Fabric& fabric, std::span<const PortId> exits);

}  // namespace weft::verify
