// Asks the local weftd. Where there is none, the error names the host on which the master runs.
#pragma once

#include <cstdint>
#include <vector>

#include "config/config.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/cli/source.hpp"

namespace weft {

// For a command that only a daemon can carry out. Throws Error, as control::ask() does.
control::Reply ask_weftd(const DaemonTarget& target, const control::Request& request,
                         Duration timeout, Console& console);

// The defaults, if this user may not read the config.
config::Keys keys_of_local_config();
// The local ports that the request chooses.
FabricSource source_for_request(const control::Request& request, std::uint64_t m_key);
// The SMs of the ports that show IsSM, in the order of their GUIDs.
std::vector<KnownSm> read_sms(const SeenSubnet& seen, Console& console);

}  // namespace weft
