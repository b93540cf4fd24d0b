// Races that the fault campaign found, each brought about on purpose.
#include <functional>
#include <string>

#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

// Stricter than the journal's complaints, which excuse a Set to a link that has only just gone
// down.
std::string sets_not_accepted(const Bed& bed) {
  std::string lines;
  for (const sim::Write& write : bed.network.journal.writes) {
    if (write.verdict != sim::Verdict::accepted) lines += describe(write) + "\n";
  }
  return lines;
}

std::size_t sets_from(const Sm& sm) {
  return std::ranges::count(sm.network.journal.writes, &sm.port, &sim::Write::sender);
}

void bounce_cable(Bed& bed, sim::Port& end) {
  bed.network.pull(end);
  bed.network.plug(end);
}

void pause_at(Bed& bed, std::function<bool(const sim::Write&)> is_the_moment) {
  bool paused = false;
  bed.network.on_write = [&](const sim::Write& write) {
    if (is_the_moment(write) && !std::exchange(paused, true)) bed.sm.process->pause();
  };
  EXPECT_TRUE(bed.network.run_until([&] { return paused; }, 5s));
  bed.network.on_write = {};
  bed.network.run_for(10ms);  // for the Sets that were on their way
}

bool is_lft_write(const sim::Write& write) { return write.attribute == attributes::linear; }

// A master that knows of no other SM takes a pause of 4 s for harmless, so a newcomer that has
// never heard it must not have taken over by then.
TEST(Race, ANewcomerWaitsForALoneMasterThatIsPausedBeforeItHasClaimedAPort) {
  TwoSms bed;
  bed.sm.start();
  pause_at(bed, [](const sim::Write&) { return true; });
  ASSERT_EQ(bed.other.port.settings.sm_lid, no_lid);
  bed.other.start();
  bed.network.run_for(4s);

  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.sm, 2s));
  EXPECT_EQ(sets_from(bed.other), 0U) << bed.other.log();
}

// The newcomer's traps are lost, so the master has only its polls to know it by. The newcomer takes
// over and is still planning when the master wakes, so no port shows the change yet.
TEST(Race, AMasterThatWasPolledBeforeItsPauseLooksForASuccessor) {
  TwoSms bed;
  bed.up().network.tap = [&](const sim::Port& sender, sim::Datagram& packet) {
    return &sender != &bed.other.port || packet.message.method() != sim::methods::trap;
  };
  bed.other.start().settled();
  bed.other.process->offload_time = 2s;
  ASSERT_EQ(bed.sm.status().managers.size(), 1U);
  bed.sm.process->pause();
  bed.network.pull(bed.cable("leaf2", "spine1"));
  bed.network.run_for(3500ms);
  ASSERT_TRUE(bed.other.is(SmState::master));
  ASSERT_EQ(bed.sm.port.settings.sm_lid, bed.sm.port.lid());

  bed.mark();
  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.other, 10s));
  EXPECT_EQ(sets_from(bed.sm), 0U) << bed.sm.log();
}

// The sweep reads one end as Active and the other in Init. There is no switch whose flag would
// tell.
TEST(Race, ALinkThatBouncesBetweenTheReadsOfItsTwoEndsIsReadAgain) {
  Bed bed{"pair"};
  bool bounced = false;
  bed.up().network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    const unsigned hops = packet.message.bytes[7];
    if (packet.message.attribute() != attributes::port_info || hops == 0) return true;
    if (std::exchange(bounced, true)) return true;
    bed.network.clock.after(0s, [&] { bounce_cable(bed, bed.sm.port); });
    return false;
  };
  bed.sm.sweep();
  ASSERT_TRUE(bounced);
  EXPECT_TRUE(serves(bed.sm, 1s));
  EXPECT_EQ(sets_not_accepted(bed), "");
}

// The last master died after it had made the switch's end Active. Only the host's end is left to
// activate, and the link bounces while the new master plans.
TEST(Race, TheSwitchAtTheFarEndIsCheckedBeforeAHostGoesActive) {
  Bed bed{"star 3"};
  sim::Port& host = bed.network.port("node00003");
  bed.up().sm.kill();
  host.state = PortState::armed;
  bed.sm.start().process->offload_time = 100ms;
  bed.network.run_for(50ms);
  ASSERT_TRUE(bed.sm.is(SmState::master));

  bounce_cable(bed, host);
  EXPECT_TRUE(serves(bed.sm, 2s));
  EXPECT_EQ(sets_not_accepted(bed), "");
}

