// The agents on QP1 that need no program: performance and device management.
#pragma once

#include <string_view>

#include "tests/sim/datagram.hpp"
#include "tests/sim/network.hpp"

namespace weft::sim {

// Carries out a Get or Set in place and returns its status, which is 0x000C for other classes.
// With no status there is no reply.
std::optional<std::uint16_t> serve(Network& network, Port& end_port, Message& message);

// Whether Port::counters can have this name.
bool is_counter(std::string_view name);

// The counter takes this value once it has next been read, as if it changed between two samples.
void set_next_count(Port& port, std::string_view name, std::uint64_t value);

}  // namespace weft::sim
