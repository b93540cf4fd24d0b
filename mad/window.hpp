// Many requests in flight, but only a few at each target: subnet management has no flow control,
// and a switch drops what it has no room for. The window retries, and matches replies to requests;
// late, duplicate, short and foreign replies end here.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "mad/executor.hpp"
#include "mad/header.hpp"
#include "mad/transport.hpp"

namespace weft::mad {

struct Request {
  Address to;
  Mad mad{};               // the window fills in the transaction id
  std::uint64_t target{};  // the same for all requests that load one agent, such as its node GUID
};

struct Reply {
  bool answered{};
  std::uint16_t status{};
  Bytes bytes;  // valid during the call; a whole MAD, unless it is an SA's RMPP message

  [[nodiscard]] bool ok() const { return answered && status == 0; }
};

using ReplyHandler = std::function<void(const Reply&)>;

struct WindowLimits {
  unsigned in_flight = 64;
  unsigned per_target = 2;
  Duration timeout = 200ms;  // for each try
  unsigned retries = 3;
};

struct WindowCounters {
  std::uint64_t sent{}, sets{}, retried{}, unanswered{}, stray{};
};

class Window {
 public:
  Window(Transport& transport, Executor& executor, WindowLimits limits = {});

  // True if the packet was a response or a request handed back, whether or not it was awaited.
  bool on_packet(const Packet& packet);

  void set_limits(WindowLimits limits) { limits_ = limits; }
  [[nodiscard]] const WindowCounters& counters() const { return counters_; }
  [[nodiscard]] Executor& executor() const { return executor_; }

 private:
  friend class Batch;
};

// A set of requests with one owner. Destroying it, even from a handler, drops what is still
// waiting, and no handler runs after that. No handler runs inside ask() or then().
class Batch {
 public:
  // Urgent requests wait for no others. Use them for a handful only.
  enum class Priority { normal, urgent };

  explicit Batch(Window& window, Priority priority = Priority::normal);

  void ask(const Request& request, ReplyHandler handler);
  // Runs once, when every request has been handled, those that handlers added too.
  void then(Task task);
  [[nodiscard]] std::size_t pending() const;
};

}  // namespace weft::mad
