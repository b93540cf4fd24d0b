#include <array>
#include <random>

#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

// An SM on every cabled port of every host, as one flagless weftd on each makes it.
struct Switchless {
  explicit Switchless(sim::Network& network, const config::Config& config = {}) : network{network} {
    for (sim::Port* port : network.host_ports()) sms.emplace_back(network, *port, config).start();
    network.run_for(3s);
  }

  void kill_on(const sim::Device& host) {
    for (Sm& sm : sms) {
      if (sm.port.device == &host) sm.kill();
    }
    network.run_for(3s);
  }

  void expect_one_master_on_each_cable() {
    for (const sim::Port* end : network.cables()) {
      std::size_t masters = 0;
      for (Sm& sm : sms) {
        if ((&sm.port != end && &sm.port != end->peer) || !sm.is(SmState::master)) continue;
        ++masters;
        EXPECT_TRUE(serves(sm));
      }
      EXPECT_EQ(masters, 1U) << end->name();
    }
  }

  sim::Network& network;
  std::deque<Sm> sms;
};

TEST(Switchless, ARingKeepsAMasterOnEveryCableWhicheverHostDies) {
  for (std::size_t victim = 0; victim < 3; ++victim) {
    Bed bed{"host-ring 3"};
    Switchless ring{bed.network};
    ring.expect_one_master_on_each_cable();
    const auto lids = bed.lids();
    ring.kill_on(bed.network.devices()[victim]);
    ring.expect_one_master_on_each_cable();
    EXPECT_EQ(bed.lids(), lids);
  }
}

TEST(Switchless, BothEndsSayThatACableIsUpWheneverInItsBringUpTheSecondSmStarts) {
  config::Config config;
  config.subnet.prefix.automatic = true;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    std::mt19937_64 dice{seed};
    Bed bed{"pair", {.seed = seed}};
    bed.network.faults = {.delay = 1, .longest_delay = 1ms + dice() % 4 * 4ms};
    std::array<Sm*, 2> ends{&bed.sm, nullptr};
    Sm other{bed.network, *bed.sm.port.peer, config};
    bed.sm.config = config;
    ends[1] = &other;
    if (seed % 2 == 0) std::swap(ends[0], ends[1]);
    for (Sm* end : ends) {
      end->sync_time = dice() % 4 * 40ms;
      end->start().process->offload_time = 1ms + dice() % 30 * 1ms;
      bed.network.run_for(dice() % 100 * 1ms);
    }
    for (int stalls = 0; stalls < 20; ++stalls) {
      sim::Process& process = *ends[dice() % 2]->process;
      process.pause();
      bed.network.run_for(dice() % 60 * 1ms);
      process.resume();
      bed.network.run_for(dice() % 8 * 1ms);
    }
    const auto is_up = [](const Sm* end) { return end->status().health == sm::Health::up; };
    EXPECT_TRUE(bed.network.run_until([&] { return std::ranges::all_of(ends, is_up); }, 8s))
        << "\nseed " << seed << "\n"
        << bed.sm.log() << other.log();
  }
}

TEST(Switchless, TwoPortsOfOneHostOnOneSubnetDoNotFight) {
  Bed bed{"star 1", {.invariants = true, .spare_ports = 2}};
  sim::Device& twin = bed.network.add(NodeKind::host, "twin mlx5_0", 2);
  for (const unsigned port : {1, 2}) {
    bed.network.connect(twin.ports[port], bed.network.free_port(bed.network.device("switch1")));
  }
  bed.network.run_for(1s);
  Switchless all{bed.network};
  all.kill_on(bed.network.device("node00001"));
  bed.mark();
  bed.network.run_for(60s);
  const auto is_master = [](Sm& sm) { return sm.is(SmState::master); };
  ASSERT_EQ(std::ranges::count_if(all.sms, is_master), 1);
  EXPECT_TRUE(serves(*std::ranges::find_if(all.sms, is_master)));
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
}

TEST(Switchless, AutomaticPrefixesDifferBetweenCablesAgreeAcrossEachAndSurviveFailover) {
  Bed bed{"host-ring 2"};
  Switchless pair{bed.network, {.subnet = {.prefix = {.automatic = true}}}};
  const auto prefixes = [&] {
    std::vector<std::uint64_t> found;
    for (const sim::Port* end : bed.network.cables()) {
      EXPECT_EQ(end->settings.prefix, end->peer->settings.prefix);
      found.push_back(end->settings.prefix);
    }
    return found;
  };
  const auto before = prefixes();
  EXPECT_NE(before.at(0), before.at(1));

  pair.kill_on(bed.network.device("node00001"));
  pair.expect_one_master_on_each_cable();
  EXPECT_EQ(prefixes(), before);
}

}  // namespace
}  // namespace weft::scenario
