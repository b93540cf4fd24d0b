// Drains, dry runs and reloads say what is true of the switches and the hosts.
#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

using testing::Not;

PortKey drain_key(const sim::Port& port) {
  return {port.device->info.node_guid, PortNumber{port.number}};
}

sm::Outcome order_drain(Sm& sm, sm::DrainOrder order) {
  std::optional<sm::Outcome> outcome;
  sm.manager->drain(std::move(order), "alice on node00001",
                    [&](const sm::Outcome& given) { outcome = given; });
  if (!sm.network.run_until([&] { return outcome.has_value(); }, 60s, 1ms))
    throw std::runtime_error{sm.log()};
  return *outcome;
}

std::string refusal_text(const sm::Outcome& outcome) {
  return outcome.refusal ? to_string(*outcome.refusal) : "";
}

std::vector<std::vector<std::uint8_t>> unicast_tables(const sim::Network& network) {
  std::vector<std::vector<std::uint8_t>> tables;
  for (const sim::Device& device : network.devices()) tables.push_back(device.linear);
  return tables;
}

// The pairs of hosts whose packets enter the switch, though it is neither one's own.
std::size_t pairs_across(sim::Network& network, std::string_view name) {
  const sim::Device* device = &network.device(name);
  std::size_t pairs = 0;
  for (sim::Port* from : network.host_ports()) {
    for (const sim::Port* to : network.host_ports()) {
      if (from->peer->device == device || to->peer->device == device) continue;
      bool enters = false;
      sim::trace(*from, {to->lid()}, [&](sim::Port& port) { enters |= port.device == device; });
      pairs += enters ? 1 : 0;
    }
  }
  return pairs;
}

std::size_t hosts_flooded(const std::deque<sim::Host>& hosts) {
  const sim::Host& first = hosts.front();
  return sim::flood(first.port(), first.groups().at(sim::broadcast_group()).mlid).size();
}

struct DrainBed : Bed {
  explicit DrainBed(std::string_view shape = "fat2 2 2 4 2") : Bed{shape} {
    up();
    network.run_for(1s);
    mark();
  }

  std::deque<sim::Host> hosts = sim::start_hosts(network);
};

TEST(Drain, ReturnsWhenTheSwitchCanBePoweredOffAndItIsStored) {
  for (const char* spine : {"spine1", "spine2"}) {
    DrainBed bed;
    const sm::Outcome outcome = order_drain(bed.sm, {{drain_key(bed.network.port(spine))}});
    EXPECT_EQ(refusal_text(outcome) + text_of(outcome.problems), "");
    EXPECT_EQ(bed.sm.disk.drained.size(), 1U);
    EXPECT_THAT(bed.sm.log("drained"), HasSubstr("(asked by alice on node00001)"));
    bed.sm.kill();
    EXPECT_EQ(pairs_across(bed.network, spine), 0U);
    bed.network.power_off(bed.network.device(spine));
    EXPECT_EQ(hosts_flooded(bed.hosts), 7U);
  }
}

TEST(Drain, RefusesToCutHostsOffAndWritesNothing) {
  DrainBed bed;
  bed.sm.drain(bed.network.port("spine1"));
  bed.mark();
  EXPECT_EQ(
      refusal_text(bed.sm.drain(bed.network.port("spine2"))),
      "spine2: cannot be drained, because 4 host ports would be cut off without it: node00005 "
      "mlx5_0, node00006 mlx5_0, node00007 mlx5_0 and node00008 mlx5_0. Their other way is "
      "drained. Run `weft undrain spine1` first.");
  EXPECT_THAT(refusal_text(bed.sm.drain(bed.network.port("leaf2"))),
              HasSubstr("node00008 mlx5_0. If that"));
  EXPECT_THAT(refusal_text(bed.sm.drain(bed.network.port("node00003"))),
              HasSubstr("1 host port would be cut off without it: node00003"));
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  EXPECT_EQ(bed.sm.disk.drained, std::set{drain_key(bed.network.port("spine1"))});
}

TEST(Drain, OfTwoThatAreAskedAtOnceOnlyOneIsGranted) {
  DrainBed bed;
  bed.sm.manager->drain({{drain_key(bed.network.port("spine1"))}}, "", [](const sm::Outcome&) {});
  EXPECT_THAT(refusal_text(bed.sm.drain(bed.network.port("spine2"))), HasSubstr("cut off"));
  EXPECT_EQ(pairs_across(bed.network, "spine1"), 0U);
}

