// A standby's copy of the master's view, and the takeovers that go by it or must not.
#include "mad/sa_records.hpp"
#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

// The port's own agent has answered an SMP.
bool is_from_adapter(const sim::Message& message) {
  return message.is_response() && message.bytes[1] == sim::classes::directed &&
         message.attribute() != attributes::sm_info;
}

// Counts the packets that one port sends, until it is destroyed.
struct Sent {
  Sent(sim::Network& network, const sim::Port& port) : network{network} {
    network.tap = [this, &port](const sim::Port& sender, sim::Datagram& packet) {
      if (&sender != &port || is_from_adapter(packet.message)) return true;
      const std::uint8_t kind = packet.message.bytes[1];
      const bool is_smp = kind == sim::classes::directed || kind == sim::classes::lid_routed;
      if (is_smp && packet.message.attribute() != attributes::sm_info) ++smps;
      if (kind == raw(mad::Class::weft)) ++to_peers;
      ++all;
      return true;
    };
  }
  ~Sent() { network.tap = {}; }

  sim::Network& network;
  std::size_t all{}, smps{}, to_peers{};
};

std::vector<std::vector<std::uint8_t>> all_lfts(Bed& bed) {
  std::vector<std::vector<std::uint8_t>> tables;
  for (const sim::Device& device : bed.network.devices()) tables.push_back(device.linear);
  return tables;
}

void set_at_sa(Bed& bed, sim::Port& host, const mad::Record& record) {
  sim::Process client{bed.network, host};
  mad::Mad request = mad::sa_request(mad::Method::set, record);
  mad::set(request, IB_MAD_TRID_F, std::uint64_t{bed.network.next_id()});
  client.send({.lid = host.settings.sm_lid, .queue_pair = 1}, request, 10ms);
  bed.network.run_for(10ms);
}

void register_service(Bed& bed, sim::Port& host, std::uint64_t id, std::uint32_t lease) {
  namespace service = mad::service_record;
  set_at_sa(bed, host,
            mad::Record{service::layout}
                .set(service::id, id)
                .set(service::gid, Gid{default_subnet_prefix, raw(host.guid)})
                .set(service::lease, lease));
}

