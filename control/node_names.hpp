// The reply to the request "names": the node name map that the daemon goes by.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ib/name_map.hpp"

namespace weft::control {

std::string encode_names(const NameMap& names, std::string_view version);
// Nothing for a refusal, which is what a released weftd answers.
std::optional<NameMap> decode_names(std::string_view line);

}  // namespace weft::control
