#include "fabric/draft.hpp"
#include "mad/header.hpp"
#include "tests/scenario/bed.hpp"

namespace weft::scenario {
namespace {

class EveryShape : public testing::TestWithParam<const char*> {};

TEST_P(EveryShape, ComesUpOnAnyMixOfDevicesAndThenNeedsNoWrite) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    Bed bed{make_shape(GetParam(), {.shuffle = true, .seed = seed}),
            {.seed = seed, .vary = true, .invariants = true}};
    bed.up().mark();
    EXPECT_EQ(bed.network.journal.counts.overflows, 0U);
    EXPECT_EQ(bed.sm.status().health, sm::Health::up) << bed.sm.log();

    bed.sm.sweep();
    bed.network.run_for(45s);
    EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U) << "seed " << seed;
  }
}

TEST_P(EveryShape, ComesUpWithATenthOfAllPacketsLost) {
  Bed bed{GetParam()};
  bed.network.faults = {.loss = 0.1, .duplication = 0.05, .delay = 0.1, .busy = 0.02};
  bed.sm.start();
  EXPECT_TRUE(bed.is_up_within(120s));
  EXPECT_GT(bed.network.journal.counts.lost, 0U);
}

TEST_P(EveryShape, GetsNothingButClientReregisterFromARestart) {
  Bed bed{make_shape(GetParam()), {.vary = true, .invariants = true}};
  const auto hosts = sim::start_hosts(bed.network);
  bed.up().network.run_for(2s);
  ASSERT_TRUE(all_joined(hosts));
  bed.sm.kill();
  bed.mark();

  bed.up().network.run_for(5s);
  for (const sim::Write& write : bed.network.journal.writes) {
    EXPECT_TRUE(write.only_reregistered()) << describe(write);
  }
  EXPECT_TRUE(all_joined(hosts));
}

INSTANTIATE_TEST_SUITE_P(Shapes, EveryShape,
                         testing::Values("pair", "star 5", "fat2 4 2 3 2", "fat3 4", "ring 6 2",
                                         "torus 3 3 1 1", "dragonfly 3 3 1", "random 8 4 2"));

TEST(BringUp, ReadsEachNodeOnce) {
  Bed bed{"fat3 4"};
  std::size_t descriptions = 0;
  bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    const sim::Message& message = packet.message;
    if (message.attribute() == attributes::description && !message.is_response()) ++descriptions;
    return true;
  };
  bed.up();
  EXPECT_EQ(descriptions, bed.network.devices().size());
}

TEST(BringUp, KeepsAgentsAtWorkAndWritesByTheShortestPaths) {
  Bed bed{"fat2 36 18 18", {}};
  for (sim::Device& device : bed.network.devices()) device.traits.service_time = 1ms;
  unsigned longest_set = 0;
  bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    const auto header = mad::decode_header(packet.message.bytes);
    if (header->method == mad::Method::set) {
      longest_set =
          std::max(longest_set, mad::get<unsigned>(packet.message.bytes, IB_DRSMP_HOPCNT_F));
    }
    return true;
  };
  const Time start = bed.network.now();
  bed.up();
  Duration work{};
  for (const sim::Device& device : bed.network.devices()) work += device.worked;
  const Duration took = bed.network.journal.writes.back().when - start;
  EXPECT_GT(work / took, 48) << "agents at work on average, in a window of 64";
  EXPECT_EQ(longest_set, 4U);
  EXPECT_EQ(bed.network.journal.counts.overflows, 0U);
}

// The scout has probes out by a switch whose reads then fail, whenever that may be.
TEST(BringUp, GoesAroundASwitchThatHangsWhileItIsBeingScouted) {
  for (const char* name : {"spine1", "leaf2"}) {
    for (Duration at{}; at < 40ms; at += 2ms) {
      Bed bed{"fat2 4 2 4"};
      for (sim::Device& device : bed.network.devices()) device.traits.service_time = 1ms;
      sim::Device& late_host = bed.network.device("node00005");
      late_host.manner = sim::Manner::silent;
      bed.sm.start();
      bed.network.run_for(at);
      bed.network.device(name).manner = sim::Manner::silent;
      bed.network.run_for(20s);
      EXPECT_TRUE(sim::reach(bed.sm.port, bed.network.port("node00016"))) << bed.sm.log();
      bed.network.device(name).manner = late_host.manner = sim::Manner::sound;
      EXPECT_TRUE(bed.is_up_within(60s)) << name << " at " << at / 1ms;
    }
  }
}