void subscribe_to_all(Bed& bed, sim::Port& host) {
  namespace inform = mad::inform_info;
  mad::Record info{inform::layout};
  info.set(inform::subscribe, 1).set(inform::generic, 1).set(inform::producer, 0xFF'FFFF);
  for (const auto any : {inform::first_lid, inform::type, inform::number}) info.set(any, 0xFFFF);
  set_at_sa(bed, host, info);
}

TEST(SharedView, ATakeoverSendsAtMostFourPacketsForEachEndPort) {
  // Without a MulticastFDBTop, nothing but the copy tells which MFT blocks are in use.
  const auto adjust = [](sim::Device& device) {
    device.traits.multicast_top = device.index % 2 == 0;
  };
  Bed bed{"fat3 8", {.adjust = adjust}};
  Sm other{bed.network, *bed.network.host_ports().back()};
  bed.sm.config.access = other.config.access = storage_partition("node0000[23]");
  bed.sm.config.qos.enabled = other.config.qos.enabled = true;
  bed.sm.start().settled();
  other.start().settled();
  bed.network.run_for(3s);
  EXPECT_EQ(other.count("view-copied"), 1U);
  const Sent sent{bed.network, other.port};
  bed.mark();
  bed.sm.kill();
  ASSERT_TRUE(bed.network.run_until([&] { return other.count("subnet-up") > 0; }, 2s, 1ms))
      << other.log();
  EXPECT_LE(sent.all, 4 * bed.lids().size());
  EXPECT_EQ(other.count("view-adopted"), 1U) << other.log();
  EXPECT_EQ(bed.writes_of(attributes::linear), 0U);
  EXPECT_TRUE(serves(other));
}

TEST(SharedView, ServesEveryKindOfTakeoverAndPassesItsAudit) {
  const std::function<void(TwoSms&)> endings[] = {
      [](TwoSms& bed) { bed.sm.kill(); }, [](TwoSms& bed) { bed.sm.process->pause(); },
      [](TwoSms& bed) { bed.sm.stop(); }, [](TwoSms& bed) { bed.sm.hand_over(); },
      [](TwoSms& bed) { bed.network.power_off(*bed.sm.port.device); }};
  for (const auto& end : endings) {
    TwoSms bed;
    bed.sm.config.qos.enabled = bed.other.config.qos.enabled = true;
    const std::uint64_t heavy_sweeps = bed.start().other.status().full_sweeps;
    end(bed);
    EXPECT_TRUE(serves(bed.other, 4s));
    bed.network.run_for(30s);
    EXPECT_EQ(bed.other.count("view-adopted"), 1U) << bed.other.log();
    EXPECT_EQ(bed.other.log("view-outdated"), "");
    EXPECT_EQ(bed.other.status().full_sweeps, heavy_sweeps);
  }
}

TEST(SharedView, CostsNothingWhileIdleAndLittleForAChange) {
  TwoSms bed{"fat3 8"};
  bed.start().network.run_for(10s);
  {
    const Sent sent{bed.network, bed.other.port};
    bed.network.run_for(60s);
    EXPECT_LE(sent.smps, 4 * 60U + 1) << "only its own port is read";
  }
  const Sent sent{bed.network, bed.sm.port};
  bed.hosts[5].join(sim::ipv4_group(0xE000'0105));
  bed.network.run_for(1s);
  const std::size_t for_join = sent.to_peers;
  bed.network.pull(bed.network.device("leaf3-1").ports.back());
  bed.network.run_for(1s);
  EXPECT_LE(for_join, 20U);
  EXPECT_LE(sent.to_peers - for_join, 40U);
  EXPECT_EQ(bed.other.status().fabric->cables().size(), bed.network.cables().size());

  bed.sm.kill();
  EXPECT_TRUE(serves(bed.other, 1s));
  EXPECT_EQ(bed.other.count("view-adopted"), 1U) << bed.other.log();
}

TEST(SharedView, ServicesSubscriptionsAndMembersSurviveButLeasesStillRunOut) {
  TwoSms bed;
  sim::Port& host = bed.start().network.port("node00003");
  register_service(bed, host, 1, 0xFFFF'FFFF);
  register_service(bed, host, 2, 10);
  subscribe_to_all(bed, host);
  namespace member = mad::member_record;
  const Gid group = sim::ipv4_group(0xE000'0105);
  bed.hosts[1].join(group);
  bed.network.run_for(100ms);
  // A program that joins for itself does not do so again after ClientReregister.
  set_at_sa(bed, host,
            mad::Record{member::layout}
                .set(member::mgid, group)
                .set(member::port_gid, Gid{default_subnet_prefix, raw(host.guid)})
                .set(member::join_state, 1));
  bed.network.run_for(1s);

  bed.sm.kill();
  ASSERT_TRUE(serves(bed.other, 1s));
  const sa::Server& sa = *bed.other.manager->sa_server();
  EXPECT_EQ(sa.statistics().services, 2U);
  bed.network.run_for(40s);
  EXPECT_EQ(sa.statistics().services, 1U);
  EXPECT_EQ(sa.statistics().subscriptions, 1U);
  EXPECT_EQ(sim::flood(bed.hosts[1].port(), sa.groups().at(group).mlid)[&host], 1);
}

TEST(SharedView, AReturningMasterWaitsForItsCopy) {
  TwoSms bed;
  bed.sm.config = with_priority(5);
  register_service(bed, bed.start().network.port("node00003"), 1, 0xFFFF'FFFF);
  bed.sm.stop();
  bed.sm.start();
  ASSERT_TRUE(serves(bed.sm, 3s));
  EXPECT_EQ(bed.sm.manager->sa_server()->statistics().services, 1U);
}

TEST(SharedView, UndrainOnTheNewMasterBringsBackTheVeryRoutes) {
  for (const bool has_keys : {false, true}) {
    for (const Duration before_death : {0s, 2s}) {
      TwoSms bed{"fat2 4 2 4"};
      if (has_keys) bed.sm.config.keys = bed.other.config.keys = {.m_key = 5};
      const auto intact = all_lfts(bed.start());
      const sim::Port& spine = bed.network.port("spine1");
      bed.sm.drain(spine);
      bed.network.run_for(before_death);
      bed.sm.kill();
      ASSERT_TRUE(serves(bed.other, 1s));
      bed.other.drain(spine, false);
      bed.network.run_for(5s);
      EXPECT_GT(bed.routes_through(bed.cable("leaf2", "spine1")), 0U);
      EXPECT_EQ(all_lfts(bed), intact) << has_keys << " " << before_death / 1s << bed.other.log();
    }
  }
}

TEST(SharedView, IsNotTrustedAfterAMasterDiedInTheMiddleOfItsWrites) {
  for (const bool by_fault : {true, false}) {
    TwoSms bed{"fat2 4 2 4"};
    bed.start().network.on_write = [&](const sim::Write& write) {
      if (write.attribute == attributes::linear && write.sender == &bed.sm.port) bed.sm.kill();
    };
    if (by_fault) bed.network.pull(bed.cable("leaf2", "spine1"));
    // This leaves no trace but the mark.
    if (!by_fault) {
      bed.sm.manager->drain(
          {.places = {{bed.network.device("spine1").info.node_guid, management_port}}}, "",
          [](const sm::Outcome&) {});
    }
    EXPECT_TRUE(serves(bed.other, 2s));
    EXPECT_THAT(bed.other.log("view-outdated"), HasSubstr("may have written after it"));
    EXPECT_EQ(bed.other.count("view-adopted"), 0U);
  }
}

TEST(SharedView, IsNotTrustedAfterARestartedSwitchAnotherSmOrOtherTables) {
  const std::function<void(TwoSms&)> changes[] = {
      [](TwoSms& bed) { bed.network.reboot(bed.network.device("spine2"), 1ms); },
      [](TwoSms& bed) { bed.network.port("leaf2").settings.sm_lid = Lid{99}; },
      [](TwoSms& bed) { bed.network.device("leaf2").set_linear_entry(bed.other.port.lid(), 255); }};
  for (const auto& change : changes) {
    TwoSms bed;
    bed.start().sm.kill();
    change(bed);
    EXPECT_TRUE(serves(bed.other, 3s));
    EXPECT_EQ(bed.other.count("view-outdated"), 1U) << bed.other.log();
    EXPECT_EQ(bed.other.count("view-adopted"), 0U);
  }
}

TEST(SharedView, TheAuditTakesAwayAKeyThatSomebodyElseWrote) {
  TwoSms bed;
  bed.sm.config.access = bed.other.config.access = storage_partition("node0000[23]");
  bed.other.config.subnet.sweep_interval = {};
  sim::Port& outsider = bed.start().network.port("node00004");
  bed.sm.kill();
  outsider.pkeys.at(1) = PKey{0x8002};
  bed.network.run_for(10s);
  EXPECT_THAT(bed.other.log("view-outdated"), HasSubstr("node00004"));
  EXPECT_FALSE(outsider.pkey_index(PKey{2}));
}

TEST(SharedView, AFrozenStandbyDelaysOneJoinBrieflyAndThenTrustsNothing) {
  TwoSms bed;
  bed.start().other.process->pause();
  for (const auto& [address, limit] : {std::pair{0xE000'0105, 80ms}, {0xE000'0106, 10ms}}) {
    bed.mark();
    bed.hosts[1].join(sim::ipv4_group(address));
    bed.network.run_for(limit);
    EXPECT_GT(bed.writes_of(attributes::multicast), 0U);
  }
  bed.network.run_for(2s);
  bed.sm.kill();
  bed.other.process->resume();
  EXPECT_TRUE(serves(bed.other, 2s));
  EXPECT_EQ(bed.other.count("view-adopted"), 0U);
}

TEST(SharedView, WithKeysOnlyASecretSharesWhatGivesAccess) {
  for (const bool has_secret : {false, true}) {
    TwoSms bed;
    bed.sm.config.keys = bed.other.config.keys = {.m_key = 5, .m_key_protection = 2};
    if (has_secret) bed.sm.config.keys.secret = bed.other.config.keys.secret = std::string(32, 's');
    register_service(bed, bed.start().network.port("node00003"), 1, 0xFFFF'FFFF);
    bed.network.run_for(12s);
    const std::uint64_t heavy_sweeps = bed.other.status().full_sweeps;
    bed.network.run_for(25s);
    EXPECT_EQ(bed.other.status().full_sweeps, heavy_sweeps) << "an idle standby does not sweep";
    bed.sm.kill();
    ASSERT_TRUE(serves(bed.other, 1s));
    EXPECT_EQ(bed.other.manager->sa_server()->statistics().services, has_secret ? 1U : 0U);
    EXPECT_EQ(bed.other.status().full_sweeps - heavy_sweeps, has_secret ? 0U : 1U);
    EXPECT_EQ(bed.other.count("view-adopted"), 1U);
  }
}

// New routes beside trees that the master does not know of could close a credit loop.
TEST(SharedView, WithoutASecretANewMasterReadsTheMftsBeforeItWrites) {
  TwoSms bed;
  bed.sm.config.keys = bed.other.config.keys = {.m_key = 5, .m_key_protection = 2};
  bed.start().sm.kill();
  std::size_t reads = 0;
  bed.network.tap = [&](const sim::Port& sender, sim::Datagram& packet) {
    const bool is_read = packet.message.method() == sim::methods::get &&
                         packet.message.attribute() == raw(Table::mft);
    reads += is_read && &sender == &bed.other.port && bed.network.journal.writes.empty() ? 1 : 0;
    return true;
  };
  ASSERT_TRUE(serves(bed.other, 1s));
  EXPECT_EQ(bed.other.count("view-adopted"), 1U);
  EXPECT_GE(reads, bed.other.manager->fabric()->switches().size());
}

TEST(SharedView, ReachesAStandbyWhoseTrap144WasLost) {
  for (const bool has_run_before : {false, true}) {
    TwoSms bed;
    has_run_before ? bed.start() : bed.up();
    bed.network.tap = [](const sim::Port&, sim::Datagram& packet) {
      return packet.message.method() != sim::methods::trap;
    };
    if (has_run_before) bed.other.kill();
    bed.network.run_for(3s);
    bed.other.events.clear();
    bed.other.start().settled();
    bed.network.run_for(3s);
    EXPECT_EQ(bed.other.count("view-copied"), 1U) << has_run_before << bed.sm.log();
  }
}

}  // namespace
}  // namespace weft::scenario
