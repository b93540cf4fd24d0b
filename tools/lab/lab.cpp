#include "tools/lab/lab.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <optional>
#include <thread>

#include <sys/stat.h>
#include <unistd.h>

#include "control/client.hpp"
#include "tools/lab/cluster_wait.hpp"
#include "tools/lab/services.hpp"

namespace weft::lab {
namespace {

namespace fs = std::filesystem;

// Our programs come first. weftd is beside weft in a build tree, and in sbin once installed.
void extend_path() {
  const fs::path bin = own_folder();
  const std::string path = fmt::format("{}:{}/sbin:{}:/usr/sbin", bin.string(),
                                       bin.parent_path().string(), environment_value("PATH"));
  setenv("PATH", path.c_str(), 1);
}

bool has_settled(const control::Reply& reply) {
  return std::ranges::any_of(reply.subnets, [](const control::SubnetReport& subnet) {
    return subnet.health == "up" || subnet.health == "degraded" || subnet.health == "down";
  });
}

// Why weftd has no port with a link. Nothing in a lab changes that while it starts.
std::optional<Problem> why_idle(const control::Reply& reply) {
  for (const control::SubnetReport& subnet : reply.subnets) {
    if (subnet.health != "waiting") return std::nullopt;
    if (!subnet.problems.empty()) return subnet.problems.front();
  }
  return reply.problems.empty() ? std::nullopt : std::optional{reply.problems.front()};
}

}  // namespace

Lab::Scratch::Scratch() {
  constexpr std::size_t longest_parent = 64;  // a socket's path has to be short
  std::string parent = environment_value("TMPDIR");
  if (!parent.starts_with('/') || parent.size() > longest_parent) parent = "/tmp";
  folder.path = parent + "/weft-lab-XXXXXX";
  if (mkdtemp(folder.path.data()) == nullptr) {
    throw Error{{"lab-failed", parent,
                 fmt::format("cannot hold a new folder ({})", std::strerror(errno)),
                 "Set TMPDIR to a folder that you can write to."}};
  }
}

Lab::Scratch::~Scratch() {
  // A program that is just ending may still be making or removing files in it.
  std::error_code failure;
  for (int tries = 0; tries < 50; ++tries) {
    fs::remove_all(folder.path, failure);
    if (!failure) return;
    std::this_thread::sleep_for(20ms);
  }
}

Lab::Lab(const Fabric& fabric, bool as_cluster, const BlockedSignals& signals, Console& console)
    : signals_{signals}, console_{console} {
  save_file(folder().config(), "# The lab's weftd reads this file again on `weft reload`.\n");
  mkfifo(folder().console_input().c_str(), 0600);
  simulator_ = as_cluster ? start_strict_simulator(fabric, folder(), signals)
                          : start_ibsim(fabric, folder(), signals, console);
  simulator_->environment.push_back("WEFT_LAB=" + folder().path);
  extend_path();
  if (!as_cluster) return;
  for (const PortId port : fabric.ports()) {
    if (fabric[port].is_cabled()) cabled_ports_.push_back(fabric.key(port));
  }
}

void Lab::require_simulator() const {
  if (!simulator_->process->exit_code()) return;
  report_failure(folder().simulator_name(), "ended", folder().console_output());
}

void Lab::start_daemons(const std::vector<std::string>& flags) {
  const std::string program = needed_program("weftd", "Install it beside weft.");
  const std::vector<LabHost>& hosts = simulator_->hosts;
  for (const LabHost& host : hosts) {
    Launch launch{.words = {program, "--config", folder().config(), "--state-dir", host.folder,
                            "--socket", host.socket()},
                  .environment = simulator_->environment};
    std::ranges::copy(simulator_->daemon_flags, std::back_inserter(launch.words));
    std::ranges::copy(flags, std::back_inserter(launch.words));
    if (folder().is_cluster()) {
      std::ranges::copy(host.environment(), std::back_inserter(launch.environment));
    }
    launch.environment.emplace_back("NOTIFY_SOCKET=");
    daemons_.push_back(start_service(std::move(launch), host.daemon_log()));
  }
  console_.progress("Bringing the subnet up");
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const auto is_own = [&](PortKey port) {
      return std::ranges::count(hosts[at].adapters, port.node) > 0;
    };
    if (cabled_ports_.empty() || std::ranges::any_of(cabled_ports_, is_own)) {
      wait_for_subnet(hosts[at], *daemons_[at]);
    }
  }
  if (cabled_ports_.empty()) return;
  wait_for_cluster(
      hosts, cabled_ports_, /*plugged=*/true, [&](Duration time) { signals_.pause(time); },
      console_);
}

void Lab::wait_for_subnet(const LabHost& host, Process& daemon) const {
  constexpr unsigned most_idle_replies = 100;
  unsigned idle_replies = 0;
  for (const Time deadline = Time::clock::now() + 5min; Time::clock::now() < deadline;) {
    signals_.pause(20ms);
    require_simulator();
    if (daemon.exit_code()) report_failure("weftd", "ended", host.daemon_log());
    control::Reply reply;
    try {
      reply = control::ask(host.socket(), {.command = "status"}, 1s);
    } catch (const Error&) {
      continue;  // it is not listening yet
    }
    if (has_settled(reply)) return;
    const std::optional<Problem> idle = why_idle(reply);
    idle_replies = idle ? idle_replies + 1 : 0;
    if (idle && idle_replies >= most_idle_replies) {
      throw Error{{"lab-failed", "weftd",
                   fmt::format("has no subnet to bring up: {} {}", idle->place, idle->fault),
                   "Give --no-sm to start the lab without it."}};
    }
  }
  report_failure("weftd", "did not bring the subnet up", host.daemon_log());
}

int Lab::run(const std::vector<std::string>& words) {
  // ibsim's library keeps a made-up /sys in the current folder.
  const bool can_stay = folder().is_cluster() || access(".", W_OK) == 0;
  if (!can_stay)
    console_.note(fmt::format("This folder is read-only, so the lab runs in {}.", folder().path));
  console_.flush();
  std::optional<Process> child;
  try {
    child.emplace(Launch{.words = words,
                         .environment = simulator_->environment,
                         .directory = can_stay ? "" : folder().path,
                         .dies_with_parent = true});
  } catch (const std::system_error& error) {
    console_.fail(cannot_run(words.front(), error));
    return command_not_found;
  }
  try {
    while (!child->exit_code()) {
      signals_.pause(500ms, true);
      require_simulator();
      simulator_->tidy();
    }
  } catch (const Interrupted& interrupted) {
    // An interactive shell ends only on SIGHUP.
    child->stop(isatty(STDIN_FILENO) == 1 ? SIGHUP : interrupted.signal);
    throw;
  }
  return *child->exit_code();
}

}  // namespace weft::lab
