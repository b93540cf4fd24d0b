// Sends Reports until they are acknowledged. They share the request window with repairs, so only a
// few are in flight, and one for each port: a subscriber that has died holds up little.
#pragma once

#include <deque>
#include <map>

#include "mad/window.hpp"
#include "sm/sa/views.hpp"

namespace weft::sa {

// The events that the SA itself makes.
enum class Happening : std::uint16_t { port_came = 64, port_went, group_made, group_deleted };

class Reports {
 public:
  Reports(mad::Window& window, Load& load) : batch_{window}, load_{load} {}

  // A port gets its Reports in order. One that would overfill the queues is dropped.
  void send(Guid port, const mad::Address& to, std::shared_ptr<const mad::Mad> report);
  void forget(Guid port);

 private:
  struct Letter {
    mad::Address to;
    std::shared_ptr<const mad::Mad> report;
  };

  void send_next();
  void on_reply(Guid port, std::uint32_t queue_pair, bool answered);

  mad::Batch batch_;
  Load& load_;
  std::map<Guid, std::deque<Letter>> waiting_;  // a port here is in ready_, or has one in flight
  std::deque<Guid> ready_;
  std::size_t letters_{};
  std::size_t in_flight_{};
};

}  // namespace weft::sa