TEST(Drain, IsTakenBackWhenASwitchTakesNoTablesOrTheDiskIsFull) {
  using enum sim::Quirk::Kind;
  for (const sim::Quirk& quirk :
       {sim::Quirk{refuses, attributes::linear}, sim::Quirk{ignores, attributes::linear},
        sim::Quirk{refuses, attributes::multicast}, sim::Quirk{}}) {
    DrainBed bed{"fat2 3 2 2"};
    const auto before = unicast_tables(bed.network);
    const bool is_disk = quirk.attribute == 0;
    bed.sm.disk_is_full = is_disk;
    if (!is_disk) bed.network.device("leaf2").quirks = {quirk};
    const char* spine = bed.network.device("spine1").multicast_mask(first_multicast_lid, 0) != 0
                            ? "spine1"
                            : "spine2";
    EXPECT_THAT(refusal_text(bed.sm.drain(bed.network.port(spine))),
                HasSubstr(is_disk ? "could not be stored" : "leaf2 would go on sending"));
    EXPECT_EQ(unicast_tables(bed.network), before) << describe(quirk);
    EXPECT_EQ(hosts_flooded(bed.hosts), 5U) << describe(quirk);
    EXPECT_TRUE(bed.sm.disk.drained.empty());
    bed.network.run_for(10s);
    EXPECT_EQ(text_of(bed.sm.status().problems), "") << describe(quirk);
  }
}

TEST(Drain, WithItsHostsLeavesASwitchOnlyTheirTraffic) {
  DrainBed bed{"ring 5 1"};
  const PortKey place = drain_key(*bed.network.port("node00001").peer->device->ports.begin());
  const std::string name = bed.network.port(place).device->description;
  ASSERT_GT(pairs_across(bed.network, name), 0U);
  const sm::Outcome outcome = order_drain(bed.sm, {.places = {place}, .with_hosts = true});
  EXPECT_THAT(text_of(outcome.changes),
              HasSubstr("carries only the traffic of node00001 mlx5_0. The master is"));
  EXPECT_EQ(pairs_across(bed.network, name), 0U);
  EXPECT_TRUE(bed.is_up_within(0s));
  EXPECT_EQ(text_of(bed.sm.status().problems), "");
}

TEST(Drain, ADryRunCountsTheWritesAndMakesNone) {
  DrainBed bed;
  const PortKey spine = drain_key(bed.network.port("spine1"));
  const sm::Outcome dry = order_drain(bed.sm, {.places = {spine}, .dry_run = true});
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  EXPECT_TRUE(bed.sm.disk.drained.empty());
  EXPECT_GT(dry.writes, 0U);
  EXPECT_EQ(order_drain(bed.sm, {{spine}}).writes, dry.writes);
}

TEST(Drain, StatusSaysWhenAFaultPutsTrafficBack) {
  DrainBed bed{"fat2 2 2 2"};
  bed.sm.drain(bed.network.port("spine1"));
  sim::Port& cable = bed.cable("leaf2", "spine2");
  bed.network.pull(cable);
  bed.network.run_for(1s);
  EXPECT_THAT(text_of(bed.sm.status().problems),
              HasSubstr("spine1: is drained, but carries the routes to"));
  EXPECT_EQ(bed.sm.status().health, sm::Health::degraded);
  bed.network.plug(cable);
  bed.network.run_for(5s);
  EXPECT_EQ(text_of(bed.sm.status().problems), "");
  EXPECT_EQ(pairs_across(bed.network, "spine1"), 0U);
}

TEST(Undrain, ReturnsWithTheRoutesBackEvenAfterARestart) {
  for (const char* shape : {"fat2 2 2 4 2", "fat2 4 3 3", "fat3 4"}) {
    for (const bool restarts : {false, true}) {
      DrainBed bed{shape};
      const auto before = unicast_tables(bed.network);
      const sim::Port& place =
          *std::ranges::find_if(bed.network.devices(), [](const sim::Device& device) {
             return device.description.starts_with("spine") ||
                    device.description.starts_with("core");
           })->ports.begin();
      ASSERT_EQ(refusal_text(bed.sm.drain(place)), "");
      if (restarts) bed.sm.start().settled();
      EXPECT_EQ(bed.sm.count("routes-repaired"), 0U) << shape;
      ASSERT_EQ(pairs_across(bed.network, place.device->description), 0U);
      bed.sm.drain(place, false);
      EXPECT_TRUE(unicast_tables(bed.network) == before) << shape << restarts << bed.sm.log();
    }
  }
}

