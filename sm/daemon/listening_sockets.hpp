// Opens the control socket and the metrics port. They are not made with Asio, which cannot open
// them close-on-exec, and the event program must inherit neither.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace weft::weftd {

// The first of control::socket_paths() that no other daemon holds. The destructor removes it.
class ControlSocket {
 public:
  // Open to this user, and to the group if one is named. A second socket beside it is open to the
  // group of readers, if that is named. Throws Error.
  ControlSocket(const std::string& socket, const std::string& group,
                const std::string& readers = {});
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  [[nodiscard]] const std::string& path() const { return path_; }
  Descriptor take_listener() { return std::move(listener_); }
  Descriptor take_readers_listener() { return std::move(readers_listener_); }

 private:
  std::string path_;
  Descriptor lock_;
  Descriptor listener_, readers_listener_;
};

// "ADDRESS:PORT" or "[ADDRESS]:PORT"; with no address, on loopback. Throws Error.
Descriptor listen_on_tcp(const std::string& where);

}  // namespace weft::weftd
