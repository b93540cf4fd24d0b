// Takes a request to where it can be carried out. What only the master can do is passed from a
// standby to the master's weftd in band, and such requests of other hosts are taken here.
#pragma once

#include "sm/daemon/control_requests.hpp"

namespace weft::weftd {

class CommandPassing {
 public:
  // Carries a request out on this host, and throws nothing.
  using CarryOut = std::function<void(const control::Request&, const ReplyHandler&)>;

  CommandPassing(const ServedPorts& ports, CarryOut carry_out)
      : ports_{ports}, carry_out_{std::move(carry_out)} {}

  // For a request from the socket. Throws Error, before it does anything, for a bad one.
  void route(const control::Request& request, const ReplyHandler& reply);
  // For one that another SM has passed to this local port.
  void take(Guid port, const sm::PassedCommand& passed);
  // A reload that moves mastership, or completes an edit on a standby, has another SM do the
  // writing. This adds what that SM has done to the reload's reply.
  void add_masters_changes(control::Reply answer, const ReplyHandler& reply);

 private:
  void pass(ServedPort& served, const control::Request& request, const ReplyHandler& reply);

  const ServedPorts& ports_;
  CarryOut carry_out_;
};

}  // namespace weft::weftd
