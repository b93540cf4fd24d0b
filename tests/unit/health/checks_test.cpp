// Faults planted in plain evidence. tests/strict/test_doctor.py plants others in a running subnet.
#include "health/checks.hpp"

#include <gmock/gmock.h>

#include "fabric/draft.hpp"
#include "fabric/resolve.hpp"
#include "fabric/shapes.hpp"
#include "health/active_subgraph.hpp"
#include "health/silences.hpp"
#include "routing/lft_routing.hpp"

namespace weft::health {
namespace {

using Lines = std::vector<std::string>;
using mad::Counter;

LinkModes modes_up_to(Speed top) {
  LinkModes modes{.lanes = 1 << 1 | 1 << 2 | 1 << 4};
  for (auto speed = raw(Speed::sdr); speed <= raw(top); ++speed) modes.add(Speed{speed});
  return modes;
}

// A healthy HDR fat tree with a master and a standby, for a test to damage.
class Doctor : public testing::Test {
 protected:
  Doctor() {
    const Addresses addresses = Addresses::completed(fabric);
    const Lfts tables = routing::route_up_down(fabric, addresses).tables;
    for (const PortId port : fabric.ports()) {
      PortInfo& its = draft[fabric.key(port)].info;
      its.settings.lids = addresses[port];
      its.settings.sm_lid = addresses[at("node00001")].base;
      its.state = PortState::active;
      its.mode = {4, Speed::hdr};
      its.supported = its.enabled = modes_up_to(Speed::hdr);
    }
    for (const NodeId node : fabric.switches()) {
      draft[fabric[node].guid()].switch_info.settings.linear_top = addresses.top();
      subnet.tables.store(fabric[node].guid(), Table::lft, 0, tables.block(node, 0));
    }
    for (const PortId port : host_ports(fabric)) set_pkeys(port, {0xFFFF});
    subnet.managers = {{at("node00001"), true, 0, SmState::master},
                       {at("node00002"), true, 0, SmState::standby}};
    subnet.groups[default_partition] = {Mtu::b2048, Rate{10'000}};
    subnet.counters.apart = 1s;
  }

  [[nodiscard]] PortId at(std::string_view words) const { return resolve_port(fabric, words); }
  PortInfo& info(PortId port) { return draft[fabric.key(port)].info; }

  void set_mode(std::string_view words, LinkMode mode) {
    info(at(words)).mode = info(fabric[at(words)].peer).mode = mode;
  }

  void set_pkeys(PortId port, const std::vector<unsigned>& keys) {
    Block block{};
    for (std::size_t i = 0; i < keys.size(); ++i) mad::set(block, mad::at_byte(2 * i, 16), keys[i]);
    const unsigned number = fabric[port].is_end_port() ? 0 : raw(fabric[port].number);
    subnet.tables.store(fabric[fabric.end_port_of(port)].guid, Table::pkeys, number << 16, block);
  }

  void count(std::string_view words, Counter counter, mad::Reading before, mad::Reading after) {
    subnet.counters.before[at(words)].emplace()[counter] = before;
    subnet.counters.after[at(words)].emplace()[counter] = after;
  }

  // "code @ place", for each finding. Notes are in brackets.
  Lines verdict(std::string_view silences = "") {
    subnet.fabric = draft.build();
    const Evidence evidence{.subnets = {subnet}, .daemon = daemon};
    findings = diagnose(evidence);
    take_silenced(findings, evidence, parse_silences(silences, "file"),
                  std::chrono::year{2031} / 3 / 9);
    findings = merge_alike(findings);
    return lines_of(findings);
  }

  static Lines lines_of(const std::vector<Finding>& all) {
    Lines lines;
    for (const auto& [severity, what] : all) {
      const std::string line = to_string(what.code) + " @ " + what.place;
      lines.push_back(severity == Severity::info ? "(" + line + ")" : line);
    }
    return lines;
  }

  Lines host_verdict(const HostEvidence& host) {
    findings = diagnose({.host = host});
    return lines_of(findings);
  }

  [[nodiscard]] bool says(std::string_view words) const {
    return to_string(findings.at(0).what).find(words) != std::string::npos;
  }

  const Fabric fabric = make_shape("fat2 3 2 2");
  Draft draft{fabric};
  SubnetEvidence subnet{.source = "mlx5_0 port 1", .live = true};
  std::optional<control::Reply> daemon;
  std::vector<Finding> findings;
};

LocalPortEvidence local_port(std::string adapter, PortState state = PortState::active) {
  return {.port = {.device = {std::move(adapter), PortNumber{1}},
                   .state = state,
                   .physical_state =
                       state == PortState::down ? PhysicalState::polling : PhysicalState::link_up},
          .mode = {4, Speed::fdr}};
}

TEST_F(Doctor, FindsNothingInAHealthySubnet) { EXPECT_EQ(verdict(), Lines{}); }

TEST_F(Doctor, TakesAnEthernetOrSparePortForAFaultOnlyIfThereIsNoOther) {
  LocalPortEvidence ethernet = local_port("mlx5_0");
  ethernet.port.infiniband = false;
  const LocalPortEvidence spare = local_port("mlx5_1", PortState::down);
  EXPECT_EQ(host_verdict({{ethernet}}), Lines{"port-ethernet @ mlx5_0 port 1"});
  EXPECT_EQ(host_verdict({{spare}}), Lines{"port-down @ mlx5_1 port 1"});
  EXPECT_TRUE(says("Polling"));
  EXPECT_EQ(host_verdict({{ethernet, spare, local_port("mlx5_2")}}),
            (Lines{"(port-ethernet @ mlx5_0 port 1)", "(port-down @ mlx5_1 port 1)"}));
}

TEST_F(Doctor, TellsAMissingDriverFromAMissingDevice) {
  EXPECT_EQ(host_verdict({.obstacles = {mad::why_none_fit({.umad_loaded = false})}}),
            Lines{"no-driver @ this host"});
  EXPECT_EQ(host_verdict({.obstacles = {mad::why_none_fit({})}}), Lines{"no-device @ this host"});
}

TEST_F(Doctor, DoesNotBlameTheCableOfAVirtualFunction) {
  LocalPortEvidence function = local_port("mlx5_4", PortState::down);
  function.port.virtual_function = true;
  function.port.physical_state = PhysicalState::link_up;
  EXPECT_EQ(host_verdict({{function}}), Lines{"virtual-port-down @ mlx5_4 port 1"});
  EXPECT_TRUE(says("an SM with virtual ports"));
  EXPECT_FALSE(says("cable"));
}

TEST_F(Doctor, NamesASlowSlotAndKeepsQuietAboutAnUnknownOne) {
  LocalPortEvidence card = local_port("mlx4_0");
  EXPECT_EQ(host_verdict({{card}}), Lines{});
  card.slot = {.running = {3, 4}, .supported = {3, 8}};
  EXPECT_EQ(host_verdict({{card}}), Lines{"pcie-limit @ mlx4_0 port 1"});
  EXPECT_TRUE(says("about 31 Gb/s"));
}

TEST_F(Doctor, NamesBothMasters) {
  subnet.managers[1].state = SmState::master;
  EXPECT_EQ(verdict(),
            Lines{"two-masters @ node00001 mlx5_0 (priority 0) and node00002 mlx5_0 (priority 0)"});
}

TEST_F(Doctor, DoesNotCountOnAStandbyThatIsSilent) {
  subnet.managers[1] = {at("node00002")};
  EXPECT_EQ(verdict(), (Lines{"sm-silent @ node00002 mlx5_0", "(no-standby @ node00001 mlx5_0)"}));
}

TEST_F(Doctor, NoticesAMasterWhoseSaIsSilent) {
  subnet.sa_is_silent = true;
  EXPECT_EQ(verdict(), Lines{"no-sa @ node00001 mlx5_0"});
}

TEST_F(Doctor, MakesOneFindingOfAMasterThatHasClaimedNoPort) {
  for (const PortId port : fabric.end_ports()) info(port).settings.sm_lid = Lid{99};
  subnet.sa_is_silent = true;
  EXPECT_EQ(verdict(), Lines{"master-idle @ node00001 mlx5_0"});
  EXPECT_TRUE(says("no other port has it as its SM"));
}

TEST_F(Doctor, MakesOneFindingOfAMasterThatLeavesEveryLinkInInit) {
  for (const PortId port : fabric.ports()) info(port).state = PortState::init;
  EXPECT_EQ(verdict(), Lines{"master-idle @ node00001 mlx5_0"});
  EXPECT_TRUE(says("no link is Active"));
}

TEST_F(Doctor, LetsNoSlowCableHideAFaultThatItCannotCause) {
  set_mode("node00001", {4, Speed::edr});
  set_mode("node00003", {4, Speed::edr});
  subnet.sa_is_silent = true;
  set_pkeys(at("node00003"), {0x8002});
  EXPECT_EQ(verdict("2031-03-09 link-slow"),
            (Lines{"no-sa @ node00001 mlx5_0", "partition-no-default @ node00003 mlx5_0",
                   "(partitions-unprotected @ mlx5_0 port 1)"}));
}

TEST_F(Doctor, TakesAnUnreadTableForNoMissingRoute) {
  subnet.tables.forget(fabric.key(at("leaf3:1")).node, Table::lft, 0);
  EXPECT_EQ(verdict(), Lines{"table-unread @ leaf3"});
}

TEST_F(Doctor, TellsALinkInTrainingFromOneThatWasDisabled) {
  for (const char* port : {"spine1:1", "spine1:2", "spine1:3"})
    draft.disconnect(fabric.key(at(port)));
  info(at("leaf1:3")).physical_state = PhysicalState::training;
  info(at("leaf2:3")).physical_state = PhysicalState::disabled;
  EXPECT_THAT(verdict(), testing::IsSupersetOf(
                             {"link-training @ leaf1 port 3", "(port-disabled @ leaf2 port 3)"}));
}

TEST_F(Doctor, NamesTheCableToANodeThatCannotBeUsed) {
  for (const auto& [port, gap] : {std::pair{"leaf2:1", Gap::nonsense}, {"leaf3:1", Gap::too_far}}) {
    const Guid host = fabric.key(fabric[at(port)].peer).node;
    draft.remove(host);
    draft[fabric.key(at(port))].gap = gap;
  }
  subnet.managers.clear();
  EXPECT_THAT(verdict(), testing::IsSupersetOf(
                             {"node-nonsense @ leaf2 port 1", "node-too-far @ leaf3 port 1"}));
}

TEST_F(Doctor, MakesOneFindingOfASwitchThatNoManagerHasBroughtUp) {
  for (const PortId port : fabric.external_ports(fabric[at("leaf3:1")].node)) {
    info(port).state = info(fabric[port].peer).state = PortState::init;
  }
  EXPECT_EQ(verdict(), Lines{"port-not-active @ leaf3"});
}

TEST_F(Doctor, BlamesASettingWhenEveryLinkRunsAtHalfSpeed) {
  for (const PortId end : fabric.cables()) {
    info(end).mode = info(fabric[end].peer).mode = {4, Speed::edr};
    info(end).enabled = modes_up_to(Speed::edr);
  }
  ASSERT_EQ(verdict().size(), 1);
  EXPECT_EQ(findings[0].what.code, "link-limited");
  EXPECT_EQ(findings[0].what.ports.size(), 2 * fabric.cables().size());
  EXPECT_TRUE(says("First end: supported 4xHDR, enabled 4xEDR, active 4xEDR"));
  EXPECT_TRUE(says("Second end: supported 4xHDR, enabled 4xHDR, active 4xEDR"));
  EXPECT_FALSE(says("cable"));
}

TEST_F(Doctor, SuspectsTheCableWhenBothEndsEnableMore) {
  set_mode("leaf2:3", {4, Speed::edr});
  EXPECT_EQ(verdict(), Lines{"link-slow @ leaf2 port 3 <-> spine1 port 2"});
  EXPECT_TRUE(says("suspect the cable"));
}

TEST_F(Doctor, BlamesNoCableForCardsOf100GbpsButFindsOneThatIsSlower) {
  for (const PortId port : host_ports(fabric)) {
    draft[fabric.key(port).node].info.device_id = 0x101B;
    info(port).mode = info(fabric[port].peer).mode = {4, Speed::edr};
  }
  set_mode("node00002", {2, Speed::hdr});
  EXPECT_EQ(verdict(), Lines{});
  set_mode("node00003", {2, Speed::edr});
  EXPECT_EQ(verdict(), Lines{"link-narrow @ leaf2 port 1 <-> node00003 mlx5_0"});
  EXPECT_FALSE(says("4xHDR"));
}

TEST_F(Doctor, TellsACardOf100GbpsAmongFasterOnesByItsBoard) {
  draft[fabric.key(at("node00003")).node].info.device_id = 0x101B;
  set_mode("node00003", {4, Speed::edr});
  subnet.firmware[fabric[at("node00003")].node] = {"MT_0000000222", "20.39.1002"};
  EXPECT_EQ(verdict(), Lines{"(link-mixed @ leaf2 port 1 <-> node00003 mlx5_0)"});
}

TEST_F(Doctor, FindsFdr10ThatHasFallenToQdr) {
  for (const PortId port : fabric.ports()) {
    info(port).mode = {4, Speed::fdr10};
    info(port).supported = info(port).enabled = modes_up_to(Speed::fdr10);
  }
  set_mode("leaf2:3", {4, Speed::qdr});
  EXPECT_EQ(verdict(), Lines{"link-slow @ leaf2 port 3 <-> spine1 port 2"});
  EXPECT_TRUE(says("made for FDR10"));
  info(at("leaf2:3")).enabled = modes_up_to(Speed::qdr);
  EXPECT_EQ(verdict(), Lines{"link-limited @ leaf2 port 3 <-> spine1 port 2"});
}

TEST_F(Doctor, NamesADisabledPortInItsCure) {
  draft.disconnect(fabric.key(at("leaf2:3")));
  info(at("leaf2:3")).physical_state = PhysicalState::disabled;
  verdict();
  const auto has_cure = [](const Finding& one) {
    return one.what.cure == "If it should carry a link, run `weft port leaf2:3 --enable`.";
  };
  EXPECT_TRUE(std::ranges::any_of(findings, has_cure));
}

TEST_F(Doctor, ComparesALinkWithSimilarOnesWhereItsEndsTellNothing) {
  set_mode("node00003", {4, Speed::edr});
  info(at("node00003")).supported = modes_up_to(Speed::edr);
  EXPECT_EQ(verdict(), Lines{"(link-mixed @ leaf2 port 1 <-> node00003 mlx5_0)"});
  info(at("node00003")).supported = {};
  EXPECT_EQ(verdict(), Lines{"link-slow @ leaf2 port 1 <-> node00003 mlx5_0"});
}

TEST_F(Doctor, TellsOldErrorsFromThoseThatCanNoLongerBeCounted) {
  count("leaf1:1", Counter::symbol_errors, {7}, {7});
  count("leaf2:1", Counter::symbol_errors, {65535, true}, {65535, true});
  count("leaf3:1", Counter::remote_physical_errors, {0}, {900});
  EXPECT_EQ(verdict(), (Lines{"counter-saturated @ leaf2 port 1 <-> node00003 mlx5_0",
                              "(errors-past @ leaf1 port 1 <-> node00001 mlx5_0)"}));
}

TEST_F(Doctor, TakesNoStuckOrMissingCounterForAQuietOne) {
  count("leaf1:1", Counter::link_downed, {40}, {40});
  count("leaf2:1", Counter::link_downed, {255, true}, {255, true});
  count("leaf3:1", Counter::transmit_wait, {0xFFFF'FFFF, true}, {0xFFFF'FFFF, true});
  subnet.counters.after[at("node00006")] = std::nullopt;
  EXPECT_EQ(verdict(),
            (Lines{"counter-saturated @ leaf2 port 1 <-> node00003 mlx5_0",
                   "(link-flapped @ leaf1 port 1 <-> node00001 mlx5_0)",
                   "(congestion-unknown @ leaf3 port 1)", "(counters-silent @ node00006 mlx5_0)"}));
}

TEST_F(Doctor, NoticesPacketsWithAWrongKey) {
  count("leaf2:1", Counter::receive_constraint_errors, {0}, {3});
  EXPECT_EQ(verdict(), Lines{"pkey-violations @ leaf2 port 1 <-> node00003 mlx5_0"});
}

TEST_F(Doctor, NamesOnlyTheHeadOfACongestion) {
  for (const char* port : {"node00001", "leaf1:3", "spine1:3", "leaf3:2"}) {
    count(port, Counter::transmit_wait, {0}, {200'000'000});
  }
  EXPECT_EQ(verdict(), Lines{"congestion @ leaf3 port 2"});
}

TEST_F(Doctor, SaysOnceWhatTheDaemonKnowsToo) {
  daemon = {.subnets = {{.guid = fabric[at("node00001")].guid,
                         .problems = {{"link-flapping", "spine1 port 2 <-> leaf2 port 3", "flaps",
                                       "", fabric.keys({at("spine1:2"), at("leaf2:3")})}}}}};
  EXPECT_EQ(verdict(), Lines{"link-flapping @ spine1 port 2 <-> leaf2 port 3"});
  count("leaf2:3", Counter::link_downed, {4}, {5});
  EXPECT_EQ(verdict(), Lines{"link-flapping @ leaf2 port 3 <-> spine1 port 2"});
}

TEST_F(Doctor, PlacesAProblemByItsPortsAndNeverByItsWords) {
  count("leaf2:3", Counter::link_downed, {4}, {5});
  daemon = {
      .subnets = {
          {.guid = fabric[at("node00001")].guid,
           .problems = {{"link-overruns", "leaf2 port 3", "", "", fabric.keys({at("leaf3:3")})},
                        {"link-overruns", "leaf3 port 3", "", "", fabric.keys({at("leaf2:3")})}}}}};
  EXPECT_EQ(verdict(), (Lines{"link-flapping @ leaf2 port 3 <-> spine1 port 2",
                              "link-overruns @ leaf2 port 3"}));
}

TEST_F(Doctor, SilencesALocalPortByItsAdapterOrItsNumber) {
  const Evidence evidence{.host = HostEvidence{{local_port("mlx5_0", PortState::down),
                                                local_port("mlx5_1", PortState::down)}}};
  for (const char* place : {"mlx5_0", "mlx5_0:1", "MLX5_0 port 1"}) {
    findings = diagnose(evidence);
    take_silenced(findings, evidence,
                  parse_silences(fmt::format("2031-03-09 port-down {}", place), "file"),
                  std::chrono::year{2031} / 3 / 9);
    EXPECT_EQ(lines_of(findings), Lines{"port-down @ mlx5_1 port 1"}) << place;
  }
}

TEST_F(Doctor, PassesOnEachProblemThatOnlyTheDaemonKnows) {
  daemon = {.subnets = {{.guid = fabric[at("node00001")].guid,
                         .problems = {{"write-refused", "leaf1", "refuses"},
                                      {"write-refused", "leaf2", "refuses"},
                                      {"config-not-in-force", "mlx5_1 port 1", "stands by"}}}}};
  EXPECT_EQ(verdict(), (Lines{"write-refused @ leaf1", "write-refused @ leaf2",
                              "(config-not-in-force @ mlx5_1 port 1)"}));
}

TEST_F(Doctor, FindsTheOneHostThatWasLeftOutOfThePartitions) {
  for (const PortId port : host_ports(fabric)) set_pkeys(port, {0x8002, 0x7FFF});
  set_pkeys(at("node00001"), {0xFFFF});
  set_pkeys(at("node00004"), {0x7FFF});
  EXPECT_THAT(verdict(), testing::Contains("partition-isolated @ node00004 mlx5_0"));
}

TEST_F(Doctor, FindsAPartitionOfLimitedMembersOnly) {
  for (const char* host : {"node00003", "node00004"}) set_pkeys(at(host), {0xFFFF, 0x0002});
  EXPECT_EQ(verdict(),
            Lines{"partition-no-full-member @ each of node00003 mlx5_0 and node00004 mlx5_0"});
}

TEST_F(Doctor, FindsHostsThatCanTalkOnlyToTheManager) {
  for (const PortId port : host_ports(fabric))
    set_pkeys(port, {port == at("node00001") ? 0xFFFFU : 0x7FFFU});
  ASSERT_EQ(verdict().size(), 1);
  EXPECT_EQ(findings[0].what.code, "partition-isolated");
  EXPECT_EQ(findings[0].what.ports.size(), 5);
}

TEST_F(Doctor, FindsAHostOutsideTheDefaultPartition) {
  set_pkeys(at("node00003"), {0x8002});
  EXPECT_EQ(verdict(), (Lines{"partition-no-default @ node00003 mlx5_0",
                              "(partitions-unprotected @ mlx5_0 port 1)"}));
}

TEST_F(Doctor, FindsAKeyThatTheSwitchPortDrops) {
  const PortId guard = at("leaf2:1");
  draft[fabric.key(guard).node].switch_info.pkey_capacity = 32;
  info(guard).settings.enforce_inbound = true;
  set_pkeys(guard, {0xFFFF});
  set_pkeys(at("node00003"), {0xFFFF, 0x8002});
  EXPECT_EQ(verdict(), Lines{"partition-blocked @ node00003 mlx5_0 <-> leaf2 port 1"});
}

TEST_F(Doctor, SaysWhyAHostCannotJoinTheBroadcastGroup) {
  subnet.groups[default_partition] = {Mtu::b4096, Rate{10'000}};
  info(at("node00003")).mtu_capacity = Mtu::b2048;
  EXPECT_EQ(verdict(), Lines{"ipoib-group-mtu @ node00003 mlx5_0"});

  subnet.groups[default_partition] = std::nullopt;
  EXPECT_EQ(verdict(), Lines{"(ipoib-no-group @ mlx5_0 port 1)"});

  subnet.groups[PKey{2}] = {Mtu::b2048, Rate{10'000}};
  for (const PortId port : host_ports(fabric)) set_pkeys(port, {0xFFFF, 0x8002});
  set_pkeys(at("node00004"), {0xFFFF});
  EXPECT_EQ(verdict(), Lines{"ipoib-not-member @ node00004 mlx5_0"});
}

TEST_F(Doctor, PlacesAnUnnamedHostByItsCable) {
  const Guid host = fabric.key(at("node00003")).node;
  draft[host].description = "MT4123 ConnectX6 Mellanox Technologies";
  EXPECT_EQ(verdict(), Lines{fmt::format("(host-unnamed @ host {} (at leaf2 port 1))", host)});
}

TEST_F(Doctor, SilencesOneFaultAtOnePlaceThroughItsLastDay) {
  set_mode("node00003", {2, Speed::hdr});
  set_mode("node00005", {2, Speed::hdr});
  const Lines other{"link-narrow @ leaf3 port 1 <-> node00005 mlx5_0"};
  EXPECT_EQ(verdict("2031-03-09 link-narrow leaf2:1 # on order"), other);
  EXPECT_EQ(verdict("\n2031-03-09\tLINK-NARROW \"node00003 mlx5_0\""), other);
  EXPECT_EQ(verdict("2031-03-08 link-narrow leaf2:1").size(), 2);
  EXPECT_EQ(verdict("2031-03-09 link-slow leaf2:1").size(), 2);
  EXPECT_EQ(verdict("2031-03-09 link-narrow"), Lines{});
  EXPECT_THROW(verdict("2031-02-30 link-narrow"), Error);
  EXPECT_THROW(verdict("link-narrow leaf2"), Error);
}

}  // namespace
}  // namespace weft::health
