// Plants the values of cables and boxes, rising counters, and the redirection of counters.
#pragma once

#include <string_view>

#include "tests/sim/network.hpp"

namespace weft::sim {

// Whether an end of a cable is in the port, even if its other end has been pulled.
bool holds_cable(const Port& port);
// The cable that is or was in the port, which both ends share. Until a test changes it, it is
// optical between switches and copper to an adapter, with a serial number of its own.
Cable& cable_at(Port& port);

// SymbolErrorCounter rises at whichever port holds this end of the cable, while its link is up.
void set_cable_errors(Network& network, Port& end, double per_second);
// The counter rises at this port, whatever its cable. The name is perfquery's.
void raise_counter(Network& network, Port& port, std::string_view name, double per_second);
// Adds what the rising counters have gained since the last call.
void accrue_counters(const Network& network, Port& port);

// For the agent of an end port. `to` must have no other agent at that queue pair.
void redirect_counters(Port& end_port, const Redirect& redirect);

// These take the console's NAME=VALUE, and return false if they do not understand it.
bool set_cable_value(Network& network, Port& port, std::string_view setting);
bool set_box_value(Network& network, Device& device, std::string_view setting);

}  // namespace weft::sim
