// Runs the strict simulator for a lab.
#include <filesystem>

#include <unistd.h>

#include "base/text.hpp"
#include "fabric/formats/dump.hpp"
#include "tools/cli/source.hpp"
#include "tools/lab/services.hpp"
#include "tools/lab/simulator.hpp"

namespace weft::lab {
namespace {

// Where it is once installed, or else in a build tree. Empty if it is in neither.
std::string strict_simulators_folder() {
  for (const char* place : {"libexec/weft", "tests"}) {
    const std::filesystem::path folder = std::filesystem::path{own_folder()}.parent_path() / place;
    if (access((folder / "weft-sim").c_str(), X_OK) == 0) return folder;
  }
  return "";
}

// If the library did not load, programs would run without it, and reach the real adapters.
void require_simulated_adapter(const Simulator& simulator, const LabFolder& folder,
                               const BlockedSignals& signals) {
  const std::string answer = folder.path + "/preload";
  const auto child = start_service(
      {.words = {"cat", std::string{strict_adapter_file}}, .environment = simulator.environment},
      answer);
  while (!child->exit_code()) signals.pause(10ms);
  if (*child->exit_code() != 0) report_failure("weft-sim", "has no library that loads", answer);
  std::filesystem::remove(answer);
}

}  // namespace

bool has_strict_simulator() { return !strict_simulators_folder().empty(); }

std::unique_ptr<Simulator> start_strict_simulator(const Fabric& fabric, const LabFolder& folder,
                                                  const BlockedSignals& signals) {
  const std::string programs = strict_simulators_folder();
  auto simulator = std::make_unique<Simulator>();
  save_file(folder.fabric(), to_ibnetdiscover(fabric));
  simulator->hosts = folder.hosts(read_dump(folder.fabric()).fabric);
  std::filesystem::create_directory(folder.other_hosts());
  for (const LabHost& host : simulator->hosts) std::filesystem::create_directory(host.folder);

  simulator->process = start_service({.words = {programs + "/weft-sim", folder.fabric()},
                                      .environment = {"LD_PRELOAD=", "TMPDIR=" + folder.path}},
                                     folder.console_output(), folder.console_input());
  // Once it listens, it prints the variable that leads to its socket.
  std::string said;
  const Time deadline = Time::clock::now() + 1min;
  while (!said.starts_with("WEFT_SIM_SOCKET=") || !said.ends_with('\n')) {
    if (simulator->process->exit_code() || Time::clock::now() > deadline) {
      report_failure("weft-sim", "did not load the fabric", folder.console_output());
    }
    signals.pause(10ms);
    said = read_log(folder.console_output());
  }
  simulator->environment = simulator->hosts.front().environment();
  simulator->environment.emplace_back(trimmed(said));
  simulator->environment.push_back("LD_PRELOAD=" + programs + "/libweft-sim-umad.so");
  require_simulated_adapter(*simulator, folder, signals);
  return simulator;
}

}  // namespace weft::lab
