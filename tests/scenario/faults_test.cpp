#include "tests/scenario/bed.hpp"

namespace weft::scenario {
namespace {

TEST(Fault, APulledCableRereadsTwoSwitchesAndMovesOnlyItsOwnRoutes) {
  Bed bed{"fat2 12 4 4"};
  bed.up().mark();
  sim::Port& cable = bed.cable("leaf3", "spine2");
  sim::Port& untouched = bed.cable("leaf5", "spine1");
  const std::size_t before = bed.routes_through(untouched);
  bed.network.pull(cable);

  EXPECT_TRUE(bed.is_up_within(100ms));
  EXPECT_LT(bed.network.journal.counts.smp_gets, 60U);
  EXPECT_EQ(bed.writes_of(attributes::port_info), 0U);
  EXPECT_GE(bed.routes_through(untouched), before);
  EXPECT_THAT(bed.sm.log("link-down"), HasSubstr("leaf3 port 6 <-> spine2 port 3: went down"));
  bed.network.run_for(10ms);
  EXPECT_THAT(bed.sm.log("subnet-updated"), HasSubstr("rerouted around leaf3 port 6: "));
  for (const Finding& event : bed.sm.events) {
    if (event.what.code != "link-down") continue;
    EXPECT_EQ(event.what.ports.size(), 2U);
  }
  EXPECT_EQ(bed.network.journal.counts.represses, bed.network.journal.counts.traps);

  bed.network.plug(cable);
  bed.network.run_for(20s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_GT(bed.routes_through(cable), 0U);
}

TEST(Fault, ACutOnTheWayToASwitchCostsNoTimeout) {
  for (const char* spine : {"spine1", "spine2"}) {
    Bed bed{"fat2 3 2 2"};
    bed.up().network.pull(bed.cable("leaf1", spine));
    EXPECT_TRUE(bed.is_up_within(50ms));
  }
}

TEST(Fault, WithoutTrapsTheLightSweepFindsItAtAPacketASwitch) {
  Bed bed{"fat2 4 2 4"};
  bed.up().network.tap = [](const sim::Port&, sim::Datagram& packet) {
    return packet.message.method() != sim::methods::trap;
  };
  bed.network.run_for(1s);  // the check for adaptive routing follows the bring-up
  bed.mark();
  bed.network.run_for(10500ms);
  EXPECT_EQ(bed.sm.status().light_sweeps, 1U);
  EXPECT_LE(bed.network.journal.counts.smp_gets, 6U + 32U + 43U)
      << "switches, audits and the local port";

  bed.network.pull(bed.cable("leaf2", "spine1"));
  EXPECT_TRUE(bed.is_up_within(11s));
}

TEST(Fault, WhatSomebodyElseWroteIsPutRight) {
  Bed bed{"fat2 4 2 4"};
  bed.sm.config.access = storage_partition("node00002");
  bed.up().network.port("node00009").pkeys[3] = PKey{0x8002};
  bed.network.port("spine2").settings.sm_lid = Lid{99};
  bed.network.run_for(21s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_FALSE(bed.network.port("node00009").pkey_index(PKey{2}));
}

TEST(Fault, ANewHostIsActiveWithinASecondAndOneThatReturnsHasItsOldLid) {
  Bed bed{"fat2 2 2 2", {.invariants = true, .spare_ports = 2}};
  sim::Network& network = bed.up().network;
  sim::Device& leaver = network.device("node00003");
  const Lid old = leaver.ports[1].lid();
  network.power_off(leaver);
  network.run_for(1s);
  bed.sm.start().settled();

  sim::Port& newcomer = network.add(NodeKind::host, "new mlx5_0").ports[1];
  network.connect(newcomer, network.free_port(network.device("leaf1")));
  EXPECT_TRUE(bed.is_up_within(1s));
  EXPECT_EQ(newcomer.state, PortState::active);
  network.power_on(leaver);
  network.run_for(1s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_EQ(leaver.ports[1].lid(), old);
  EXPECT_THAT(bed.sm.log("node-new"), HasSubstr("new mlx5_0: appeared, at leaf1 port 5"));
}

TEST(Fault, AHostThatMovesToAnotherSwitchKeepsItsLid) {
  Bed bed{"fat2 3 2 2", {.invariants = true, .spare_ports = 1}};
  sim::Port& mover = bed.up().network.port("node00003");
  const auto lids = bed.lids();
  bed.network.pull(mover);
  bed.network.connect(mover, bed.network.free_port(bed.network.device("leaf3")));
  bed.network.run_for(1s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_EQ(bed.lids(), lids);
  EXPECT_EQ(bed.sm.count("duplicate-guid"), 0U);
}

TEST(Fault, TheOnlyCableIsPulledForAMinuteAndBothEndsReturnWithTheirLids) {
  Bed bed{"pair"};
  const auto lids = bed.up().lids();
  bed.network.pull(bed.sm.port);
  bed.network.run_for(60s);
  EXPECT_EQ(bed.sm.status().health, sm::Health::waiting);
  EXPECT_THAT(bed.sm.log("no-link"), HasSubstr("has no link. Plug its cable in"));
  EXPECT_EQ(bed.sm.count("no-link"), 1U);

  bed.network.reboot(bed.network.device("node00002"));
  bed.network.run_for(1s);
  bed.network.plug(bed.sm.port);
  bed.network.run_for(1s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_EQ(bed.lids(), lids);
}

TEST(Fault, ASwitchThatRebootsIsProgrammedAgainHoweverBrieflyItWasAway) {
  for (const Duration downtime : {0ms, 2ms, 3000ms}) {
    for (const char* name : {"leaf1", "leaf2", "spine1"}) {
      Bed bed{"fat2 3 2 2"};
      const auto hosts = sim::start_hosts(bed.network);
      const auto lids = bed.up().lids();
      bed.network.run_for(1s);
      bed.network.reboot(bed.network.device(name), downtime);
      bed.network.run_for(downtime + 2s);
      EXPECT_TRUE(bed.is_up_within(0s)) << name;
      EXPECT_EQ(bed.lids(), lids);
      EXPECT_TRUE(all_joined(hosts));
    }
  }
}

TEST(Fault, AHungSwitchKeepsItsRoutesUntilTheyMustChangeAndStallsNoOther) {
  Bed bed{"fat2 3 3 3"};
  bed.up().network.device("spine2").manner = sim::Manner::silent;
  bed.mark();
  bed.network.run_for(15s);
  EXPECT_THAT(bed.sm.log("node-silent"), HasSubstr("spine2 has stopped answering"));
  EXPECT_EQ(bed.writes_of(attributes::linear), 0U);

  bed.network.pull(bed.cable("leaf2", "spine1"));
  bed.network.run_for(5s);
  for (sim::Port* from : bed.network.host_ports()) {
    for (sim::Port* to : bed.network.host_ports()) EXPECT_TRUE(sim::reach(*from, *to));
  }

  bed.network.device("spine2").manner = sim::Manner::sound;
  bed.network.run_for(2s);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_EQ(bed.sm.status().health, sm::Health::up);
}

void flap(Bed& bed, sim::Port& cable, unsigned times) {
  for (unsigned i = 0; i < times; ++i) {
    bed.network.pull(cable);
    bed.network.run_for(1s);
    bed.network.plug(cable);
    bed.network.run_for(1s);
  }
}

TEST(Fault, AHostThatOnlySaysWhoItIsIsTriedEverMoreRarely) {
  Bed bed{"star 3"};
  const sim::Port& host = bed.network.port("node00003");
  bed.network.tap = [&](const sim::Port& sender, sim::Datagram& packet) {
    return &sender != &host || packet.message.attribute() == attributes::node_info;
  };
  bed.sm.start().settled();
  bed.network.run_for(60s);
  ASSERT_EQ(host.state, PortState::init);
  const auto rounds = bed.sm.status().rounds;
  bed.network.run_for(60s);
  EXPECT_LE(bed.sm.status().rounds - rounds, 5U);

  bed.network.tap = {};
  EXPECT_TRUE(bed.is_up_within(20s));
}

TEST(Flapping, ALinkIsHeldOutOfTheRoutesForLongerEachTime) {
  Bed bed{"fat2 3 2 2"};
  sim::Port& cable = bed.up().cable("leaf2", "spine1");
  flap(bed, cable, 3);
  bed.network.run_for(20s);
  EXPECT_THAT(bed.sm.log("link-flapping"),
              HasSubstr("leaf2 port 3 <-> spine1 port 2: keeps going down"));
  EXPECT_EQ(cable.state, PortState::active);
  EXPECT_EQ(bed.routes_through(cable), 0U);

  bed.network.run_for(25s);
  EXPECT_GT(bed.routes_through(cable), 0U);

  flap(bed, cable, 1);
  bed.network.run_for(50s);
  EXPECT_EQ(bed.routes_through(cable), 0U);
  bed.network.run_for(25s);
  EXPECT_GT(bed.routes_through(cable), 0U);
}

TEST(Flapping, ALinkThatIsTheOnlyWayStaysInUse) {
  Bed bed{"fat2 2 1 2"};
  flap(bed, bed.up().cable("leaf2", "spine1"), 4);
  EXPECT_EQ(bed.sm.count("link-flapping"), 1U);
  EXPECT_TRUE(bed.is_up_within(0s));
}

TEST(TrapHandler, AStormIsRepressedReportedOnceAndCostsFewRounds) {
  Bed bed{"fat2 3 2 2"};
  bed.up().mark();
  bed.network.trap_storm(bed.network.port("leaf3", 1), 128, 5000, 2ms);
  bed.network.run_for(5s);
  bed.network.pull(bed.cable("leaf2", "spine1"));
  EXPECT_TRUE(bed.is_up_within(100ms));
  bed.network.run_for(6s);
  EXPECT_EQ(bed.sm.count("trap-storm"), 1U);
  EXPECT_LT(bed.sm.status().rounds, 35U);
  EXPECT_GE(bed.network.journal.counts.represses, 4990U);
}

TEST(TrapHandler, LinksThatKeepChangingShareRoundsAndDelayARepairByAQuarterSecond) {
  Bed bed{"fat2 12 12 1"};
  bed.up();
  const auto before = bed.sm.status().rounds;
  const auto cable = [&](int number) -> sim::Port& {
    return bed.network.port(fmt::format("leaf{}", number + 1), 2 + number);
  };
  for (int turn = 0; turn < 8 * 12; ++turn) {
    turn / 12 % 2 == 0 ? bed.network.pull(cable(turn % 12)) : bed.network.plug(cable(turn % 12));
    bed.network.run_for(40ms);
  }
  EXPECT_LT(bed.sm.status().rounds - before, 40U);
  bed.network.pull(bed.cable("leaf2", "spine7"));
  EXPECT_TRUE(bed.is_up_within(350ms));

  bed.network.run_for(3s);
  bed.network.pull(bed.cable("leaf3", "spine8"));
  EXPECT_TRUE(bed.is_up_within(50ms));
}

TEST(TrapHandler, ANewDescriptionIsReadAndABadLinkIsNamed) {
  Bed bed{"star 2"};
  bed.up().network.rename(bed.network.device("node00002"), "db1 \x1b[2J");
  bed.network.run_for(100ms);
  bed.sm.sweep();
  bed.network.trap_storm(bed.network.port("switch1", 2), 129, 3, 1ms);
  bed.network.run_for(100ms);
  EXPECT_THAT(bed.sm.log("link-errors"),
              HasSubstr("switch1 port 2 <-> db1 \\x1b[2J: has too many"));
  EXPECT_EQ(bed.sm.count("link-errors"), 1U);
}

TEST(Drain, EmptiesACableOrASwitchSoThatPullingItLosesNothing) {
  Bed bed{"fat2 3 3 3"};
  sim::Port& cable = bed.up().cable("leaf2", "spine1");
  bed.sm.drain(cable);
  bed.sm.drain(bed.network.port("spine3"));
  bed.sm.start().settled();
  EXPECT_EQ(bed.routes_through(cable), 0U);
  EXPECT_EQ(bed.routes_through(bed.cable("leaf1", "spine3")), 0U);
  EXPECT_TRUE(bed.is_up_within(0s));

  bed.sm.drain(*cable.peer, false);
  bed.sm.drain(bed.network.port("spine3"), false);
  bed.network.run_for(20s);
  EXPECT_GT(bed.routes_through(cable), 0U);
  EXPECT_GT(bed.routes_through(bed.cable("leaf1", "spine3")), 0U);
}

}  // namespace
}  // namespace weft::scenario
