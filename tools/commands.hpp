// Every command of `weft`.
#pragma once

#include "tools/cli/command.hpp"

namespace weft {

Commands all_commands();

// Look
std::unique_ptr<Command> devices_command();
std::unique_ptr<Command> hosts_command();
std::unique_ptr<Command> switches_command();
std::unique_ptr<Command> links_command();
std::unique_ptr<Command> topology_command();

// Diagnose
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> ping_command();
std::unique_ptr<Command> reach_command();
std::unique_ptr<Command> trace_command();
std::unique_ptr<Command> counters_command();
std::unique_ptr<Command> port_command();
std::unique_ptr<Command> diff_command();

// Ask the daemon
std::unique_ptr<Command> status_command();
std::unique_ptr<Command> sms_command();
std::unique_ptr<Command> events_command();
std::unique_ptr<Command> groups_command();
std::unique_ptr<Command> partitions_command();
std::unique_ptr<Command> path_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> reload_command();
std::unique_ptr<Command> handover_command();
std::unique_ptr<Command> drain_command();
std::unique_ptr<Command> undrain_command();

// The data plane
std::unique_ptr<Command> perf_command();
std::unique_ptr<Command> ipoib_command();
std::unique_ptr<Command> srp_command();

// Without hardware
std::unique_ptr<Command> lab_command();
std::unique_ptr<Command> route_command();
std::unique_ptr<Command> config_command();

}  // namespace weft
