#include "mad/session.hpp"

#include <algorithm>

namespace weft::mad {

Session::Session(LocalPort port, Role role, WindowLimits limits)
    : transport_{std::move(port), role}, window_{transport_, *this, limits} {}

void Session::run_until(const std::function<bool()>& done) {
  constexpr Duration longest_wait = 100ms;
  while (true) {
    agenda_.run_due(now());
    if (done()) return;
    const Time start = now();
    const Duration wait = std::min(agenda_.next().value_or(Time::max()) - start, longest_wait);
    switch (transport_.receive(packet_, wait)) {
      case UmadTransport::Received::packet:
        if (!window_.on_packet(packet_) && on_request_) on_request_(packet_);
        break;
      case UmadTransport::Received::nothing: break;
      case UmadTransport::Received::port_gone:
        throw Error{{"port-gone", name_of(port()), "has gone, as when its driver is unloaded",
                     "Run the command again once 'weft devices' lists it."}};
    }
  }
}

void Session::run(Batch& batch) {
  const auto finished = std::make_shared<bool>();
  batch.then([finished] { *finished = true; });
  run_until([&] { return *finished; });
}

void Session::run_for(Duration duration) {
  bool over = false;
  Alarm alarm{*this};
  alarm.set(duration, [&] { over = true; });
  run_until([&] { return over; });
}

void Session::offload(Task work, Task done) {
  at(now(), [work = std::move(work), done = std::move(done)] {
    work();
    done();
  });
}

}  // namespace weft::mad
