// What most scenarios start from: a simulated fabric with an SM on its first host.
#pragma once

#include <algorithm>
#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fabric/shapes.hpp"
#include "tests/scenario/rig/sm.hpp"
#include "tests/sim/checks.hpp"
#include "tests/sim/forwarding.hpp"
#include "tests/sim/host.hpp"

namespace weft::scenario {

using testing::HasSubstr;
namespace attributes = sim::attributes;

struct Bed {
  explicit Bed(std::string_view shape, sim::Options options = {.invariants = true})
      : Bed{make_shape(shape), std::move(options)} {}
  Bed(const Fabric& fabric, sim::Options options) : network{fabric, std::move(options)} {}

  // No scenario may end with a refused write, or have held a loop at any time.
  ~Bed() { EXPECT_EQ(network.journal.complaints(), "") << sm.log(); }

  Bed& up() {
    sm.start().settled();
    EXPECT_EQ(sim::why_not_up(network, sm.port), "") << sm.log();
    return *this;
  }

  [[nodiscard]] testing::AssertionResult is_up_within(Duration limit, const Sm* master = nullptr) {
    const Sm& by = master != nullptr ? *master : sm;
    if (network.run_until([&] { return sim::why_not_up(network, by.port).empty(); }, limit)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << sim::why_not_up(network, by.port) << "\n" << by.log();
  }

  // Forgets the writes so far, but not the complaints.
  void mark() {
    network.journal.writes.clear();
    network.journal.counts = {};
  }

  [[nodiscard]] std::size_t writes_of(std::uint16_t attribute) const {
    return network.journal.writes_of(attribute);
  }

  [[nodiscard]] std::map<Guid, Lid> lids() const {
    std::map<Guid, Lid> lids;
    for (const sim::Device& device : network.devices()) {
      for (const sim::Port& port : device.ports) {
        if (port.is_end_port()) lids[port.guid] = port.lid();
      }
    }
    return lids;
  }

  // The port of switch `from` whose cable goes to `to`.
  sim::Port& cable(std::string_view from, std::string_view to) {
    for (sim::Port& port : network.device(from).ports) {
      if (port.peer != nullptr && port.peer->device == &network.device(to)) return port;
    }
    throw std::logic_error{"no such cable"};
  }

  // How many hosts' LIDs leave by this switch port.
  [[nodiscard]] std::size_t routes_through(const sim::Port& port) {
    return std::ranges::count_if(network.host_ports(), [&](const sim::Port* host) {
      return port.device->exit_for(host->lid()) == port.number;
    });
  }

  sim::Network network;
  Sm sm{network, network.origin()};
};

inline bool all_joined(const std::deque<sim::Host>& hosts) {
  return std::ranges::all_of(hosts, &sim::Host::has_joined_all);
}

inline std::string text_of(const std::vector<Problem>& problems) {
  std::string text;
  for (const Problem& problem : problems) text += to_string(problem) + "\n";
  return text;
}

}  // namespace weft::scenario
