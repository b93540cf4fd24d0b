// Sends a long list of requests through the window. It builds each one only shortly before there is
// room for it, in an order that keeps as many agents at work as the window allows, to the end.
#pragma once

#include "mad/window.hpp"

namespace weft::mad {

class Feed {
 public:
  // Calls ask() for item `index`, or skips it.
  using Ask = std::function<void(std::size_t index)>;
  // The agent that serves an item, as a small number such as a NodeId.
  using AgentOf = std::function<std::uint32_t(std::size_t index)>;

  explicit Feed(Window& window) : window_{window}, batch_{window} {}

  // `done` runs when all that was asked has been handled. It may destroy or restart the feed.
  void run(std::size_t count, const AgentOf& agent_of, Ask ask_for, Task done);
  // Keeps the order of the items.
  void run(std::size_t count, Ask ask_for, Task done);
  // For use in `ask_for`, and in handlers.
  void ask(const Request& request, ReplyHandler handler) {
    batch_.ask(request, std::move(handler));
  }
  void cancel() { batch_.cancel(); }

 private:
  void start(std::vector<std::uint32_t> order, Ask ask_for, Task done);
  void top_up();

  Window& window_;
  Batch batch_;
  Ask ask_for_;
  std::vector<std::uint32_t> order_;
  std::size_t next_{};
};

}  // namespace weft::mad
