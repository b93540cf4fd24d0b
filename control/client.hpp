// The client side of the control socket. A host may run several weftd, and a request goes to all.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "control/messages.hpp"

namespace weft::control {

// The first daemon listens at the path itself, and further ones at PATH.2, PATH.3 and so on.
std::vector<std::string> socket_paths(const std::string& socket);
// Beside each is another for daemon.socket_read_group, if that is set.
std::string readers_socket(const std::string& path);

// Asks every daemon that listens there, and merges the replies. Throws Error: no-daemon,
// no-permission, no-answer, or what the daemon found wrong with the request.
Reply ask(const std::string& socket, const Request& request, Duration timeout = 10s);

// Each daemon's reply as it came, for one that has more fields than a Reply.
std::vector<std::string> ask_each(const std::string& socket, const Request& request,
                                  Duration timeout);

// Calls the handler for the past events and then for each new one, until the daemons have exited.
void follow_events(const std::string& socket, Request request,
                   const std::function<void(const PastEvent&)>& handler);

}  // namespace weft::control
