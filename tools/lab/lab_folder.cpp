#include "tools/lab/lab_folder.hpp"

#include <algorithm>
#include <optional>
#include <thread>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "control/client.hpp"
#include "fabric/hosts.hpp"
#include "tools/cli/source.hpp"
#include "tools/lab/services.hpp"

namespace weft::lab {
namespace {

std::optional<std::string> answer_of_ibsim(const std::string& output) {
  const auto end = output.find(ibsim_prompt);
  return end == std::string::npos ? std::nullopt : std::optional{output.substr(0, end)};
}

// It ends each answer with a line that is "ok", or an error.
std::optional<std::string> answer_of_strict_simulator(const std::string& output) {
  if (output.starts_with("error: ") && output.ends_with('\n')) return output;
  if (output != "ok\n" && !output.ends_with("\nok\n")) return std::nullopt;
  return output.substr(0, output.size() - 3);
}

}  // namespace

std::vector<std::string> LabHost::environment() const {
  return {fmt::format("WEFT_SIM_HOST={}", fmt::join(adapters, ",")), "WEFT_SOCKET=" + socket(),
          "OSM_CACHE_DIR=" + folder, "OSM_TMP_DIR=" + folder};
}

bool LabHost::sweep() const {
  try {
    const control::Reply reply = control::ask(socket(), {.command = "sweep"}, 5min);
    return std::ranges::any_of(reply.subnets, [](const auto& subnet) { return !subnet.refusal; });
  } catch (const Error&) {
    return false;
  }
}

LabFolder LabFolder::of_this_shell() {
  if (!is_in_lab()) {
    throw Error{{.code = "lab-absent",
                 .place = "weft lab",
                 .fault = "can change only a simulated subnet, and this shell is not in one",
                 .cure = "Start one with `weft lab`."}};
  }
  return {environment_value("WEFT_LAB")};
}

bool LabFolder::is_cluster() const { return access(other_hosts().c_str(), F_OK) == 0; }

// The folders go by number, as a socket's path has to be short.
std::vector<LabHost> LabFolder::hosts(const Fabric& loaded) const {
  const Hosts machines{loaded};
  const Host* own =
      loaded.origin() == no_port ? nullptr : machines.of(loaded[loaded.origin()].node);
  std::vector<LabHost> all;
  for (const Host& machine : machines.all()) {
    LabHost host{.name = name_of(loaded, machine),
                 .folder = fmt::format("{}/{}", other_hosts(), all.size() + 1)};
    for (const NodeId node : machine.adapters) host.adapters.push_back(loaded[node].guid());
    all.insert(&machine == own ? all.begin() : all.end(), std::move(host));
  }
  if (!all.empty()) all.front().folder = path;
  return all;
}

std::string LabFolder::tell_simulator(const std::string& command) const {
  const Descriptor input{open(console_input().c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
  // Under the lock, all that is in the output is the answer to this line.
  const std::string line = command + '\n';
  const bool sent = input && flock(input.get(), LOCK_EX) == 0 &&
                    truncate(console_output().c_str(), 0) == 0 &&
                    write(input.get(), line.data(), line.size()) == std::ssize(line);
  for (const Time deadline = Time::clock::now() + 30s; sent && Time::clock::now() < deadline;) {
    const std::string output = read_log(console_output());
    const auto answer = is_cluster() ? answer_of_strict_simulator(output) : answer_of_ibsim(output);
    if (answer) return *answer;
    if (output.find("ibpanic: ") != std::string::npos) break;
    std::this_thread::sleep_for(1ms);
  }
  if (read_log(console_output()).find("ibpanic: ") != std::string::npos) {
    report_failure("ibsim", "ended", console_output());
  }
  throw Error{
      {"lab-failed", simulator_name(), "does not answer", "Leave the lab, and start it again."}};
}

std::string users_shell() {
  const std::string shell = environment_value("SHELL");
  return shell.empty() ? "/bin/sh" : shell;
}

}  // namespace weft::lab
