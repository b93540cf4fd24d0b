#include "tests/sim/server/server.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "ib/problem.hpp"

namespace weft::sim {
namespace {

// Packets take microseconds, and sleeping for so short a time takes far longer.
constexpr Duration longest_lead = 2ms;

}  // namespace

Server::Server(Network& network, bool is_exact)
    : network_{network},
      console_{network},
      clock_offset_{network.now() - Time::clock::now()},
      lead_{is_exact ? Duration{} : longest_lead},
      folder_{std::filesystem::temp_directory_path() / "weft-sim-XXXXXX"} {
  const auto require = [this](bool worked) {
    if (worked) return;
    const Problem problem{"cannot-listen", folder_, std::strerror(errno),
                          "Set TMPDIR to a writable folder with a short path."};
    rmdir(folder_.c_str());
    throw Error{problem};
  };
  require(mkdtemp(folder_.data()) != nullptr);
  sockaddr_un address{.sun_family = AF_UNIX};
  errno = ENAMETOOLONG;
  require(socket_path().copy(address.sun_path, sizeof address.sun_path) < sizeof address.sun_path);
  listener_ = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  require(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
          listen(listener_, SOMAXCONN) == 0);

  if (is_exact) prctl(PR_SET_TIMERSLACK, 1);

  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&ending, signal);
  sigprocmask(SIG_BLOCK, &ending, nullptr);
  signals_ = signalfd(-1, &ending, 0);
}

Server::~Server() {
  close(listener_);
  close(signals_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Server::catch_up() {
  const Time now = real_now();
  Clock& clock = network_.clock;
  clock.run_to(now);
  while (clock.next() && *clock.next() <= now + lead_) clock.run_to(*clock.next());
}

bool Server::take_commands() {
  std::array<char, 4096> buffer{};
  const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
  if (count <= 0) return false;
  typed_.append(buffer.data(), static_cast<std::size_t>(count));
  for (std::size_t end = typed_.find('\n'); end != std::string::npos; end = typed_.find('\n')) {
    std::fputs(console_.run(std::string_view{typed_}.substr(0, end)).c_str(), stdout);
    typed_.erase(0, end + 1);
  }
  return std::fflush(stdout) == 0;
}

void Server::run() {
  constexpr std::size_t own_descriptors = 3;
  std::vector<pollfd> watched;
  for (;;) {
    catch_up();
    watched = {{signals_, POLLIN}, {STDIN_FILENO, POLLIN}, {listener_, POLLIN}};
    for (auto& [fd, client] : clients_) {
      client.flush();
      watched.push_back({fd, static_cast<short>(POLLIN | (client.has_output() ? POLLOUT : 0))});
    }
    const Duration wait = network_.clock.next().value_or(Time::max()) - real_now();
    const timespec patience{.tv_nsec = std::clamp<Duration>(wait, 0s, 500ms) / 1ns};
    ppoll(watched.data(), watched.size(), &patience, nullptr);
    network_.clock.run_to(real_now());

    // Those that have gone come first, so that a successor finds their port free.
    for (const pollfd& event : std::span{watched}.subspan(own_descriptors)) {
      if ((event.revents & ~POLLOUT) != 0 && !clients_.at(event.fd).take_input()) {
        clients_.erase(event.fd);
      }
    }
    if (watched[0].revents != 0 || (watched[1].revents != 0 && !take_commands())) return;
    const int fd = watched[2].revents != 0 ? accept(listener_, nullptr, nullptr) : -1;
    if (fd >= 0) clients_.try_emplace(fd, network_, clients_, fd, folder_);
  }
}

}  // namespace weft::sim
