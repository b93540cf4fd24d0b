// Adds members to a partition's edit, or takes them out, and stores no more than that needs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"

namespace weft::partitions {

// Changes `own`, which overrides the config's members `below`, so that each port that the words
// select has this membership. Returns the words that select nothing. Throws Error.
std::vector<Problem> edit_members(const Fabric& fabric, const config::Partition& partition,
                                  std::span<const config::Member> below,
                                  std::vector<config::Member>& own,
                                  std::span<const std::string> words, config::Membership wanted);

}  // namespace weft::partitions
