// The rules by which several SMs keep one policy and one stored state.
#include "tests/scenario/election_bed.hpp"
#include "tests/sim/foreign_sm.hpp"

namespace weft::scenario {
namespace {

// `sm` is the master, on node00001. Both SMs have node00002 and node00003 in a partition.
struct SharingSms : TwoSms {
  SharingSms() { sm.config.access = other.config.access = storage_partition("node0000[23]"); }

  static void admit_node4(Sm& one) { one.config.access = storage_partition("node0000[234]"); }

  void restart(Sm& one) {
    one.stop();
    one.start();
    network.run_for(3s);
  }

  void crash(Sm& one) {
    one.kill();
    network.run_for(3s);
  }

  // After a reboot, which makes the master write the host's P_Keys again.
  bool is_member(std::string_view host) {
    network.reboot(network.device(host));
    network.run_for(5s);
    return bool{sim::reach(network.port(host), network.port("node00003"), PKey{2})};
  }

  PortKey key_of(std::string_view node) { return {network.device(node).info.node_guid, {}}; }
  bool carries_routes(std::string_view spine) { return routes_through(cable("leaf2", spine)) > 0; }
};

std::string differences_on(const Sm& sm) { return text_of(sm.status().differences); }

const config::Keys keys_alone{.sm_key = 0x51, .m_key = 0x77};
const config::Keys keys_and_secret{
    .sm_key = 0x51, .m_key = 0x77, .secret = "this site's own secret"};

void edit_both_files_and_restart(const config::Keys& keys) {
  for (const std::uint8_t priority : {0, 5}) {
    for (const bool master_first : {false, true}) {
      SCOPED_TRACE(fmt::format("priority {}, master first: {}", priority, master_first));
      SharingSms bed;
      bed.sm.config.keys = bed.other.config.keys = keys;
      bed.sm.config.election.priority = priority;
      bed.start();
      bed.admit_node4(bed.sm);
      bed.admit_node4(bed.other);
      bed.restart(master_first ? bed.sm : bed.other);
      bed.restart(master_first ? bed.other : bed.sm);
      EXPECT_TRUE(bed.is_member("node00002"));
      EXPECT_TRUE(bed.is_member("node00004"));
      EXPECT_EQ(bed.sm.count("policy-changed") + bed.other.count("policy-changed"), 1U);
      EXPECT_EQ(text_of(bed.sm.status().problems) + text_of(bed.other.status().problems), "");
    }
  }
}

TEST(SharedPolicy, AnEditOfBothFilesTakesEffectByARollingRestartInAnyOrder) {
  edit_both_files_and_restart({});
}

TEST(SharedPolicy, ARollingRestartWorksWithASecret) {
  edit_both_files_and_restart(keys_and_secret);
}

TEST(SharedPolicy, ARollingRestartWorksWithKeysButNoSecret) {
  edit_both_files_and_restart(keys_alone);
}

TEST(SharedPolicy, AnEditOfTheMastersFileTakesEffectThoughItComesBackAsAStandby) {
  SharingSms bed;
  bed.start();
  bed.admit_node4(bed.sm);
  bed.restart(bed.sm);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_TRUE(bed.is_member("node00004"));
  EXPECT_THAT(differences_on(bed.sm), HasSubstr("Its config is out of date"));
  bed.restart(bed.other);
  EXPECT_TRUE(bed.is_member("node00004"));
}

TEST(SharedPolicy, AnEditOnAStandbyAloneShowsOnAllAndWaitsForAReloadAsTheMaster) {
  SharingSms bed;
  Sm third{bed.network, bed.network.port("node00005"), bed.sm.config};
  bed.other.config.election.priority = 1;
  bed.sm.config.election.priority = 2;
  bed.start();
  third.start();
  bed.admit_node4(bed.other);
  bed.restart(bed.other);
  for (const Sm* sm : {&bed.sm, &bed.other, &third}) {
    EXPECT_THAT(
        differences_on(*sm),
        HasSubstr("node00006 mlx5_0: has other partitions in its config than those in force "
                  "(with its config, node00004 mlx5_0 would gain the P_Key 0x8002)"));
  }
  EXPECT_EQ(bed.sm.count("partitions-differ"), 1U);

  bed.crash(bed.sm);
  bed.restart(bed.other);
  EXPECT_TRUE(bed.is_member("node00002"));
  EXPECT_FALSE(bed.is_member("node00004"));
  EXPECT_EQ(bed.other.count("partitions-withheld"), 0U);

  bed.other.reload();
  EXPECT_TRUE(bed.is_member("node00004"));
}

TEST(SharedPolicy, EditsThatAllAgreeOnTakeEffectThoughNeitherWasMadeOnAMaster) {
  SharingSms bed;
  bed.start();
  bed.admit_node4(bed.other);
  EXPECT_THAT(text_of(bed.other.reload().changes), HasSubstr("edit of the partitions is not in"));
  bed.sm.hand_over();
  bed.network.run_for(2s);
  EXPECT_FALSE(bed.is_member("node00004"));
  bed.admit_node4(bed.sm);
  bed.sm.reload();
  EXPECT_TRUE(bed.is_member("node00004"));
}

TEST(SharedPolicy, AStaleFileNeverComesBackUnlessItIsForced) {
  SharingSms bed;
  bed.start();
  bed.sm.config.access = storage_partition("node00003");
  bed.sm.reload();
  bed.crash(bed.sm);  // at once: the reload was acknowledged
  bed.restart(bed.other);
  EXPECT_FALSE(bed.is_member("node00002"));
  EXPECT_EQ(bed.other.preview().writes, 0U);
  EXPECT_THAT(text_of(bed.other.reload().problems), HasSubstr("weft reload --force"));
  EXPECT_FALSE(bed.is_member("node00002"));

  EXPECT_EQ(text_of(bed.other.reload(true).problems), "");
  EXPECT_TRUE(bed.is_member("node00002"));
}

TEST(SharedPolicy, AFormerMastersEditDoesNotUndoALaterOne) {
  SharingSms bed;
  bed.sm.config.election.priority = 5;
  bed.start();
  bed.crash(bed.sm);
  bed.other.config.access = storage_partition("node00003");
  bed.other.reload();
  bed.admit_node4(bed.sm);
  bed.sm.start();
  EXPECT_TRUE(serves(bed.sm, 3s));
  EXPECT_FALSE(bed.is_member("node00002"));
  EXPECT_THAT(differences_on(bed.other), HasSubstr("node00001 mlx5_0: has other partitions"));
}

TEST(SharedPolicy, AnotherLmcOrPrefixShowsOnBothAndATakeoverChangesNoAddress) {
  SharingSms bed;
  bed.other.config.subnet = {.prefix = {.value = 0xFE80'0000'0000'0007}, .lmc = 2, .sm_sl = 1};
  const auto lids = bed.start().lids();
  for (const Sm* sm : {&bed.sm, &bed.other}) {
    EXPECT_EQ(sm->status().differences.size(), 3U);
    EXPECT_THAT(differences_on(*sm), HasSubstr("subnet.lmc = 2 in its config, but 0 is in force"));
    EXPECT_THAT(differences_on(*sm), HasSubstr("subnet.sm_sl = 1, but the master has 0"));
  }
  bed.crash(bed.sm);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_EQ(bed.lids(), lids);
  EXPECT_EQ(bed.other.status().prefix, default_subnet_prefix);
}

TEST(SharedPolicy, BesideAnotherKindOfSmTheFileCountsAndIsComparedWithThePorts) {
  SharingSms bed;
  bed.start().sm.kill();
  bed.other.kill();
  sim::ForeignSm foreign{bed.network, bed.sm.port, 9, SmState::master};
  foreign.claim_ports();
  bed.other.config.subnet.lmc = 1;
  bed.other.start();
  bed.network.run_for(3s);
  EXPECT_THAT(differences_on(bed.other),
              HasSubstr("lmc = 1, but the master has given the ports 0"));
}

TEST(SharedPolicy, WithKeysButNoSecretPartitionsAreWithheldAndDrainsAreShared) {
  SharingSms bed;
  bed.sm.config.keys.sm_key = bed.other.config.keys.sm_key = 77;
  bed.admit_node4(bed.other);
  bed.start().sm.drain(bed.network.port("spine1"));
  bed.network.run_for(2s);
  EXPECT_EQ(bed.sm.count("no-secret"), 1U);
  EXPECT_THAT(differences_on(bed.sm), HasSubstr("Without keys.secret"));
  EXPECT_EQ(bed.other.disk.partitions.source, nullptr);
  bed.crash(bed.sm);
  EXPECT_EQ(bed.other.count("partitions-withheld"), 1U);
  EXPECT_TRUE(bed.is_member("node00002")) << "a reboot costs it nothing that it had";
  EXPECT_FALSE(bed.is_member("node00004"));
  bed.network.reboot(bed.network.device("spine2"));
  bed.network.run_for(2s);
  EXPECT_EQ(bed.other.log("partitions-not-configured"), "");
  EXPECT_EQ(bed.other.disk.drained, std::set{bed.key_of("spine1")});
}

TEST(SharedPolicy, WithoutASecretAnotherSmsEditNeverPutsAnUneditedFileInForce) {
  SharingSms bed;
  bed.sm.config.keys = bed.other.config.keys = keys_alone;
  bed.admit_node4(bed.other);
  bed.start();
  bed.crash(bed.sm);
  bed.admit_node4(bed.sm);
  bed.sm.start();
  bed.network.run_for(3s);
  EXPECT_TRUE(serves(bed.other));
  EXPECT_FALSE(bed.is_member("node00004"));
}

// The same tenant is given the secret once, which shows that each attempt could work.
TEST(SharedState, AnSmWithBothKeysButNotTheSecretReadsAndChangesNothing) {
  for (const std::string& secret :
       {std::string{}, std::string{"a guess at the secret"}, keys_and_secret.secret}) {
    SCOPED_TRACE(secret);
    const bool is_trusted = secret == keys_and_secret.secret;
    SharingSms bed;
    Sm& tenant = bed.other;
    bed.sm.config.keys = tenant.config.keys = keys_and_secret;
    bed.sm.config.election.priority = 5;
    tenant.config.keys.secret = secret;
    tenant.disk.drained = {bed.key_of("spine1")};
    bed.admit_node4(tenant);

    std::set<sm::Topic> read;
    bed.network.tap = [&](const sim::Port& from, sim::Datagram& datagram) {
      if (&from != &bed.sm.port || !tenant.seal || !sm::is_peer_mad(datagram.message.bytes))
        return true;
      const auto packet =
          sm::decode_peer_packet(tenant.seal->opened({.bytes = datagram.message.bytes}).bytes);
      if (packet) read.insert(packet->topic);
      return true;
    };
    bed.start();
    tenant.reload(true);
    tenant.manager->pass_on(bed.sm.port.guid, "a command", [](const sm::Outcome&) {});
    tenant.manager->tell_neighbour(bed.sm.port.guid, "a record", [](const sm::Outcome&) {});
    bed.network.run_for(5s);
    bed.network.tap = {};

    ASSERT_EQ(bed.sm.status().managers.size(), 2U) << "the election accepts it";
    EXPECT_EQ(read.size(), is_trusted ? sm::topic_count : 0);
    EXPECT_EQ(tenant.shared_events.empty(), !is_trusted);
    EXPECT_EQ(bed.sm.received.size(), is_trusted ? 2U : 0U);
    EXPECT_EQ(bed.carries_routes("spine1"), !is_trusted);
    EXPECT_EQ(bed.is_member("node00004"), is_trusted);
    EXPECT_EQ(bed.sm.count("secret-differs"), is_trusted ? 0U : 1U);
  }
}

TEST(SharedPolicy, ASecretThatOnlyOneHasShowsOnBoth) {
  SharingSms bed;
  bed.sm.config.keys.secret = "a secret of sufficient length, we hope";
  bed.start();
  EXPECT_THAT(differences_on(bed.sm), HasSubstr("node00006 mlx5_0: shares no state"));
  EXPECT_THAT(differences_on(bed.other), HasSubstr("node00001 mlx5_0: shares no state"));
  bed.other.config.keys = bed.sm.config.keys;
  bed.restart(bed.other);
  EXPECT_EQ(differences_on(bed.sm) + differences_on(bed.other), "");
}

TEST(SharedPolicy, AKeyOrASettingThatATakeoverWouldChangeShowsOnBoth) {
  const std::tuple<config::Keys, void (*)(config::Config&), const char*> cases[] = {
      {keys_and_secret, [](config::Config& it) { it.keys.m_key = 0; }, "other keys"},
      {keys_and_secret, [](config::Config& it) { it.keys.sa_key = 9; }, "other keys"},
      {keys_alone, [](config::Config& it) { it.keys.sa_key = 9; }, "sa_key = a key of its own"},
      {{}, [](config::Config& it) { it.monitoring.avoid_bad_links ^= true; }, "avoid_bad_links"}};
  for (const auto& [keys, change, words] : cases) {
    SharingSms bed;
    bed.sm.config.keys = bed.other.config.keys = keys;
    change(bed.other.config);
    bed.start();
    for (const Sm* sm : {&bed.sm, &bed.other}) EXPECT_THAT(differences_on(*sm), HasSubstr(words));
  }
}

TEST(SharedState, AStandbyThatOnlyAnswersPollsShowsOnBothAndNoChangeIsCalledShared) {
  SharingSms bed;
  bed.network.tap = [](const sim::Port&, sim::Datagram& datagram) {
    return !sm::is_peer_mad(datagram.message.bytes);
  };
  bed.start().network.run_for(15s);
  for (const Sm* sm : {&bed.sm, &bed.other}) {
    EXPECT_THAT(differences_on(*sm), HasSubstr("answers polls but not packets to its LID"));
  }
  bed.admit_node4(bed.sm);
  EXPECT_THAT(text_of(bed.sm.reload().problems), HasSubstr("has not stored the change"));
  bed.network.tap = {};
  bed.admit_node4(bed.other);
  bed.network.run_for(5s);
  bed.other.reload();
  bed.network.run_for(2s);
  EXPECT_EQ(differences_on(bed.sm) + differences_on(bed.other), "");
}

TEST(SharedState, TravelsOnTheSlOfTheSm) {
  SharingSms bed;
  bed.sm.config.subnet.sm_sl = bed.other.config.subnet.sm_sl = 3;
  std::set<unsigned> sls;
  bed.network.tap = [&](const sim::Port&, sim::Datagram& datagram) {
    if (sm::is_peer_mad(datagram.message.bytes)) sls.insert(datagram.sl);
    return true;
  };
  bed.start().network.tap = {};
  EXPECT_EQ(sls, std::set{3U});
}

// Both standbys are limited members of the default partition, so they cannot reach each other.
TEST(SharedState, ASecondStandbyDoesNotHoldUpATakeover) {
  SharingSms bed;
  Sm third{bed.network, bed.network.port("node00005"), bed.sm.config};
  bed.sm.config.election.priority = 2;
  bed.other.config.election.priority = 1;
  bed.start();
  third.start();
  bed.network.run_for(3s);
  bed.sm.kill();
  EXPECT_TRUE(serves(bed.other, 500ms));
  bed.network.run_for(2s);
  EXPECT_EQ(text_of(bed.other.drain(bed.network.port("spine1")).problems), "");
  EXPECT_EQ(third.disk.drained, std::set{bed.key_of("spine1")});
  EXPECT_EQ(text_of(bed.other.status().problems) + text_of(third.status().problems), "");
}

TEST(SharedPolicy, AMemberThatLacksItsKeyAtATakeoverHoldsNothingBack) {
  SharingSms bed;
  bed.start().sm.kill();
  std::vector<PKey>& table = bed.network.port("node00002").pkeys;
  std::ranges::replace(table, PKey{0x8002}, PKey{});
  bed.network.run_for(30s);
  EXPECT_EQ(bed.other.count("partitions-withheld"), 0U);
  EXPECT_TRUE(bed.is_member("node00002"));
}

TEST(SharedState, AReturningMasterNeverRevivesAnUndoneDrain) {
  for (const bool all_restart : {false, true}) {
    SharingSms bed;
    bed.sm.config.election.priority = 5;
    bed.start().sm.drain(bed.network.port("spine1"));
    bed.crash(bed.sm);  // at once: the drain was acknowledged
    EXPECT_EQ(bed.sm.disk.drained, std::set{bed.key_of("spine1")});
    EXPECT_EQ(bed.other.disk.drained, bed.sm.disk.drained);
    EXPECT_FALSE(bed.carries_routes("spine1"));
    bed.other.drain(bed.network.port("spine1"), false);
    EXPECT_TRUE(bed.carries_routes("spine1"));
    if (all_restart) bed.other.kill();
    if (all_restart) bed.other.start();
    bed.mark();
    bed.sm.start();
    bed.network.run_for(5s);
    EXPECT_TRUE(serves(bed.sm));
    EXPECT_THAT(bed.sm.disk.drained, testing::IsEmpty());
    EXPECT_TRUE(bed.carries_routes("spine1"));
    EXPECT_EQ(bed.writes_of(attributes::linear), 0U);
  }
}

TEST(SharedState, WhatTwoMastersDidApartIsMergedAndReported) {
  SharingSms bed;
  bed.start().sm.drain(bed.cable("leaf1", "spine1"));
  bed.network.run_for(2s);
  bed.crash(bed.sm);
  bed.other.drain(bed.cable("leaf1", "spine1"), false);
  bed.other.config.access = storage_partition("node00003");
  bed.other.reload();
  bed.crash(bed.other);

  bed.sm.start().settled();
  EXPECT_EQ(bed.sm.count("partitions-withheld"), 1U) << "it cannot know why node00002 has no key";
  bed.sm.drain(bed.cable("leaf2", "spine1"));
  bed.other.start();
  bed.network.run_for(3s);
  const PortKey second{bed.key_of("leaf2").node, PortNumber{bed.cable("leaf2", "spine1").number}};
  EXPECT_EQ(bed.sm.disk.drained, std::set{second});
  EXPECT_EQ(bed.other.disk.drained, std::set{second});
  EXPECT_EQ(bed.sm.count("state-merged"), 1U);
  EXPECT_FALSE(bed.is_member("node00002"));
  EXPECT_THAT(text_of(bed.sm.status().problems), testing::Not(HasSubstr("are kept as")));
}

TEST(SharedState, ARemovalOfAccessInOneHalfOfASplitSubnetHoldsWhenTheHalvesMeet) {
  SharingSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node0000[235]");
  bed.start();
  const std::array uplinks{&bed.cable("leaf3", "spine1"), &bed.cable("leaf3", "spine2")};
  for (sim::Port* uplink : uplinks) bed.network.pull(*uplink);
  bed.network.run_for(10s);
  ASSERT_TRUE(bed.other.is(SmState::master));
  bed.other.config.access = storage_partition("node0000[23]");
  bed.other.reload();
  bool has_regained = false;
  bed.network.on_write = [&](const sim::Write&) {
    has_regained |= std::ranges::count(bed.network.port("node00005").pkeys, PKey{0x8002}) > 0;
  };
  for (sim::Port* uplink : uplinks) bed.network.plug(*uplink);
  EXPECT_TRUE(serves(bed.sm, 10s));
  EXPECT_TRUE(bed.is_member("node00002"));
  EXPECT_FALSE(has_regained);
  EXPECT_THAT(text_of(bed.sm.status().problems), testing::Not(HasSubstr("are kept as")));
  bed.network.on_write = {};
}

TEST(SharedState, AnEditThatAStandbyCannotStoreIsNotCalledDone) {
  SharingSms bed;
  bed.start().other.disk_is_full = true;
  bed.admit_node4(bed.sm);
  EXPECT_THAT(text_of(bed.sm.reload().problems), HasSubstr("node00006 mlx5_0: has not stored"));
}

TEST(SharedState, ANewMasterHasTheLeasesAliasesQuarantinesAndEventsOfTheOldOne) {
  SharingSms bed;
  const Guid owner = bed.network.port("node00002").guid;
  bed.sm.disk.aliases[owner].emplace(1, Guid{0x0014'0500'0000'0077});
  bed.up();
  const Guid absent = bed.network.port("node00004").guid;
  bed.network.power_off(bed.network.device("node00004"));
  bed.network.run_for(1s);
  bed.other.start().settled();
  sim::Port& cable = bed.cable("leaf2", "spine1");
  for (int i = 0; i < 3; ++i) {
    bed.network.pull(cable);
    bed.network.run_for(4s);
    bed.network.plug(cable);
    bed.network.run_for(4s);
  }
  bed.network.pull(bed.cable("leaf3", "spine2"));
  bed.network.run_for(100ms);
  bed.crash(bed.sm);

  EXPECT_EQ(bed.other.disk.leases.at(absent), bed.sm.disk.leases.at(absent));
  EXPECT_EQ(bed.other.disk.aliases.at(owner), bed.sm.disk.aliases.at(owner));
  EXPECT_THAT(text_of(bed.other.status().problems), HasSubstr("keeps going down"));
  EXPECT_FALSE(bed.carries_routes("spine1"));
  const auto told = [&](std::string_view code) {
    return std::ranges::count_if(bed.other.shared_events,
                                 [&](const auto& event) { return event.what.code == code; });
  };
  EXPECT_EQ(told("node-gone"), 1) << "from before the standby started";
  EXPECT_EQ(told("link-down"), 4);
  EXPECT_EQ(bed.other.log("link-down") + bed.other.log("link-up"), "");
}

}  // namespace
}  // namespace weft::scenario