// The host's end is armed, the link bounces, and then the switch's end is armed. The switch shows
// nothing amiss after that, and refuses Active for as long as the host is taken for Armed.
TEST(Race, TheFarEndOfALinkThatRefusesToGoActiveIsReadAgain) {
  Bed bed{"star 3"};
  sim::Port& host = bed.network.port("node00003");
  const unsigned switch_port = host.peer->number;
  ASSERT_NE(switch_port, host.number);
  bool bounced = false;
  bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    sim::Message& message = packet.message;
    return bounced || message.method() != sim::methods::set ||
           message.attribute() != attributes::port_info ||
           (message.modifier() & 0xFF) != switch_port ||
           (message.payload()[32] & 15) != raw(PortState::armed);
  };
  bed.sm.start();
  ASSERT_TRUE(bed.network.run_until([&] { return host.state == PortState::armed; }, 1s, 1ms));
  bed.network.run_for(1ms);
  ASSERT_EQ(host.peer->state, PortState::init);

  bounce_cable(bed, host);
  bounced = true;
  EXPECT_TRUE(serves(bed.sm, 3s));
}

TEST(Race, AnSmThatIsPolledThroughASwitchThatDoesNotAnswerWaitsForTheMasterBehindIt) {
  TwoSms bed;
  bed.start();
  sim::Device& leaf = *bed.sm.port.peer->device;
  bed.other.kill();
  leaf.manner = sim::Manner::mute;
  bed.other.start();
  bed.network.run_for(8s);
  EXPECT_EQ(sets_from(bed.other), 0U) << bed.other.log();

  leaf.manner = sim::Manner::sound;
  EXPECT_TRUE(bed.network.run_until([&] { return bed.other.is(SmState::standby); }, 3s));
  EXPECT_TRUE(serves(bed.sm, 5s));
}

// In these three the pause is too short for a new election, but the plan is out of date after it.
TEST(Race, ALoneMasterThatWakesInTheMiddleOfItsWritesArmsNoPortThatWentDown) {
  Bed bed{"fat2 3 2 2"};
  bed.sm.start();
  pause_at(bed, is_lft_write);
  bed.network.pull(bed.network.port("node00004"));
  bed.network.run_for(4s);

  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.sm, 1s));
  EXPECT_EQ(sets_not_accepted(bed), "");
  EXPECT_EQ(bed.sm.count("master"), 1U);
}

TEST(Race, ALoneMasterThatWakesWithAPlanInHandArmsNoPortThatWentDown) {
  Bed bed{"fat2 3 2 2"};
  bed.sm.start().process->offload_time = 100ms;
  bed.network.run_for(50ms);
  bed.sm.process->pause();
  bed.network.pull(bed.network.port("node00004"));
  bed.network.run_for(4s);

  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.sm, 1s));
  EXPECT_EQ(sets_not_accepted(bed), "");
}

TEST(Race, ALoneMasterThatWakesGivesARestartedSwitchItsLidBeforeAnyRoute) {
  Bed bed{"fat2 3 2 2"};
  sim::Device& leaf = bed.network.device("leaf3");
  bed.sm.start();
  pause_at(bed, is_lft_write);
  bed.network.reboot(leaf);
  bed.network.run_for(4s);

  std::size_t early_writes = 0;
  bed.network.on_write = [&](const sim::Write& write) {
    const bool routes = is_lft_write(write) || leaf.settings.linear_top != no_lid;
    if (write.device == &leaf && routes && leaf.ports[0].lid() == no_lid) ++early_writes;
  };
  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.sm, 1s));
  EXPECT_EQ(early_writes, 0U);
}

