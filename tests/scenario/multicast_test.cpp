#include "tests/scenario/bed.hpp"

namespace weft::scenario {
namespace {

void expect_one_copy_each(std::deque<sim::Host>& hosts, const Gid& group) {
  for (sim::Host& sender : hosts) {
    auto copies = sim::flood(sender.port(), sender.groups().at(group).mlid);
    for (const sim::Host& host : hosts) {
      EXPECT_EQ(copies[&host.port()], &host == &sender ? 0U : 1U) << host.port().name();
    }
  }
}

TEST(Multicast, ReachesEachMemberExactlyOnceBeforeAndAfterEveryCut) {
  for (const char* shape : {"fat3 4", "torus 3 3 1 2"}) {
    Bed bed{shape};
    auto hosts = sim::start_hosts(bed.network);
    bed.up().network.run_for(1s);
    ASSERT_TRUE(all_joined(hosts));
    for (sim::Port* cable : bed.network.cables()) {
      if (!cable->device->is_switch() || !cable->peer->device->is_switch()) continue;
      bed.network.pull(*cable);
      bed.network.run_for(11s);
      expect_one_copy_each(hosts, sim::broadcast_group());
      bed.network.plug(*cable);
    }
  }
}

TEST(Multicast, AJoinWritesItsOwnBranchAndReadsNothing) {
  Bed bed{"fat2 6 2 3"};
  auto hosts = sim::start_hosts(bed.network);
  const Gid group = sim::ipv4_group(0xEF000001);
  bed.up().network.run_for(1s);
  hosts[3].join(group);
  hosts[17].join(group);
  bed.network.run_for(100ms);

  bed.mark();
  hosts[4].join(group);
  bed.network.run_for(20ms);
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 1U);
  EXPECT_EQ(sim::flood(hosts[17].port(), hosts[4].groups().at(group).mlid).size(), 2U);
}

TEST(Multicast, ABurstOfJoinsIsWrittenAsOneBatch) {
  Bed bed{"fat2 6 2 8"};
  auto hosts = sim::start_hosts(bed.network);
  bed.up().network.run_for(1s);
  bed.mark();
  for (sim::Host& host : hosts) host.join(sim::ipv4_group(0xEF000001));
  bed.network.run_for(100ms);
  EXPECT_EQ(bed.writes_of(attributes::multicast), 7U) << "six leaves and a spine";
  EXPECT_EQ(bed.network.journal.counts.smp_sets, 7U) << "and no switch's MulticastFDBTop";
  expect_one_copy_each(hosts, sim::ipv4_group(0xEF000001));
}

TEST(Multicast, GroupsBeyondTheFirstBlockAreForwardedToo) {
  Bed bed{"fat2 2 2 2"};
  auto hosts = sim::start_hosts(bed.network);
  bed.up().network.run_for(1s);
  for (std::uint32_t address = 0xEF000001; address <= 0xEF000022; ++address) {
    for (sim::Host& host : hosts) host.join(sim::ipv4_group(address));
    bed.network.run_for(100ms);
    expect_one_copy_each(hosts, sim::ipv4_group(address));
  }
}

TEST(Multicast, AReloadThatChangesAGroupsMtuReachesEveryHostAndMovesNoRoute) {
  constexpr std::size_t mtu_at = 38;  // in an MCMember record
  Bed bed{"fat2 3 2 2"};
  auto hosts = sim::start_hosts(bed.network);
  const Gid group = sim::ipv4_group(0xEF000001);
  bed.up().network.run_for(1s);
  for (sim::Host& host : hosts) host.join(group);
  bed.network.run_for(100ms);

  bed.mark();
  bed.sm.config.access.partitions.at(0).groups.at(0).mtu = Mtu::b4096;
  bed.sm.reload();
  bed.network.run_for(1s);
  ASSERT_TRUE(all_joined(hosts));
  for (const Gid& changed : {sim::broadcast_group(), group}) {
    for (const sim::Host& host : hosts) {
      EXPECT_EQ(mtu_of_code(host.groups().at(changed).record.at(mtu_at) & 63), Mtu::b4096);
    }
    expect_one_copy_each(hosts, changed);
  }
  EXPECT_EQ(bed.writes_of(attributes::linear), 0U);
}

TEST(Administration, AnswersWhileAPlanIsBeingMade) {
  Bed bed{"fat2 3 2 2"};
  auto hosts = sim::start_hosts(bed.network);
  bed.up().sm.process->offload_time = 30s;
  bed.sm.manager->sweep(true, [](const sm::Outcome&) {});
  bed.network.run_for(5s);
  const auto path = hosts[2].query_path(hosts[5].port().gid());
  bed.network.run_for(10ms);
  EXPECT_TRUE(path->ok());
  EXPECT_EQ(path->destination, hosts[5].port().lid());
}

}  // namespace
}  // namespace weft::scenario
