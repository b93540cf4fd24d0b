// Which of the host's ports the daemon is to serve.
#pragma once

#include <vector>

#include "config/ports.hpp"
#include "mad/local_ports.hpp"

namespace weft::weftd {

struct PortSelection {
  std::vector<mad::LocalPort> ports;
  std::vector<Problem> skipped;  // passed over, with good reason
  std::vector<Problem> awaited;  // wanted, and may yet come
  std::vector<Problem> wrong;    // named, and will never do
};

PortSelection select_ports(const mad::LocalHost& host, const config::Ports& wanted);

config::PortIdentity identity_of(const mad::LocalPort& port);
// Whether the config still wants a port that is being served.
bool is_wanted(const mad::LocalPort& port, const config::Ports& wanted);

}  // namespace weft::weftd
