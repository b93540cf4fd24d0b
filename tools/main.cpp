// The `weft` program, and the one table of its commands. The help, the shell completion and the
// man pages are all made from this table.
#include "mad/umad_transport.hpp"
#include "tools/cli/command.hpp"

// Calls NAME_command(), which the command's own folder defines.
#define COMMAND(name)                                 \
  [] {                                                \
    extern std::unique_ptr<Command> name##_command(); \
    return name##_command();                          \
  }

namespace weft {

static std::vector<Topic> all_commands() {
  return {
      {.heading = "Inspect the fabric",
       .commands = {COMMAND(devices), COMMAND(hosts), COMMAND(switches), COMMAND(links),
                    COMMAND(cables), COMMAND(topology)}},
      {.heading = "Diagnose faults",
       .commands = {COMMAND(doctor), COMMAND(ping), COMMAND(reach), COMMAND(trace),
                    COMMAND(counters), COMMAND(port), COMMAND(diff)}},
      {.heading = "Query and control weftd",
       .commands = {COMMAND(status), COMMAND(sms), COMMAND(events), COMMAND(groups),
                    COMMAND(policy), COMMAND(partitions), COMMAND(leases), COMMAND(path),
                    COMMAND(sweep), COMMAND(reload), COMMAND(handover), COMMAND(drain),
                    COMMAND(undrain), COMMAND(forget)}},
      {.heading = "Use the data plane",
       .commands = {COMMAND(perf), COMMAND(ipoib), COMMAND(srp)},
       .needs_real_adapters = true},
      {.heading = "Work without hardware",
       .commands = {COMMAND(lab), COMMAND(route), COMMAND(config)}},
  };
}

}  // namespace weft

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  weft::Console console;
  const weft::Exit exit = weft::run_command_line(weft::all_commands(), words, console);
  return weft::mad::exit_surely(static_cast<int>(exit));
}
