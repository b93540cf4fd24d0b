// Reading registers and redirected counters from devices that do not all play along.
#include "discovery/cables.hpp"

#include "discovery/counters.hpp"
#include "tests/scenario/bed.hpp"
#include "tests/sim/cables.hpp"

namespace weft::scenario {
namespace {

// A tool on the second host of a subnet that is up. Each leaf has spine1 at port 7.
struct CableTool : Bed {
  CableTool() : Bed{"fat2 2 1 6"} {
    up().network.run_for(1s);
    process.on_packet = [this](const mad::Packet& packet) { window.on_packet(packet); };
    routes.sweep([this] { fabric = routes.fabric(); });
    network.run_for(1s);
    mark();
  }

  PortId id(std::string_view node, std::uint8_t number) {
    return fabric.find_port({network.device(node).info.node_guid, PortNumber{number}}).value();
  }
  void finish(Duration limit) {
    EXPECT_TRUE(network.run_until([this] { return batch.pending() == 0; }, limit));
  }
  void read_all() {
    discovery::read_cable_ends(batch, fabric, discovery::counted_ports(fabric), routes, ends);
  }
  std::string serial(std::string_view node, std::uint8_t number) {
    const auto& module = ends.at(id(node, number)).module;
    return module ? module->serial : "unknown";
  }

