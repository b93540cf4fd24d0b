// Shows cables as lines, in detail, or as JSON.
#pragma once

#include <span>

#include "discovery/cables.hpp"
#include "tools/cli/console.hpp"

namespace weft {

struct ListedCable {
  const Fabric* fabric{};
  PortId from{};
  PortId to = no_port;
  discovery::CableEnd from_end, to_end;
};

void print_cable_lines(std::span<const ListedCable> cables, Console& console);
void print_cable_details(const ListedCable& cable, Console& console);
Json cable_json(const ListedCable& cable);

std::optional<discovery::CableIdentity> identity_of_end(const discovery::CableEnd& end);
// Whether either end tells what is plugged in, or that nothing is.
bool is_described(const ListedCable& cable);

}  // namespace weft
