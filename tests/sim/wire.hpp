// Carrying a packet from one port to whatever takes it at another. Internal to the simulator.
#pragma once

#include "tests/sim/network.hpp"

namespace weft::sim {

// The way is found at once; the packet arrives later, after `wait` and its time on the wire.
void transmit(Network& network, Port& from, Datagram datagram, Duration wait = {});

}  // namespace weft::sim