TEST(BringUp, FindsEveryHostOfALeafWhoseUplinkIsCutWhileItIsBeingScouted) {
  constexpr std::size_t hop_count = 7;
  constexpr std::size_t first_hop = 129;
  for (unsigned cut_at = 1; cut_at <= 6; ++cut_at) {
    Bed bed{"fat2 4 2 12"};
    for (sim::Device& device : bed.network.devices()) device.traits.service_time = 1ms;
    unsigned reads_of_far_hosts = 0;
    bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
      const sim::Message& message = packet.message;
      if (!message.is_response() && message.attribute() == attributes::port_info &&
          message.bytes[hop_count] == 4 && ++reads_of_far_hosts == cut_at) {
        const sim::Port& uplink =
            bed.network.device("leaf1").ports.at(message.bytes[first_hop + 1]);
        bed.network.pull(uplink.peer->device->ports.at(message.bytes[first_hop + 2]));
      }
      return true;
    };
    bed.sm.start().settled();
    EXPECT_THAT(bed.sm.log(), HasSubstr("sees 48 hosts, 6 switches")) << cut_at;
  }
}

TEST(BringUp, PassesOverASparePortThatItsSwitchRefusesToDescribe) {
  Bed bed{"star 3", {.spare_ports = 1}};
  std::size_t refusals = 0;
  bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    sim::Message& message = packet.message;
    const bool of_spare =
        message.attribute() == attributes::port_info && (message.modifier() & 0xFF) == 4;
    if (of_spare && message.is_response()) {
      sim::store(message.bytes, 4, 2, 0x801C);
      ++refusals;
    }
    return true;
  };
  bed.up();
  EXPECT_GT(refusals, 0U);
}

TEST(BringUp, RunsFromASwitch) {
  Bed bed{"fat2 2 2 2"};
  Sm on_switch{bed.network, bed.network.port("spine1")};
  on_switch.start();
  EXPECT_TRUE(bed.is_up_within(1s, &on_switch));
}

TEST(BringUp, TakesInRoutersLoopBackCablesAndEachPortOfAHost) {
  Bed bed{"fat2 2 1 1", {.invariants = true, .spare_ports = 5}};
  sim::Network& network = bed.network;
  sim::Device& leaf1 = network.device("leaf1");
  sim::Device& twin = network.add(NodeKind::host, "twin mlx5_0", 2);
  network.connect(twin.ports[1], network.free_port(leaf1));
  network.connect(twin.ports[2], network.free_port(network.device("leaf2")));
  network.connect(network.add(NodeKind::router, "gateway").ports[1], network.free_port(leaf1));
  network.connect(leaf1.ports[6], leaf1.ports[7]);
  network.run_for(1s);

  bed.up();
  EXPECT_TRUE(sim::reach(twin.ports[1], twin.ports[2]));
  EXPECT_TRUE(sim::reach(twin.ports[2], network.port("gateway")));
  EXPECT_EQ(leaf1.ports[6].state, PortState::active);
}

TEST(BringUp, ReadsEverySpeedAndWidthEvenOfPortsThatPoseAsQdr) {
  for (const Speed speed : {Speed::sdr, Speed::ddr, Speed::qdr, Speed::fdr, Speed::edr, Speed::hdr,
                            Speed::ndr, Speed::xdr}) {
    for (const std::uint8_t lanes : {1, 2, 4, 8, 12}) {
      const Fabric shape = make_shape("star 2");
      Draft draft{shape};
      for (const PortId port : shape.ports()) draft[shape.key(port)].info.mode = {lanes, speed};
      Bed bed{draft.build(),
              {.adjust = [](auto& device) { device.traits.hides_extended_speeds = true; }}};

      const auto seen = bed.up().sm.status().fabric;
      for (const PortId end : seen->cables()) {
        EXPECT_EQ((*seen)[end].info.mode, (LinkMode{lanes, speed}));
        EXPECT_EQ((*seen)[(*seen)[end].peer].info.mode, (LinkMode{lanes, speed}));
      }
    }
  }
}

