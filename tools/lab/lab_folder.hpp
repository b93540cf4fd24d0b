// The files of a running lab, through which the programs inside it reach its simulator and daemons.
#pragma once

#include <string>
#include <vector>

#include "fabric/fabric.hpp"

namespace weft::lab {

// A simulated host on which the lab runs a weftd.
struct LabHost {
  std::string name;
  std::vector<Guid> adapters;
  std::string folder;  // its weftd's state

  [[nodiscard]] std::string socket() const { return folder + "/weftd.sock"; }
  [[nodiscard]] std::string daemon_log() const { return folder + "/weftd.log"; }
  // What makes a program inside a cluster's lab run on this host.
  [[nodiscard]] std::vector<std::string> environment() const;
  // Requests a heavy sweep, and waits for it. False if weftd is not running, or is not the master.
  [[nodiscard]] bool sweep() const;
};

struct LabFolder {
  std::string path;

  // From WEFT_LAB. Throws Error outside a lab.
  static LabFolder of_this_shell();

  [[nodiscard]] std::string fabric() const { return path + "/fabric.net"; }
  [[nodiscard]] std::string config() const { return path + "/weftd.toml"; }
  [[nodiscard]] std::string other_hosts() const { return path + "/hosts"; }
  [[nodiscard]] std::string console_input() const { return path + "/simulator.in"; }
  [[nodiscard]] std::string console_output() const { return path + "/simulator.out"; }

  // It runs a switchless cluster on the strict simulator, and not a subnet on ibsim.
  [[nodiscard]] bool is_cluster() const;
  [[nodiscard]] std::string simulator_name() const { return is_cluster() ? "weft-sim" : "ibsim"; }
  // The hosts of a cluster, given the fabric as it was loaded. The first is the shell's own.
  [[nodiscard]] std::vector<LabHost> hosts(const Fabric& loaded) const;

  // Types one line at the simulator's console, and returns what it printed. Throws Error if it is
  // gone.
  [[nodiscard]] std::string tell_simulator(const std::string& command) const;
};

// The shell that a person gets in the lab, or on one of its hosts.
std::string users_shell();

inline constexpr std::string_view ibsim_prompt = "sim> ";

}  // namespace weft::lab
