// Performance management agents that are served at another address. Internal to the simulator.
#pragma once

#include "tests/sim/network.hpp"

namespace weft::sim {

// Answers or drops a request that is for such an agent, at either address. False for any other.
bool serve_redirected(Network& network, Port& at, Datagram& datagram);

}  // namespace weft::sim
