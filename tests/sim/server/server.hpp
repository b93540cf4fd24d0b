// Runs a network in real time, for programs that have the preloaded library.
#pragma once

#include <string>

#include "tests/sim/server/client.hpp"
#include "tests/sim/server/console.hpp"

namespace weft::sim {

class Server {
 public:
  // Listens on a Unix socket in a new temporary folder, which only this user can enter.
  // With `is_exact`, no packet is delivered before its time.
  Server(Network& network, bool is_exact);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::string socket_path() const { return folder_ + "/socket"; }

  // Until standard input ends, or SIGINT or SIGTERM comes.
  void run();

 private:
  void catch_up();
  [[nodiscard]] Time real_now() const { return Time::clock::now() + clock_offset_; }
  bool take_commands();

  Network& network_;
  Console console_;
  Client::Table clients_;
  Duration clock_offset_;
  Duration lead_;
  std::string folder_;
  std::string typed_;
  int listener_ = -1;
  int signals_ = -1;
};

}  // namespace weft::sim