TEST(Races, AChangeThatACrashLosesLeavesItsVersionToNoOtherChange) {
  TwoSms bed;
  bed.start().sm.sync_time = 500ms;
  const PortKey spine1{bed.network.device("spine1").info.node_guid, {}};
  bed.sm.manager->drain({{spine1}}, "", [](const sm::Outcome&) {});
  bed.network.run_for(400ms);
  bed.sm.kill();
  bed.other.kill();

  bed.sm.start().settled();
  EXPECT_FALSE(bed.sm.drain(bed.cable("leaf1", "spine2")).refusal);
  bed.other.start();
  bed.network.run_for(5s);
  EXPECT_EQ(bed.sm.disk.drained.size(), 1U);
  EXPECT_EQ(bed.other.disk.drained, bed.sm.disk.drained);
}

// Its kernel refuses the standby's calls, as that of an older weftd would.
TEST(Races, AMasterThatHasJustDiedIsNotTakenForOneThatSharesNothing) {
  TwoSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node0000[23]");
  bed.start().sm.kill();
  bed.other.config.access = storage_partition("node00002");
  for (unsigned i = 0; i < 2; ++i) bed.other.reload();
  EXPECT_TRUE(serves(bed.other, 5s));
  EXPECT_TRUE(sim::reach(bed.network.port("node00002"), bed.network.port("node00003"), PKey{2}));
}

TEST(Races, AHostThatRebootsWhileANewMasterWaitsForAnotherSmGetsItsPartitions) {
  TwoSms bed;
  bed.sm.config = {.keys = {.m_key = 0x77}, .access = storage_partition("node0000[23]")};
  bed.other.config = bed.sm.config;
  Sm third{bed.network, bed.network.port("node00005"), bed.sm.config};
  bed.start();
  third.start().settled();
  bed.network.run_for(3s);
  bed.sm.manager->hand_over(bed.other.port.guid, [](const sm::Outcome&) {});
  bed.network.run_until([&] { return bed.other.is(SmState::master); }, 5s, 10us);
  third.process->pause();
  bed.network.run_for(50ms);
  bed.network.reboot(bed.network.device("node00002"), 10ms);
  bed.network.run_for(5s);
  EXPECT_EQ(bed.other.count("partitions-withheld"), 0U) << bed.other.log();
  EXPECT_TRUE(sim::reach(bed.network.port("node00002"), bed.network.port("node00003"), PKey{2}));
}

TEST(Races, TheAuditRepairsTheSwitchsCopyOfATableThatAnotherSmWrote) {
  Bed bed{"star 2"};
  bed.sm.config.access = storage_partition("node0000[12]");
  sim::Port& host = bed.up().network.port("node00002");
  for (sim::Port* port : {&host, host.peer})
    std::ranges::replace(port->pkeys, PKey{0x8002}, PKey{});
  bed.network.run_for(30s);
  EXPECT_TRUE(sim::reach(host, bed.sm.port, PKey{2}));
}

// The switch's old MFT floods into the link, which the plan has left out since it stayed in Init.
TEST(Races, ALinkThatGoesActiveAtLastClosesNoMulticastLoopThroughAFrozenMft) {
  for (const char* neighbour : {"switch0-0-0", "switch2-0-0"}) {
    for (const char* other : {"switch1-0-0", "switch3-0-0"}) {
      for (const auto& [name, far] : {std::pair{neighbour, other}, std::pair{other, neighbour}}) {
        TwoSms bed{"ring 4 1"};
        bed.up().network.run_for(3s);
        sim::Device& device = bed.network.device(name);
        device.quirks = {{.kind = sim::Quirk::Kind::refuses}};
        bounce_cable(bed, bed.cable(name, far));
        bed.network.run_for(10s);
        device.quirks.front().attribute = attributes::multicast;
        EXPECT_TRUE(bed.is_up_within(60s));
      }
    }
  }
}

TEST(Races, ANewMasterMakesNoCreditLoopThroughASwitchThatItCannotSee) {
  for (unsigned hidden = 1; hidden < 6; ++hidden) {
    Bed bed{"ring 6 1"};
    bed.up().sm.kill();
    bed.network.device(fmt::format("switch{}-0-0", hidden)).manner = sim::Manner::silent;
    bed.sm.start().settled();
    EXPECT_EQ(bed.network.journal.complaints(), "");
  }
}