TEST(Undrain, BringsRoutesBackThatAnotherMasterMovedAndDidNotTellOf) {
  DrainBed bed;
  const std::size_t before = pairs_across(bed.network, "spine2");
  bed.sm.drain(bed.network.port("spine2"));
  bed.sm.kill();
  bed.sm.disk = {};
  bed.sm.start().settled();
  EXPECT_THAT(text_of(bed.sm.drain(bed.network.port("spine2"), false).changes),
              HasSubstr("was not drained"));
  EXPECT_EQ(pairs_across(bed.network, "spine2"), before);
}

TEST(Reload, AnotherBroadcastMtuIsForetoldAndThenReported) {
  DrainBed bed;
  bed.sm.config.access.configured = true;
  bed.sm.reload();
  bed.mark();
  bed.sm.config.access.partitions[0].groups[0].mtu = Mtu::b4096;
  const sm::Outcome dry = bed.sm.preview();
  EXPECT_THAT(text_of(dry.changes),
              HasSubstr("would get MTU 4096 in place of 2048, so 8 members must join again"));
  EXPECT_THAT(text_of(dry.changes), HasSubstr("node00008 mlx5_0: would be sent ClientReregister"));
  EXPECT_EQ(dry.writes, 8U);
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);

  const sm::Outcome real = bed.sm.reload();
  EXPECT_EQ(std::ranges::count(bed.network.journal.writes, true, &sim::Write::reregistered), 8);
  EXPECT_EQ(real.writes, 8U);
  EXPECT_THAT(text_of(real.changes), HasSubstr("got MTU 4096 in place of 2048"));
  EXPECT_THAT(bed.sm.log("client-reregister"), HasSubstr("node00008 mlx5_0: got ClientReregister"));
}

TEST(Reload, OfAConfigThatHasLostItsLastPartitionSaysThatNoPortLeavesIt) {
  Bed bed{"star 2"};
  bed.sm.config.access = storage_partition("node0000[12]");
  bed.up().sm.config.access = {};
  EXPECT_THAT(text_of(bed.sm.preview().changes), HasSubstr("every port keeps the P_Keys"));
  EXPECT_THAT(text_of(bed.sm.reload().changes), HasSubstr("every port keeps the P_Keys"));
}

TEST(Reload, OfAnotherSmKeyWarnsOfASecondMaster) {
  TwoSms bed;
  bed.start().sm.config.keys.sm_key = 5;
  EXPECT_THAT(text_of(bed.sm.preview().problems), HasSubstr("both SMs may act as the master"));
  EXPECT_THAT(text_of(bed.sm.reload().problems), HasSubstr("both SMs may act as the master"));
  EXPECT_TRUE(bed.network.run_until([&] { return bed.other.is(SmState::master); }, 30s));
}

TEST(Reload, TheDryRunHasTheSameLinesAndWritesAsTheRealOne) {
  DrainBed bed;
  const auto lines_of = [](const sm::Outcome& outcome) {
    std::set<std::pair<Code, std::vector<PortKey>>> lines;
    for (const Problem& change : outcome.changes) lines.emplace(change.code, change.ports);
    return lines;
  };
  const auto expect_foretold = [&](std::string_view words) {
    const sm::Outcome dry = bed.sm.preview();
    const sm::Outcome real = bed.sm.reload();
    EXPECT_THAT(text_of(dry.changes), HasSubstr(words));
    EXPECT_TRUE(lines_of(dry) == lines_of(real)) << text_of(dry.changes) << text_of(real.changes);
    EXPECT_EQ(dry.writes, real.writes) << words;
    EXPECT_THAT(text_of(real.changes), Not(HasSubstr("would")));
    bed.network.run_for(2s);
  };
  bed.sm.config.subnet.lmc = 1;
  expect_foretold("would move from LID");
  bed.sm.config.subnet.prefix.value = 0xFEC0'0000'0000'0001;
  expect_foretold("would get subnet prefix");
  bed.sm.config.qos.enabled = true;
  bed.sm.config.qos.hosts.sl_to_vl[1] = 0;
  expect_foretold("would get a new SL2VL table");
  bed.sm.config.access = storage_partition("node0000[12]");
  expect_foretold("joins partition 0x0002");
  EXPECT_EQ(bed.sm.count("group-added"), 1U);
  bed.sm.config.access.partitions[1].sl = 2;
  expect_foretold("would get SL 2 in place of 0");
}

