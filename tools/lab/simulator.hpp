// The two simulators that a lab can run on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/process.hpp"
#include "tools/cli/console.hpp"
#include "tools/lab/lab_folder.hpp"
#include "tools/lab/signals.hpp"

namespace weft::lab {

class Simulator {
 public:
  virtual ~Simulator() = default;

  // Called twice a second while a command runs in the lab.
  virtual void tidy() {}

  std::unique_ptr<Process> process;
  std::vector<LabHost> hosts;             // the first is the shell's own
  std::vector<std::string> environment;   // that puts a program on the first host
  std::vector<std::string> daemon_flags;  // that each weftd needs
};

// These return once the simulator has loaded the fabric, and throw Error.

// It takes any fabric, but attaches a program only to port 1 of one host.
std::unique_ptr<Simulator> start_ibsim(const Fabric& fabric, const LabFolder& folder,
                                       const BlockedSignals& signals, Console& console);
// It gives each host all its ports.
std::unique_ptr<Simulator> start_strict_simulator(const Fabric& fabric, const LabFolder& folder,
                                                  const BlockedSignals& signals);

// It is built and installed only on request.
bool has_strict_simulator();

// "H-0002c90300000010": what ibsim calls a node.
std::string ibsim_id(const Node& node);

}  // namespace weft::lab
