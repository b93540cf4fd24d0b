// Runs ibsim for a lab, and clears up after the programs that were attached to it.
#include <cerrno>
#include <filesystem>
#include <thread>
#include <utility>

#include <unistd.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fabric/addresses.hpp"
#include "fabric/names.hpp"
#include "tools/cli/source.hpp"
#include "tools/lab/services.hpp"
#include "tools/lab/simulated_fabric.hpp"
#include "tools/lab/simulator.hpp"

namespace weft::lab {
namespace {

namespace fs = std::filesystem;

class Ibsim final : public Simulator {
 public:
  Ibsim(const Fabric& fabric, LabFolder folder, const BlockedSignals& signals, Console& console);
  Ibsim(const Ibsim&) = delete;
  Ibsim& operator=(const Ibsim&) = delete;
  ~Ibsim() override;

  void tidy() override { attached_clients(); }

 private:
  std::string find_preload(const std::string& wrapper);
  void start_simulator(const std::string& program, const Fabric& fabric);
  // The process ids of the programs that are attached to the simulator, after freeing the client
  // slots of those that were killed, since it has only ten.
  std::vector<pid_t> attached_clients();
  void remove_stale_sysfs();

  LabFolder folder_;
  const BlockedSignals& signals_;
  Console& console_;
  std::vector<pid_t> killed_clients_;
};

Ibsim::Ibsim(const Fabric& fabric, LabFolder folder, const BlockedSignals& signals,
             Console& console)
    : folder_{std::move(folder)}, signals_{signals}, console_{console} {
  const std::string cure =
      "Install the simulator: on Debian and Ubuntu, `apt install ibsim-utils`.";
  const std::string program = needed_program("ibsim", cure);
  const std::string preload = find_preload(needed_program("ibsim-run", cure));
  const NodeId host = choose_host(fabric);
  hosts = {{.name = name_of(fabric, host), .folder = folder_.path}};
  environment = {"IBSIM_SOCKNAME=" + fs::path{folder_.path}.filename().string()};
  save_file(folder_.fabric(), to_simulator_file(fabric, host, console));
  start_simulator(program, fabric);

  environment.insert(environment.end(),
                     {"LD_PRELOAD=" + preload, "SIM_HOST=" + ibsim_id(fabric[host]),
                      "WEFT_SOCKET=" + hosts.front().socket(), "OSM_CACHE_DIR=" + folder_.path,
                      "OSM_TMP_DIR=" + folder_.path});
  // Naming the simulated adapter keeps it off any real one, whatever else goes wrong.
  daemon_flags = {"--ca", std::string{simulated_adapter}};
}

// Only the wrapper script knows where the simulator's library is.
std::string Ibsim::find_preload(const std::string& wrapper) {
  const std::string answer = folder_.path + "/preload";
  const auto child = start_service(
      {.words = {wrapper, "printenv", "LD_PRELOAD"}, .environment = {"LD_PRELOAD="}}, answer);
  while (!child->exit_code()) signals_.pause(10ms);
  // If the library does not load, the loader complains into the same file. Programs would then
  // run without it, and reach the real adapters.
  std::string library{trimmed(read_log(answer))};
  if (access(library.c_str(), R_OK) != 0)
    report_failure(wrapper, "has no library that loads", answer);
  fs::remove(answer);
  return library;
}

void Ibsim::start_simulator(const std::string& program, const Fabric& fabric) {
  constexpr std::size_t usual_lids = 30720;
  const bool many_lids =
      raw(Addresses::as_seen(fabric).top()) + fabric.end_ports().size() >= usual_lids;
  const auto with_room = [](std::size_t count) { return std::to_string(count + 64); };
  process = start_service(
      {.words = {program, "-s", "-N", with_room(fabric.nodes().size()), "-S",
                 with_room(fabric.switches().size()), "-P", with_room(fabric.ports().size()), "-L",
                 many_lids ? "49152" : std::to_string(usual_lids), folder_.fabric()},
       .environment = {environment.front(), "LD_PRELOAD="}},
      folder_.console_output(), folder_.console_input());
  console_.progress("Loading the fabric into ibsim");
  while (read_log(folder_.console_output()).find(ibsim_prompt) == std::string::npos) {
    if (process->exit_code())
      report_failure("ibsim", "did not load the fabric", folder_.console_output());
    signals_.pause(10ms);
  }
  attached_clients();  // it prompts once before it listens, and this is answered only after
}

std::vector<pid_t> Ibsim::attached_clients() {
  std::vector<pid_t> attached;
  const std::string answer = folder_.tell_simulator("Attached");
  for (const std::string_view line : lines_of(answer)) {
    const auto words = split(line, " :");  // Client 3: pid 1234 connected at …
    const auto pid = static_cast<pid_t>(
        words.size() > 3 && words[0] == "Client" ? parse_number(words[3]).value_or(0) : 0);
    if (pid <= 0) continue;
    if (kill(pid, 0) == 0 || errno != ESRCH) {
      attached.push_back(pid);
    } else {
      killed_clients_.push_back(pid);
      std::ignore = folder_.tell_simulator(fmt::format("X {}", words[1]));
    }
  }
  remove_stale_sysfs();
  return attached;
}

// A client that is killed leaves its made-up /sys behind.
void Ibsim::remove_stale_sysfs() {
  std::error_code ignored;
  for (const pid_t pid : std::exchange(killed_clients_, {})) {
    const fs::path stale = fmt::format("sys-{}", pid);
    if (fs::exists(stale / "sys/class/infiniband" / simulated_adapter, ignored)) {
      fs::remove_all(stale, ignored);
    }
  }
}

Ibsim::~Ibsim() {
  if (process->exit_code()) return;
  // What was left running in the background would wait for the simulator for ever.
  try {
    const Time deadline = Time::clock::now() + 1s;
    for (const pid_t pid : attached_clients()) kill(pid, SIGTERM);
    while (!attached_clients().empty() && Time::clock::now() < deadline)
      std::this_thread::sleep_for(10ms);
    for (const pid_t pid : attached_clients()) {
      kill(pid, SIGKILL);
      killed_clients_.push_back(pid);
    }
    remove_stale_sysfs();
  } catch (const Error& error) {
    console_.warn(error.problem());
  }
}

}  // namespace

std::unique_ptr<Simulator> start_ibsim(const Fabric& fabric, const LabFolder& folder,
                                       const BlockedSignals& signals, Console& console) {
  return std::make_unique<Ibsim>(fabric, folder, signals, console);
}

std::string ibsim_id(const Node& node) {
  const char kind = node.is_switch() ? 'S' : node.info.kind == NodeKind::router ? 'R' : 'H';
  return fmt::format("{}-{:016x}", kind, raw(node.guid()));
}

}  // namespace weft::lab
