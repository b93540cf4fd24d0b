// The flags that choose which weftd a command asks, and about which of its subnets.
#pragma once

#include "control/client.hpp"
#include "ib/name_map.hpp"
#include "tools/cli/options.hpp"

namespace weft {

// $WEFT_SOCKET, or else daemon.socket in the default config file, or else the built-in path.
std::string default_daemon_socket();
// The node name map of the daemons at this socket, or at the usual one. If none tells it, that of
// this host's config.
NameMap names_of_weftd(const std::string& socket);

class DaemonTarget {
 public:
  // --socket, --ca and --port.
  void declare(Options& options);

  [[nodiscard]] std::string socket() const;
  // Adds the chosen adapter and port to the request.
  [[nodiscard]] control::Request narrowed(control::Request request) const;

 private:
  std::string socket_;
  std::string ca_;
  std::optional<std::uint8_t> port_;
};

}  // namespace weft
