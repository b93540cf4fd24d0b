#include "tests/scenario/election_bed.hpp"
#include "tests/sim/foreign_sm.hpp"

namespace weft::scenario {
namespace {

TEST(Election, TheHigherPriorityWinsWhoeverStartsFirst) {
  TwoSms bed;
  bed.other.config = with_priority(5);
  bed.start();
  EXPECT_TRUE(serves(bed.other));
  EXPECT_TRUE(bed.sm.is(SmState::standby));
  EXPECT_EQ(bed.sm.status().why_master,
            "node00006 mlx5_0 has priority 5, and node00001 mlx5_0 has 0");
}

TEST(Election, TheLowerGuidWinsWhenBothStartAtOnce) {
  TwoSms bed;
  bed.other.start();
  bed.sm.start();
  bed.network.run_for(1s);
  EXPECT_TRUE(serves(bed.sm));
  EXPECT_EQ(bed.other.count("master"), 0U);
}

TEST(Election, AMasterKeepsTheSubnetOnATieAndNamesTheNewcomer) {
  TwoSms bed;
  bed.other.start().settled();
  EXPECT_TRUE(bed.sm.start().settled().refusal);
  bed.network.run_for(60s);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_THAT(bed.other.log("sm-found"), HasSubstr("node00001 mlx5_0: runs a subnet manager"));
  EXPECT_THAT(bed.sm.status().why_master, HasSubstr("was the master first"));
}

TEST(Election, AStandbyForASwitchSaysThatItsConfigIsNotInForce) {
  Bed bed{"star 2"};
  const sim::ForeignSm foreign{bed.network, bed.network.port("switch1"), 5, SmState::master};
  bed.sm.start().settled();
  EXPECT_THAT(text_of(bed.sm.status().problems),
              HasSubstr("stands by with priority 0 for switch1, which has priority 5, so its own "
                        "config is not in force"));
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
}

TEST(Election, IgnoresAnSmWithAnotherKeyOrNotOnTheList) {
  for (const bool by_key : {true, false}) {
    Bed bed{"star 2"};
    sim::ForeignSm foreign{bed.network, bed.network.port("node00002"), 15, SmState::standby};
    if (by_key) bed.sm.config.keys.sm_key = 77;
    if (!by_key) bed.sm.config.election.allowed_masters = {bed.sm.port.guid};
    bed.up().network.run_for(10s);
    EXPECT_TRUE(serves(bed.sm));
    EXPECT_THAT(foreign.controls, testing::IsEmpty());
    EXPECT_EQ(bed.sm.count(by_key ? "sm-key-differs" : "sm-not-allowed"), 1U);
  }
}

TEST(Election, AnSmThatIsNotOnItsOwnListNeverTakesTheSubnet) {
  Bed bed{"star 2"};
  bed.sm.config.election.allowed_masters = {Guid{7}};
  bed.sm.start().settled();
  bed.network.run_for(60s);
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  EXPECT_THAT(text_of(bed.sm.status().problems), HasSubstr("election.allowed_masters"));
}

TEST(Election, TwoSubnetsThatAreJoinedEndWithOneMasterAndNoClash) {
  TwoSms bed{"fat2 2 1 2"};
  sim::Port& cable = bed.cable("leaf2", "spine1");
  bed.network.pull(cable);
  bed.other.config = with_priority(3);
  bed.start();
  ASSERT_TRUE(serves(bed.sm) && serves(bed.other));
  const Lid kept = bed.other.port.lid();

  bed.network.plug(cable);
  bed.network.run_for(3s);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_TRUE(bed.sm.is(SmState::standby));
  EXPECT_EQ(bed.other.port.lid(), kept);
  EXPECT_TRUE(all_joined(bed.hosts));
}

enum class Ending { killed, frozen, stopped };

class Takeover : public testing::TestWithParam<std::pair<Ending, Duration>> {};

TEST_P(Takeover, IsQuickChangesNoTableAndNeverStopsMulticast) {
  TwoSms bed;
  const auto lids = bed.start().lids();
  const auto groups = bed.hosts[2].groups();
  const Lid broadcast = groups.at(sim::broadcast_group()).mlid;
  const Time ended = bed.network.now();
  if (GetParam().first == Ending::killed) bed.sm.kill();
  if (GetParam().first == Ending::frozen) bed.sm.process->pause();
  if (GetParam().first == Ending::stopped) bed.sm.stop();

  ASSERT_TRUE(serves(bed.other, 10s));
  EXPECT_LE(bed.network.now() - ended, GetParam().second);
  for (int second = 0; second < 40; ++second) {
    EXPECT_EQ(sim::flood(bed.hosts[2].port(), broadcast).size(), bed.hosts.size() - 1);
    bed.network.run_for(1s);
  }
  EXPECT_EQ(bed.lids(), lids);
  for (const auto table : {attributes::linear, attributes::multicast, attributes::pkeys}) {
    EXPECT_EQ(bed.writes_of(table), 0U);
  }
  EXPECT_TRUE(all_joined(bed.hosts));
  for (const auto& [mgid, now] : bed.hosts[2].groups()) EXPECT_EQ(now.mlid, groups.at(mgid).mlid);
}

INSTANTIATE_TEST_SUITE_P(Endings, Takeover,
                         testing::Values(std::pair<Ending, Duration>{Ending::killed, 500ms},
                                         std::pair<Ending, Duration>{Ending::frozen, 3s},
                                         std::pair<Ending, Duration>{Ending::stopped, 100ms}));

TEST(Failover, AMasterThatWakesWritesNothingMore) {
  TwoSms bed;
  bed.start().network.on_write = [&](const sim::Write& write) {
    if (write.attribute == attributes::linear && write.sender == &bed.sm.port)
      bed.sm.process->pause();
  };
  bed.network.pull(bed.cable("leaf2", "spine1"));
  bed.network.run_for(10s);
  ASSERT_TRUE(bed.sm.process->is_paused() && serves(bed.other));

  bed.mark();
  bed.sm.process->resume();
  bed.network.run_for(10s);
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  EXPECT_TRUE(bed.sm.is(SmState::standby));
  EXPECT_TRUE(serves(bed.other));
}

TEST(Failover, AMasterThatWakesAloneCarriesOn) {
  Bed bed{"fat2 3 2 2"};
  bed.up().sm.process->pause();
  bed.network.pull(bed.cable("leaf2", "spine1"));
  bed.network.run_for(3s);
  bed.sm.process->resume();
  EXPECT_TRUE(serves(bed.sm, 500ms));
  EXPECT_EQ(bed.sm.count("master"), 1U);
}

TEST(Failover, ACutOnTheRouteToTheMasterCausesNoTakeover) {
  for (const char* spine : {"spine1", "spine2"}) {
    TwoSms bed;
    bed.start().network.pull(bed.cable("leaf3", spine));
    bed.network.run_for(20s);
    EXPECT_EQ(bed.other.count("master"), 0U) << bed.other.log();
    EXPECT_TRUE(serves(bed.sm));
  }
}

TEST(Failover, AnotherVendorsMasterMayBeQuietForAWhile) {
  Bed bed{"star 2"};
  sim::Port& port = bed.network.port("node00002");
  const sim::ForeignSm foreign{bed.network, port, 0, SmState::master};
  bed.sm.start().settled();
  bed.network.tap = [&](const sim::Port&, sim::Datagram& packet) {
    return packet.message.attribute() != attributes::sm_info;
  };
  bed.network.run_for(18s);
  EXPECT_EQ(bed.sm.count("master"), 0U);
  EXPECT_TRUE(serves(bed.sm, 5s));
}

TEST(Handover, ByRequestStaysDoneEvenToAWorseSm) {
  TwoSms bed;
  bed.sm.config = with_priority(9);
  EXPECT_EQ(bed.start().other.hand_over().refusal->code, "handover-refused");
  EXPECT_FALSE(bed.sm.hand_over(bed.other.port.guid).refusal);
  bed.network.run_for(60s);
  EXPECT_TRUE(serves(bed.other));

  bed.sm.reload();
  bed.network.run_for(3s);
  EXPECT_TRUE(serves(bed.sm));
}

TEST(Handover, EndsPromptlyWhenTheNewMasterServes) {
  TwoSms bed;
  const sm::Outcome outcome = bed.start().sm.hand_over();
  EXPECT_FALSE(outcome.refusal);
  EXPECT_LT(outcome.took, 1s);
  EXPECT_EQ(bed.sm.status().health, sm::Health::up);
  EXPECT_TRUE(serves(bed.other));
}

TEST(Handover, ToASlowMasterEndsWithoutSayingUp) {
  TwoSms bed;
  bed.start().other.process->offload_time = 30s;
  const sm::Outcome outcome = bed.sm.hand_over();
  EXPECT_FALSE(outcome.refusal);
  EXPECT_LT(outcome.took, 11s);
  EXPECT_EQ(bed.sm.status().health, sm::Health::starting);
}

TEST(Handover, WaitsForAStandbyThatHasOnlyJustStarted) {
  for (const Duration head_start : {0ms, 1ms, 5ms, 20ms, 300ms}) {
    TwoSms bed;
    bed.up();
    bed.other.start();
    bed.network.run_for(head_start);
    bed.sm.stop();
    EXPECT_THAT(bed.other.log("handover"), HasSubstr("hands the subnet over")) << head_start / 1ms;
    EXPECT_TRUE(serves(bed.other, 100ms));
  }
}

TEST(Handover, PassesOverAStandbyThatHasOnlyJustDied) {
  TwoSms bed;
  Sm third{bed.network, bed.network.port("node00003")};
  bed.up();
  third.start().settled();
  bed.other.start().settled();
  bed.network.run_for(3s);
  third.kill();
  EXPECT_FALSE(bed.sm.hand_over().refusal);
  EXPECT_TRUE(serves(bed.other, 100ms));
}

TEST(Handover, MayComeBeforeTheFirstSweepHasEnded) {
  Bed bed{"star 3"};
  bed.network.device("node00003").manner = sim::Manner::silent;  // which makes a sweep slow
  sim::ForeignSm foreign{bed.network, bed.network.port("node00002"), 0, SmState::master};
  bed.sm.start();
  bed.network.run_for(50ms);
  foreign.hand_over(bed.sm.port);
  EXPECT_TRUE(serves(bed.sm, 5s));
}

// Sends SMInfo from another host, as `sminfo` does, and returns the SM_Key in the answer.
std::optional<std::uint64_t> sminfo(Bed& bed, const Sm& to, std::uint64_t m_key,
                                    std::uint32_t command = 0) {
  sim::UmadFile file{bed.network, bed.network.port("node00003")};
  std::optional<std::uint64_t> shown;
  file.on_delivery = [&](sim::Delivery delivery) {
    if (!delivery.timed_out) shown = sim::load(delivery.message.payload(), 8, 8);
  };
  auto request = sim::Message::request(sim::classes::lid_routed,
                                       command == 0 ? sim::methods::get : sim::methods::set,
                                       attributes::sm_info, command);
  request.set_transaction(bed.network.next_id());
  sim::store(request.bytes, 24, 8, m_key);
  sim::store(request.payload(), 8, 8, to.config.keys.sm_key);
  sim::store(request.payload(), 20, 1, raw(SmState::master));
  file.send(file.register_agent({sim::classes::lid_routed}), {.lid = to.port.lid()}, request, 50ms,
            0);
  bed.network.run_for(100ms);
  return shown;
}

constexpr std::uint32_t disable_command = 3;

TEST(SmKey, IsGuardedByTheMKeyAtEachProtectionLevel) {
  const std::vector<std::optional<std::uint64_t>> shown_by_level{77, 0, std::nullopt};
  for (std::uint8_t level = 0; level < 3; ++level) {
    TwoSms bed;
    bed.sm.config.keys =
        bed.other.config.keys = {.sm_key = 77, .m_key = 5, .m_key_protection = level};
    bed.start();
    EXPECT_EQ(sminfo(bed, bed.sm, 0), shown_by_level[level]);
    EXPECT_EQ(sminfo(bed, bed.sm, 5), 77U);
    EXPECT_EQ(sminfo(bed, bed.other, 0, disable_command), std::nullopt);
    EXPECT_FALSE(bed.sm.hand_over().refusal);
    EXPECT_TRUE(serves(bed.other, 1s));
  }
}

TEST(SmKey, AStandbyThatLacksTheNewMKeyGoesOnStandingBy) {
  for (std::uint8_t level = 0; level < 3; ++level) {
    TwoSms bed;
    bed.sm.config.keys = bed.other.config.keys = {.m_key = 5, .m_key_protection = level};
    bed.start().sm.config.keys.m_key = 6;
    bed.sm.reload();
    bed.network.run_for(30s);
    bed.other.config.keys.m_key = 6;
    bed.other.reload();
    bed.network.run_for(5s);
    EXPECT_EQ(bed.other.count("master"), 0U) << bed.other.log();
    EXPECT_FALSE(bed.sm.hand_over().refusal) << bed.sm.log();
    EXPECT_TRUE(serves(bed.other, 1s));
  }
}

TEST(Election, AStandbyThatIsDisabledSaysSo) {
  TwoSms bed;
  sminfo(bed.start(), bed.other, 0, disable_command);
  EXPECT_EQ(bed.other.count("sm-disabled"), 1U);
  EXPECT_THAT(text_of(bed.other.status().problems), HasSubstr("will not take over"));
  EXPECT_TRUE(serves(bed.sm));
}

TEST(Handover, IsAcknowledgedAndGoesBothWaysWithAnotherVendor) {
  Bed bed{"star 2"};
  sim::ForeignSm foreign{bed.network, bed.network.port("node00002"), 0, SmState::master};
  bed.sm.start().settled();
  foreign.hand_over(bed.sm.port);
  EXPECT_TRUE(serves(bed.sm, 1s));

  foreign.info.priority = 4;
  bed.network.run_for(3s);
  EXPECT_THAT(foreign.controls, testing::ElementsAre(2, 1)) << "ACKNOWLEDGE, then HANDOVER";
  EXPECT_TRUE(bed.sm.is(SmState::standby));
}

TEST(DryRun, OfAReloadSendsNoSetFromMasterOrStandby) {
  TwoSms bed;
  bed.start();
  for (Sm* sm : {&bed.sm, &bed.other}) {
    bed.network.device("leaf2").port_state_changed = true;
    sm->config.access = storage_partition("node0000[23]");
    // An edit to a standby's file alone takes no effect.
    EXPECT_EQ(sm->preview().writes > 0, sm == &bed.sm);
    EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  }
}

TEST(Partitions, AStandbyWithNoneOfItsOwnKeepsThoseThatItFinds) {
  TwoSms bed;
  bed.sm.config.access = storage_partition("node0000[23]");
  bed.start().sm.stop();
  bed.network.run_for(60s);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_FALSE(sim::reach(bed.network.port("node00002"), bed.network.port("node00004")));
  EXPECT_TRUE(sim::reach(bed.network.port("node00002"), bed.network.port("node00003"), PKey{2}));
}

TEST(Partitions, AStandbyWithWiderOnesWarnsFirstAndWaitsForAReload) {
  TwoSms bed;
  bed.sm.config.access = storage_partition("node0000[23]");
  bed.other.config.access = storage_partition("node0000[234]");
  bed.sm.config.keys.sm_key = bed.other.config.keys.sm_key =
      77;  // so that they share no partitions
  EXPECT_THAT(bed.start().other.log("partitions-differ"), HasSubstr("node00004"));
  const auto may_talk = [&] {
    return sim::reach(bed.network.port("node00004"), bed.network.port("node00003"), PKey{2});
  };

  bed.sm.kill();
  bed.network.run_for(60s);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_FALSE(may_talk());
  EXPECT_EQ(bed.other.count("partitions-withheld"), 1U);

  bed.other.reload();
  EXPECT_TRUE(may_talk());
}

}  // namespace
}  // namespace weft::scenario