TEST(Races, AMasterThatWakesRepairsWhatAShortLivedSuccessorWrote) {
  TwoSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node0000[12]");
  bed.start().sm.process->pause();
  bed.other.kill();
  std::ranges::replace(bed.sm.port.peer->pkeys, PKey{0x8002}, PKey{});
  bed.network.run_for(10s);
  bed.sm.process->resume();
  bed.network.run_for(3s);
  EXPECT_TRUE(sim::reach(bed.sm.port, bed.network.port("node00002"), PKey{2}));
}

TEST(Races, AStandbyThatWasSweepingWhenItsPortCameUpSharesSoon) {
  TwoSms bed;
  bed.network.device("spine2").traits.service_time = 300ms;
  bed.sm.start();
  bed.other.start();
  bed.sm.settled();
  EXPECT_TRUE(bed.network.run_until([&] { return !bed.other.disk.leases.empty(); }, 30s));
}

// The switch serves the retries of a clear of PortStateChange long after it has answered the first.
TEST(Races, ALateRetryOfAClearDoesNotHideThatAHostHasRebooted) {
  TwoSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node0000[12]");
  bed.start().sm.process->pause();
  bed.other.kill();
  sim::Port& host = bed.network.port("node00003");
  sim::Device& leaf = *host.peer->device;
  leaf.quirks = {
      {.kind = sim::Quirk::Kind::slow, .attribute = attributes::switch_info, .time = 1s}};
  bed.network.reboot(leaf);
  bed.network.run_for(3s);
  bed.sm.process->resume();
  bed.network.run_for(2100ms);
  bed.network.reboot(*host.device);
  leaf.quirks.clear();

  ASSERT_TRUE(bed.network.run_until([&] { return host.state == PortState::active; }, 5s, 1us));
  EXPECT_THAT(host.pkeys, testing::Not(testing::Contains(PKey{0xFFFF})));
}

TEST(Races, AHostThatLostItsGroupsWhileItsPKeysWereUnreadableJoinsThemAgain) {
  TwoSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node*");
  const auto hosts = sim::start_hosts(bed.network, {.interfaces = {PKey{2}}});
  bed.start().network.run_for(3s);
  bed.sm.process->pause();
  bed.other.kill();
  bed.network.reboot(bed.network.device("spine2"));  // so that all tables are read again
  sim::Device& host = bed.network.device("node00003");
  host.quirks = {{.kind = sim::Quirk::Kind::drops, .attribute = attributes::pkeys, .gets = true}};
  bed.network.run_for(10s);
  bed.sm.process->resume();
  ASSERT_TRUE(bed.network.run_until([&] { return bed.sm.count("pkeys-unknown") > 0; }, 30s))
      << bed.sm.log();

  host.quirks.clear();
  bed.network.run_for(40s);
  const Lid group = hosts.front().groups().at(sim::broadcast_group(PKey{2})).mlid;
  EXPECT_EQ(sim::flood(hosts.front().port(), group, PKey{2}).size(), hosts.size() - 1);
}

TEST(Races, ADrainedSwitchIsUsedBeforeOneThatTakesNoRoutes) {
  Bed bed{"fat2 2 2 2"};
  sim::Port& late = bed.network.port("node00004");
  bed.network.pull(late);
  bed.up().sm.drain(bed.network.port("spine2"));
  bed.network.device("spine1").quirks = {
      {.kind = sim::Quirk::Kind::refuses, .attribute = attributes::linear}};
  bed.network.plug(late);
  bed.network.run_for(10s);
  EXPECT_TRUE(sim::reach(bed.sm.port, late));
  EXPECT_THAT(text_of(bed.sm.status().problems), HasSubstr("spine2"));
}

TEST(Races, ACommandIsAnsweredThoughFaultySwitchesKeepTheRoundsGoing) {
  Bed bed{"fat2 2 2 2 2"};
  bed.up().network.device("spine2").quirks = {{.kind = sim::Quirk::Kind::refuses}};
  bed.network.device("leaf2").quirks = {{.kind = sim::Quirk::Kind::drops}};
  for (const char* name : {"spine2", "leaf2"}) bed.network.reboot(bed.network.device(name));
  bed.network.run_for(60s);
  const Time asked = bed.network.now();
  EXPECT_THAT(text_of(bed.sm.reload().problems), HasSubstr("leaf2"));
  EXPECT_LT(bed.network.now() - asked, 60s);
}

}  // namespace
}  // namespace weft::scenario
