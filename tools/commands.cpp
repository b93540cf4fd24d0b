#include "tools/commands.hpp"

namespace weft {

Commands all_commands() {
  Commands commands;
  for (const auto make : {
           // Look
           devices_command,
           hosts_command,
           switches_command,
           links_command,
           topology_command,

           // Diagnose
           doctor_command,
           ping_command,
           reach_command,
           trace_command,
           counters_command,
           port_command,
           diff_command,

           // Ask the daemon
           status_command,
           sms_command,
           events_command,
           groups_command,
           partitions_command,
           path_command,
           sweep_command,
           reload_command,
           handover_command,
           drain_command,
           undrain_command,

           // The data plane
           perf_command,
           ipoib_command,
           srp_command,

           // Without hardware
           lab_command,
           route_command,
           config_command,
       }) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace weft
