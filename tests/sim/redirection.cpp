#include "tests/sim/redirection.hpp"

#include <algorithm>

#include "tests/sim/services.hpp"
#include "tests/sim/wire.hpp"

namespace weft::sim {
namespace {

std::uint16_t name_other_address(Network& network, Port& agent, const Redirect& redirect,
                                 Message& message) {
  constexpr std::uint16_t redirect_status = 0x02;
  if (redirect.without_status && message.attribute() != attributes::class_port_info) {
    return statuses::unsupported;
  }
  store(message.bytes, 16, 2, attributes::class_port_info);
  serve(network, agent, message);
  const Span info = message.payload();
  // The capabilities are those of the agent at the other address, so they are not given here.
  std::ranges::fill(info.subspan(2, 6), 0);
  store(info, 24, 4, redirect.sl << 20);
  store(info, 28, 2, redirect.to->lid());
  store(info, 30, 2, redirect.pkey);
  store(info, 33, 3, redirect.queue_pair);
  store(info, 36, 4, redirect.qkey);
  return redirect.without_status ? 0 : redirect_status;
}

}  // namespace

bool serve_redirected(Network& network, Port& at, Datagram& datagram) {
  Message& message = datagram.message;
  if (message.management_class() != classes::performance || message.is_response()) return false;
  message.bytes.resize(mad_bytes);
  const auto served = at.serves_counters_of.find(datagram.destination_qp);
  if (served != at.serves_counters_of.end()) {
    const Redirect& redirect = served->second->redirect.value();
    if (datagram.qkey != redirect.qkey || datagram.sl != redirect.sl ||
        partition_of(datagram.pkey) != partition_of(redirect.pkey)) {
      ++network.journal.counts.unroutable;
      return true;
    }
    datagram.turn_round(serve(network, *served->second, message).value());
  } else if (at.redirect && datagram.destination_qp == 1 && datagram.qkey == gsi_qkey) {
    datagram.turn_round(name_other_address(network, at, *at.redirect, message));
  } else {
    return false;
  }
  datagram.qkey = gsi_qkey;
  if (const auto index = at.pkey_index(datagram.pkey)) datagram.pkey = at.pkeys[*index];
  transmit(network, at, std::move(datagram));
  return true;
}

}  // namespace weft::sim
