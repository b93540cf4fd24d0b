// Finds out who is behind a request on the control socket, for the events that say who asked.
#pragma once

#include <sys/types.h>

#include "control/messages.hpp"
#include "sm/daemon/served_ports.hpp"

namespace weft::weftd {

// The user database may be on the network, so this must not run on the event loop.
std::string user_name(uid_t user);
// As the fabric knows this host, or else as the kernel does.
std::string own_host_name(const ServedPorts& ports);

}  // namespace weft::weftd
