// A request that one weftd passes to another in band, and its reply: a version, and then the
// message as it is on the control socket.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "control/messages.hpp"

namespace weft::control {

std::string encode_passed(const Request& request);
std::string encode_passed(const Reply& reply);

// These take any bytes, and give nothing for those that are no such message.
std::optional<Request> decode_passed_request(std::string_view body);
std::optional<Reply> decode_passed_reply(std::string_view body);

}  // namespace weft::control
