// Explains the result of the election, from what each SM's SMInfo says.
#pragma once

#include <string>
#include <vector>

#include "ib/attributes.hpp"

namespace weft::discovery {

std::string why_master(const std::vector<KnownSm>& managers);

}  // namespace weft::discovery