  sim::Process process{network, network.port("node00002")};
  mad::Window window{process, process};
  discovery::Discovery routes{window};
  mad::Batch batch{window};
  Fabric fabric;
  discovery::CableEnds ends;
};

TEST(Cables, ADeviceThatFailsAtARegisterIsUnknownAndHoldsUpNoOther) {
  using enum sim::RegisterFault;
  for (const auto access : {sim::RegisterAccess::vendor_get, sim::RegisterAccess::vendor_tlv}) {
    for (const sim::RegisterFault fault : {lacks, refuses, ignores, busy}) {
      CableTool tool;
      tool.network.device("leaf1").traits.registers = access;
      tool.network.device("leaf1").register_faults[0x5031] = fault;
      tool.network.port("leaf1", 7).plug.raw = {4, 9};
      sim::cable_at(tool.network.port("leaf1", 7)).serial = "S1";
      tool.read_all();
      tool.network.run_for(20ms);
      EXPECT_EQ(tool.serial("spine1", 1), "S1");
      tool.finish(10s);
      EXPECT_EQ(tool.serial("leaf1", 7), "unknown");
      EXPECT_DOUBLE_EQ(tool.ends[tool.id("leaf1", 7)].bit_errors.value().raw.value(), 4e-9);

      std::optional<discovery::CableIdentity> cable;
      discovery::read_cable(tool.batch, tool.fabric, tool.id("leaf1", 7),
                            [&](auto read) { cable = read; });
      tool.finish(2s);
      EXPECT_EQ(to_string(cable.value()), "Simulated SIM-AOC-10M, serial number S1");
    }
  }
}

TEST(Cables, OlderFirmwareIsReadAsItCanBeAndOlderModelsAreNotAsked) {
  CableTool tool;
  sim::Device& leaf = tool.network.device("leaf1");
  leaf.traits.registers = sim::RegisterAccess::vendor_tlv;
  leaf.traits.gives_microwatts = false;
  leaf.ports[7].plug.receive_microwatts = {1000, 100, 10, 1000};
  sim::cable_at(leaf.ports[7]).serial = "S1";
  tool.network.device("leaf2").traits.registers = sim::RegisterAccess::none;
  tool.network.device("spine1").info.device_id = 0xBD36;
  tool.routes.sweep([&] { tool.fabric = tool.routes.fabric(); });
  tool.network.run_for(1s);
  tool.read_all();
  tool.finish(100ms);
  EXPECT_EQ(tool.serial("leaf1", 7), "S1");
  EXPECT_THAT(tool.ends[tool.id("leaf1", 7)].module.value().receive_milliwatts,
              testing::Pointwise(testing::DoubleEq(), {1.0, 0.1, 0.01, 1.0}));
  EXPECT_EQ(tool.serial("leaf2", 7), "unknown");
  EXPECT_EQ(tool.serial("spine1", 1), "unknown");
}

TEST(Cables, OnlyTheCableOfAFindingIsRead) {
  CableTool tool;
  sim::cable_at(tool.network.port("leaf1", 7)).serial = "S1";
  const auto ends = tool.fabric.keys({tool.id("leaf1", 7), tool.id("spine1", 1)});
  std::vector<std::string> faults;
  for (const Problem& problem : {Problem{"congestion", "", "waits", "", ends},
                                 Problem{"link-narrow", "", "is narrow", "", ends}}) {
    discovery::name_cable(tool.batch, tool.fabric, problem,
                          [&](const Problem& named, auto) { faults.push_back(named.fault); });
  }
  const std::uint64_t sent = tool.window.counters().sent;
  tool.finish(10ms);
  EXPECT_EQ(tool.window.counters().sent - sent, 1);  // PDDR, after GeneralInfo
  EXPECT_THAT(faults,
              testing::ElementsAre(
                  "waits", "is narrow; the cable is Simulated SIM-AOC-10M, serial number S1"));
}

TEST(Cables, TheSimulatorObjectsToTheBitThatClears) {
  CableTool tool;
  mad::RegisterQuery query = mad::bit_errors_query({PortNumber{7}, true});
  query.index[4] = 0x80;
  tool.batch.ask(mad::register_request({.lid = tool.network.port("leaf1").lid()},
                                       mad::Carrier::vendor_get, query),
                 [](const mad::Reply&) {});
  tool.finish(10ms);
  EXPECT_THAT(tool.network.journal.complaints(), HasSubstr("clear bit"));
  tool.network.journal.clear();
}

TEST(Redirection, IsFollowedWithAndWithoutTheStatusToReadAndToClear) {
  for (const bool without_status : {false, true}) {
    CableTool tool;
    sim::Port& proxy = tool.network.port("node00003");
    for (sim::Port* port : {&proxy, proxy.peer, &tool.process.port(), tool.process.port().peer}) {
      port->pkeys[1] = PKey{0x8042};
    }
    sim::redirect_counters(tool.network.port("leaf1"),
                           {&proxy, 9, 0x1234, PKey{0x8042}, 3, without_status});
    std::uint64_t& errors = tool.network.port("leaf1", 7).counters["SymbolErrorCounter"] = 70'000;
    const std::array ports{tool.id("leaf1", 7)};
    discovery::FabricCounters counters;
    discovery::read_counters(tool.batch, tool.fabric, ports, counters);
    tool.finish(10ms);
    EXPECT_EQ(counters[ports[0]].value()[mad::Counter::symbol_errors], mad::Reading{70'000});
    std::vector<PortId> not_cleared;
    discovery::reset_counters(tool.batch, tool.fabric, ports, not_cleared);
    tool.finish(10ms);
    EXPECT_EQ(errors, 0);
  }
}

TEST(Redirection, ThatBeginsAfterClassPortInfoWasReadIsFollowedToo) {
  CableTool tool;
  sim::Port& agent = tool.network.port("leaf1");
  sim::redirect_counters(agent, {.to = &agent, .queue_pair = 5});
  sim::raise_counter(tool.network, tool.network.port("leaf1", 7), "PortRcvErrors", 10);
  tool.network.run_for(1min);
  std::optional<mad::PortCounters> counters;
  mad::ask_counters(tool.batch, {agent.lid(), agent.guid}, {}, PortNumber{7},
                    [&](const auto& read) { counters = read; });
  tool.finish(10ms);
  EXPECT_NEAR(counters.value()[mad::Counter::receive_errors].value().value, 600, 1);
}

}  // namespace
}  // namespace weft::scenario
