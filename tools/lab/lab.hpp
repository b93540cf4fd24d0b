// Runs a simulated fabric: a simulator and its daemons, with all their files in one private folder.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/cli/command.hpp"
#include "tools/lab/simulator.hpp"

namespace weft::lab {

// pull, plug, on and console.
Commands simulator_commands();

class Lab {
 public:
  // Returns once the simulator has loaded the fabric. A cluster has a weftd on every host.
  Lab(const Fabric& fabric, bool as_cluster, const BlockedSignals& signals, Console& console);

  // Returns once the subnets are up.
  void start_daemons(const std::vector<std::string>& flags);
  // In the foreground, inside the lab. Returns its exit code.
  int run(const std::vector<std::string>& words);

  [[nodiscard]] const LabFolder& folder() const { return scratch_.folder; }
  // The node that programs in the lab seem to run on.
  [[nodiscard]] const std::string& host_name() const { return simulator_->hosts.front().name; }

 private:
  struct Scratch {
    Scratch();
    ~Scratch();
    LabFolder folder;
  };

  void require_simulator() const;
  void wait_for_subnet(const LabHost& host, Process& daemon) const;

  const BlockedSignals& signals_;
  Console& console_;
  std::vector<PortKey> cabled_ports_;  // of a cluster
  Scratch scratch_;
  std::unique_ptr<Simulator> simulator_;
  std::vector<std::unique_ptr<Process>> daemons_;  // one for each host
};

}  // namespace weft::lab
