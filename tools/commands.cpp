#include "tools/commands.hpp"

namespace weft {

Commands all_commands() {
  Commands commands;
  for (const auto make : {
           // Look
           hosts_command,
           switches_command,
           links_command,

           // Diagnose

           // Ask the daemon

           // The data plane

           // Without hardware
           route_command,
           config_command,
       }) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace weft
