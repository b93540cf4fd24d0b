// Composes the shell script that sets one host up by an address plan. It is never run here.
#pragma once

#include <string>
#include <vector>

#include "tools/ipoib/host_setup.hpp"

namespace weft::ipoib {

// The tools that a script can be made for.
inline const std::vector<std::string> setup_tools{"ip", "nmcli", "networkd", "interfaces"};

// Running a script again, or after that of `ip`, does no harm. Throws Error if an interface has a
// name that is not safe in a script.
std::string setup_script(const HostSetup& setup, const std::string& tool);

}  // namespace weft::ipoib