TEST(BringUp, AgreesOnTheLowerMtuAndVlsOfEachLink) {
  Bed bed{"star 3"};
  sim::Device& old = bed.network.device("node00002");
  old.traits.mtu_capacity = Mtu::b2048;
  old.traits.vl_capacity = 2;
  bed.network.reboot(old, 0ms);
  bed.network.run_for(1s);

  bed.up();
  EXPECT_EQ(old.ports[1].peer->settings.mtu, Mtu::b2048);
  EXPECT_EQ(old.ports[1].peer->settings.vls, 2);
  EXPECT_EQ(old.ports[1].peer->settings.head_of_queue_life, 16);
  EXPECT_EQ(bed.network.port("node00003").settings.mtu, Mtu::b4096);
  EXPECT_EQ(bed.network.port("node00003").settings.vls, 8);
}

TEST(BringUp, HonoursLmcAndPrefix) {
  Bed bed{"fat2 2 4 2"};
  bed.sm.config.subnet = {.prefix = {.value = 0xFE80'0000'0000'0007}, .lmc = 2};
  bed.up();
  for (const sim::Port* host : bed.network.host_ports()) {
    EXPECT_EQ(host->settings.lids.lmc, 2);
    EXPECT_EQ(host->settings.prefix, 0xFE80'0000'0000'0007);
  }
  EXPECT_EQ(bed.network.port("leaf1").settings.lids.lmc, 0);
}

TEST(BringUp, KeepsTheLidsThatPortsHaveAndEndsAClash) {
  Bed bed{"star 3"};
  bed.network.port("node00001").settings.lids.base = Lid{70};
  bed.network.port("node00002").settings.lids.base = Lid{9};
  bed.network.port("node00003").settings.lids.base = Lid{9};
  bed.up();
  EXPECT_EQ(bed.network.port("node00001").lid(), Lid{70});
  EXPECT_EQ(bed.network.port("node00002").lid(), Lid{9});
  EXPECT_THAT(bed.sm.log("lid-clash"), HasSubstr("node00003 mlx5_0: had LID 9, which node00002"));
}

TEST(BringUp, ReportsEachBadNodeByItsCableAndBringsUpTheRest) {
  using sim::Manner;
  for (const Manner manner : {Manner::mute, Manner::silent, Manner::zero_guid,
                              Manner::bad_local_port, Manner::wrong_attribute, Manner::garbage}) {
    Bed bed{"fat2 2 2 2"};
    bed.network.device("node00003").manner = manner;
    EXPECT_THAT(text_of(bed.up().sm.settled().problems), testing::StartsWith("leaf2 port 1: "));
    EXPECT_EQ(bed.sm.status().health, sm::Health::degraded);
    EXPECT_EQ(bed.network.port("leaf2", 1).state, PortState::init);

    bed.network.device("node00003").manner = Manner::sound;
    EXPECT_TRUE(bed.is_up_within(1s));
    bed.network.run_for(100ms);
    EXPECT_EQ(bed.sm.status().health, sm::Health::up);
  }
}

TEST(BringUp, LeavesOutAHostWithADuplicateGuid) {
  Bed bed{"fat2 2 2 2"};
  sim::Network::duplicate_guids(bed.network.device("node00002"), bed.network.device("node00004"));
  const std::string problems = text_of(bed.sm.start().settled().problems);

  EXPECT_THAT(problems, HasSubstr("leaf2 port 2: leads to a node with GUID 0x0002c90300000020"));
  EXPECT_THAT(problems, HasSubstr("(at leaf1 port 2)"));
  EXPECT_TRUE(sim::reach(bed.network.port("node00002"), bed.network.port("node00003")));
  EXPECT_EQ(bed.network.port("node00004").state, PortState::init);
}

TEST(BringUp, LeavesOutASwitchWithADuplicateGuidHoweverItIsCabled) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    Bed bed{make_shape("fat2 3 2 3", {.shuffle = true, .seed = seed}), {.invariants = true}};
    sim::Network::duplicate_guids(bed.network.device("leaf2"), bed.network.device("leaf3"));
    bed.sm.start().settled();

    EXPECT_EQ(bed.sm.count("duplicate-guid"), 2U) << bed.sm.log();
    const bool second = sim::reach(bed.sm.port, bed.network.port("node00004")).arrival != nullptr;
    const bool third = sim::reach(bed.sm.port, bed.network.port("node00007")).arrival != nullptr;
    EXPECT_NE(second, third) << "seed " << seed;
  }
}

TEST(BringUp, KeepsTheNodeInServiceWhenItsDoubleArrivesNearerTheSm) {
  Bed bed{"fat2 2 2 2", {.invariants = true, .spare_ports = 1}};
  bed.up();
  sim::Device& copy = bed.network.add(NodeKind::host, "copy mlx5_0");
  sim::Network::duplicate_guids(bed.network.device("node00004"), copy);
  bed.network.connect(copy.ports[1], bed.network.free_port(bed.network.device("leaf1")));
  bed.network.run_for(1s);
  bed.sm.start().settled();

  EXPECT_THAT(text_of(bed.sm.status().problems), testing::StartsWith("leaf1 port 5: leads to"));
  EXPECT_TRUE(sim::reach(bed.sm.port, bed.network.port("node00004")));
}

TEST(BringUp, SaysSoWhenTheFabricIsDeeperThanADirectedRoute) {
  Bed bed{"ring 130 1", {}};
  EXPECT_THAT(text_of(bed.sm.start().settled().problems), HasSubstr("63 hops"));
  EXPECT_TRUE(sim::reach(bed.sm.port, bed.network.port("node00060")));
}

TEST(BringUp, NeverChangesAFabricThatItHasPublished) {
  Bed bed{"fat2 2 2 2"};
  auto hosts = sim::start_hosts(bed.network);
  bed.sm.start();
  ASSERT_TRUE(
      bed.network.run_until([&] { return bed.sm.manager->snapshot() != nullptr; }, 10s, 0s));
  const std::shared_ptr<const Fabric> first = bed.sm.manager->snapshot()->fabric;
  ASSERT_EQ((*first)[first->origin()].info.state, PortState::init);

  bed.sm.settled();
  bed.network.run_for(1s);
  const std::shared_ptr<const Fabric> last = bed.sm.manager->snapshot()->fabric;
  EXPECT_EQ((*first)[first->origin()].info.state, PortState::init);
  EXPECT_EQ((*last)[last->origin()].info.state, PortState::active);

  const std::uint64_t rounds = bed.sm.status().rounds;
  hosts[1].join(sim::ipv4_group(0xEF000001));
  bed.network.run_for(100ms);
  ASSERT_GT(bed.sm.status().rounds, rounds);
  EXPECT_EQ(bed.sm.manager->snapshot()->fabric, last) << "a join must not copy the fabric";
}

TEST(DryRun, SaysWhatItWouldWriteAndWritesNothing) {
  Bed bed{"fat2 2 2 2"};
  const std::string changes = text_of(bed.sm.dry_run().changes);
  EXPECT_THAT(changes,
              HasSubstr("node00001 mlx5_0, leaf1, leaf2, spine1, spine2, node00002 mlx5_0, "
                        "node00003 mlx5_0 and node00004 mlx5_0: would get a LID"));
  EXPECT_THAT(changes, HasSubstr("LFTs: 4 blocks would be written to 4 devices"));
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);

  EXPECT_EQ(text_of(bed.up().sm.preview().changes), "");
}

TEST(MKey, IsSetKeptAcrossARestartAndChangedByAReload) {
  Bed bed{"fat2 2 2 2"};
  bed.sm.config.keys = {.m_key = 0x5EC7E7, .m_key_protection = 2, .m_key_lease = 60};
  bed.up().up();
  EXPECT_EQ(bed.network.port("spine2").settings.m_key, 0x5EC7E7U);
  EXPECT_EQ(bed.network.port("node00004").settings.m_key_protection, 2);

  bed.sm.config.keys.m_key = 0xBEEF00;
  bed.sm.reload();
  bed.network.pull(bed.cable("leaf1", "spine1"));
  EXPECT_TRUE(bed.is_up_within(1s));
  EXPECT_EQ(bed.network.port("node00004").settings.m_key, 0xBEEF00U);
  EXPECT_EQ(bed.network.journal.counts.wrong_keys, 0U);
  EXPECT_THAT(bed.sm.log(), testing::Not(testing::ContainsRegex("5ec7e7|beef00")));
}

}  // namespace
}  // namespace weft::scenario
