// `weft handover`: chooses the successor, and keeps the host's other ports from taking the subnet
// straight back.
#pragma once

#include "sm/daemon/control_requests.hpp"

namespace weft::weftd {

// Throws Error, before it does anything, if the request names no other SM.
void hand_over_and_reply(const ServedPorts& ports, ServedPort& served,
                         const control::Request& request, const ReplyHandler& reply);

// The request that a master sends to the other SMs of its host. False for any other request.
bool take_standing_aside(ServedPort& served, const control::Request& request);

}  // namespace weft::weftd
