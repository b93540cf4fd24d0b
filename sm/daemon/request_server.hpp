// Serves the control socket or the metrics port, whose clients send one request and get an answer.
// Everything is bounded: the number of clients, the size of a request, the time to send it, and
// what a client may leave unread. When there are too many, the one that has kept the server waiting
// longest makes room, so that idle clients lock nobody out.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <sys/types.h>

#include "base/descriptor.hpp"
#include "sm/daemon/event_loop.hpp"

namespace weft::weftd {

class Client {
 public:
  virtual ~Client() = default;

  virtual void send(std::shared_ptr<const std::string> bytes) = 0;
  void send(std::string bytes) { send(std::make_shared<const std::string>(std::move(bytes))); }
  // Runs the task when all that was sent has been written, and never if the connection is closed.
  virtual void when_written(Task task) = 0;
  // It stays for further replies, and from now on counts against max_followers alone.
  virtual void become_follower() = 0;
  [[nodiscard]] virtual bool is_open() const = 0;
  // Of the process that connected to a Unix socket.
  [[nodiscard]] virtual std::optional<uid_t> user() const { return std::nullopt; }
};

// The connection is closed when the last of these is gone and everything has been written.
using ClientPointer = std::shared_ptr<Client>;

struct RequestLimits {
  std::string request_end;
  std::size_t max_request_bytes{};
  std::size_t max_clients{};
  std::size_t max_followers{};
  std::string too_long;  // the answer to a request over max_request_bytes
  std::string too_many;  // the answer to a client for which there is no room, or no longer
};

class RequestServer {
 public:
  using Handler = std::function<void(const std::string& request, const ClientPointer&)>;

  RequestServer(EventLoop& loop, Descriptor listening, RequestLimits limits, Handler handler);
  ~RequestServer();

 private:
  class Acceptor;

  std::shared_ptr<Acceptor> acceptor_;
};

}  // namespace weft::weftd