TEST(Reload, APriorityThatMovesMastershipIsForetoldOnEitherSide) {
  TwoSms bed;
  bed.start();
  bed.other.config.election.priority = 5;
  EXPECT_THAT(text_of(bed.other.preview().changes),
              HasSubstr("node00006 mlx5_0: would become the master"));
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
  EXPECT_THAT(text_of(bed.other.reload().changes),
              HasSubstr("node00006 mlx5_0: became the master"));
  EXPECT_TRUE(bed.other.is(SmState::master));

  bed.sm.config.election.priority = 3;
  bed.sm.reload();
  bed.network.run_for(2s);
  bed.other.config.election.priority = 1;
  const sm::Outcome dry = bed.other.preview();
  EXPECT_GE(dry.writes, bed.network.host_ports().size());
  const std::string foretold = text_of(dry.changes);
  EXPECT_THAT(foretold, HasSubstr("node00001 mlx5_0: would become the master"));
  EXPECT_THAT(foretold, HasSubstr("would be sent ClientReregister"));
  bed.mark();
  const sm::Outcome real = bed.other.reload();
  EXPECT_EQ(std::ranges::count(bed.network.journal.writes, true, &sim::Write::reregistered), 6);
  ASSERT_TRUE(real.new_master);
  EXPECT_EQ(real.new_master->guid, bed.sm.port.guid);
  EXPECT_TRUE(serves(bed.sm, 1s));
}

TEST(Reload, OfOnePriorityOnBothInQuickSuccessionMovesNothing) {
  TwoSms bed;
  bed.start();
  bed.sm.config.election.priority = bed.other.config.election.priority = 5;
  bed.sm.reload();
  const sm::Outcome outcome = bed.other.reload();
  EXPECT_EQ(text_of(outcome.problems), "");
  EXPECT_FALSE(outcome.new_master);
  EXPECT_TRUE(serves(bed.sm));
}

TEST(Reload, OnAStandbyForetellsNoWritesAsNoneCome) {
  TwoSms bed;
  bed.start();
  bed.other.config.subnet.head_of_queue_life = 12;
  EXPECT_THAT(text_of(bed.other.preview().changes),
              HasSubstr("stands by for node00001 mlx5_0, so a reload here would write nothing"));
  bed.other.config.subnet.lmc = 2;
  const sm::Outcome dry = bed.other.preview();
  EXPECT_EQ(dry.writes, 0U);
  EXPECT_THAT(text_of(dry.changes), HasSubstr("in force, as it is not the master"));
  bed.other.reload();
  bed.network.run_for(5s);
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
}

TEST(Reload, ADryRunShowsThePartitionsThatItWouldNoLongerWithhold) {
  TwoSms bed;
  bed.sm.config.keys.sm_key = bed.other.config.keys.sm_key = 0x5EC2E7;
  bed.sm.config.access = storage_partition("node00002");
  bed.other.config.access = storage_partition("node0000[23]");
  bed.start();
  bed.sm.kill();
  bed.network.run_for(10s);
  ASSERT_TRUE(bed.other.manager->withholds_partitions()) << bed.other.log();
  const sm::Outcome dry = bed.other.preview();
  EXPECT_THAT(text_of(dry.changes), HasSubstr("node00003 mlx5_0: joins partition 0x0002"));
  EXPECT_EQ(text_of(dry.problems), "");
  EXPECT_EQ(bed.other.reload().writes, dry.writes);
}

TEST(Handover, NamesTheNewMasterAndPrefersAnotherHost) {
  TwoSms bed;
  Sm beside{bed.network, bed.network.port("node00002")};
  bed.network.rename(*beside.port.device, "node00001 mlx5_1");
  bed.start();
  beside.start().settled();
  bed.network.run_for(2s);
  const sm::Outcome outcome = bed.sm.hand_over();
  ASSERT_TRUE(outcome.new_master);
  EXPECT_EQ(outcome.new_master->name, "node00006 mlx5_0");
}

TEST(PassedCommand, EndsSoonWhenTheMasterDiesBeforeItAnswers) {
  TwoSms bed;
  bed.start();
  std::optional<sm::Outcome> outcome;
  bed.other.manager->pass_on(bed.sm.port.guid, "1 {}",
                             [&](const sm::Outcome& given) { outcome = given; });
  bed.network.run_for(20s);
  ASSERT_FALSE(outcome);
  bed.sm.kill();
  bed.network.run_for(5s);
  ASSERT_TRUE(outcome && outcome->refusal);
  EXPECT_EQ(outcome->refusal->code, "outcome-unknown");
}

}  // namespace
}  // namespace weft::scenario
