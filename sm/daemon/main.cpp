// weftd: reads the flags and the config, and runs as a service, once, or as a dry run.
#include <array>
#include <csignal>
#include <cstdio>

#include <fcntl.h>
#include <malloc.h>
#include <sys/wait.h>

#include "base/text.hpp"
#include "mad/umad_transport.hpp"
#include "sm/daemon/command_line.hpp"
#include "sm/daemon/daemon.hpp"
#include "sm/daemon/file_writes.hpp"
#include "sm/daemon/history_keeper.hpp"
#include "sm/daemon/one_shot.hpp"

namespace weft::weftd {
namespace {

constexpr int could_not_do_the_job = 2;

// Goes on in a child process, for --daemon. The parent exits with 0 when the child calls detach(),
// and otherwise with the child's exit code, so that errors at start-up still reach the terminal.
// The working directory stays, since a reload reads the config by the same relative path.
class BackgroundFork {
 public:
  // Call it before any thread starts.
  BackgroundFork() {
    std::array<int, 2> ends{};
    const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
    if (child < 0) throw Error{{"no-fork", "--daemon", "cannot fork: " + errno_text(errno), ""}};
    const Descriptor from_child{ends[0]};
    to_parent_ = Descriptor{ends[1]};
    if (child > 0) {
      to_parent_ = {};
      if (char byte{}; ::read(from_child.get(), &byte, 1) == 1) std::_Exit(0);
      int status{};
      ::waitpid(child, &status, 0);
      std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : could_not_do_the_job);
    }
    ::setsid();
  }

  void detach() {
    const Descriptor null{::open("/dev/null", O_RDWR | O_CLOEXEC)};
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), fd);
    write_all(to_parent_.get(), "+");
    to_parent_ = {};
  }

 private:
  Descriptor to_parent_;
};

class PidFile {
 public:
  explicit PidFile(std::string path) : path_{std::move(path)} {
    if (path_.empty()) return;
    if (const auto error = replace_file(path_, fmt::format("{}\n", ::getpid()))) {
      throw Error{{"pidfile-unusable", path_, "cannot be written: " + error.message(), ""}};
    }
  }
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

 private:
  std::string path_;
};

int run_managers(const CommandLine& invocation, const LoadedConfig& loaded) {
  const config::Daemon& settings = loaded->config.daemon;
  const bool dry_run = invocation.mode == Mode::dry_run;
  std::optional<BackgroundFork> background;
  if (invocation.background && invocation.mode == Mode::serve) background.emplace();

  EventLoop loop;
  Log log{loop, dry_run ? config::Daemon{.log_level = settings.log_level} : settings};
  SystemdNotifier systemd{loop};
  WorkerThread disk{loop};
  EventDispatcher events{loop, disk, log, dry_run ? "" : settings.state_directory};
  std::optional<RecordFile> record;
  if (!invocation.record_file.empty()) {
    record.emplace(invocation.record_file, invocation.record_mebibytes << 20, events.sink());
  }
  DaemonContext context{loop, disk, events, record ? &*record : nullptr, dry_run};
  context.watches = invocation.mode == Mode::serve;
  context.monitor = context.watches && settings.monitor;
  std::optional<HistoryKeeper> history;
  if (invocation.mode == Mode::serve) history.emplace(loop, events, settings);
  if (!dry_run) {
    events.set_program(settings.event_program);
    events.report({Severity::info, {"started", "weftd", "version " WEFT_VERSION " starts", ""}});
  }
  for (const Finding& note : loaded->notes) {
    if (!dry_run || !is_unsupported_feature(note)) events.report(note);
  }

  try {
    if (dry_run) return print_dry_run(context, loaded);
    if (invocation.mode == Mode::once) return bring_up_once(context, loaded);
    Daemon daemon{context, log, systemd, *history, invocation.sources, loaded};
    const PidFile pid_file{invocation.pid_file};
    if (background) background->detach();
    loop.run();
    return 0;
  } catch (const Error& error) {
    events.report({Severity::error, error.problem()});
    if (log.goes_to_a_file()) throw;
    return could_not_do_the_job;
  }
}

int run(CommandLine invocation) {
  if (invocation.mode == Mode::print) {
    fmt::print("{}", invocation.text);
    return 0;
  }
  config::Loaded loaded = config::load(invocation.sources);
  loaded.notes.insert(loaded.notes.end(), invocation.notes.begin(), invocation.notes.end());
  if (invocation.mode == Mode::once && loaded.config.daemon.monitor) {
    throw Error{{"bad-usage", "--once", "would bring the subnet up, but a monitor writes nothing",
                 "Leave out --once, or else --monitor and daemon.monitor."}};
  }
  if (invocation.mode == Mode::check_config) {
    for (const Finding& note : loaded.notes) {
      fmt::print("{}: {}\n", weft::to_string(note.severity), weft::to_string(note.what));
    }
    fmt::print("{} is valid.\n", loaded.file.empty() ? "The config" : printable(loaded.file));
    return 0;
  }
  if (invocation.background && loaded.config.daemon.log_file.empty()) {
    loaded.config.daemon.log_file = "/var/log/weftd.log";
    invocation.sources.overrides.push_back(
        {"daemon.log_file", loaded.config.daemon.log_file, "--daemon"});
  }
  return run_managers(invocation, std::make_shared<const config::Loaded>(std::move(loaded)));
}

}  // namespace
}  // namespace weft::weftd

int main(int argc, char** argv) {
  // A client that hangs up, or a limit on file size, is an error to handle and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Plans are large, are made on one thread and freed on another. By default glibc would keep each
  // thread's peak for ever.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  int code = weft::weftd::could_not_do_the_job;
  try {
    code = weft::weftd::run(weft::weftd::parse_command_line({argv + 1, argv + argc}));
  } catch (const weft::Error& error) {
    fmt::print(stderr, "weftd: {}\n", error.what());
  }
  return weft::mad::exit_surely(code);
}
