// Writes the policy of a config as the TOML that would give it, for `weft policy`.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace weft::config {

// What a TOML file cannot hold is named in comments.
std::vector<std::string> policy_as_toml(const Config& config);

}  // namespace weft::config
