#include "tools/cli/daemon_target.hpp"

#include "base/process.hpp"
#include "config/load.hpp"
#include "control/node_names.hpp"

namespace weft {
namespace {

std::optional<NameMap> ask_for_names(const std::string& socket) try {
  std::optional<NameMap> all;
  for (const std::string& line : control::ask_each(socket, {.command = "names"}, 2s)) {
    std::optional<NameMap> names = control::decode_names(line);
    if (all && names) all->merge(*names);
    if (!all) all = std::move(names);
  }
  return all;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::string default_daemon_socket() {
  if (std::string named = environment_value("WEFT_SOCKET"); !named.empty()) return named;
  try {
    return config::load({}).config.daemon.socket;
  } catch (const Error&) {
    return config::Daemon{}.socket;  // only root may read the file, or it is being edited
  }
}

NameMap names_of_weftd(const std::string& socket) try {
  auto told = ask_for_names(socket.empty() ? default_daemon_socket() : socket);
  return told ? std::move(*told) : config::load({}).config.subnet.node_names;
} catch (const Error&) {
  return {};
}

void DaemonTarget::declare(Options& options) {
  options.text("--socket", "PATH", socket_, "Connect to weftd at this socket");
  options.text("-C,--ca", "NAME", ca_, "Select the subnets of this local adapter");
  options.number("-P,--port", port_, "Select the subnets of this local port number");
}

std::string DaemonTarget::socket() const {
  return socket_.empty() ? default_daemon_socket() : socket_;
}

control::Request DaemonTarget::narrowed(control::Request request) const {
  if (!ca_.empty()) request.ca = ca_;
  if (port_) request.port = PortNumber{*port_};
  return request;
}

}  // namespace weft
