#include "tools/ipoib/address_plan.hpp"

#include <random>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fabric/draft.hpp"
#include "ib/problem.hpp"
#include "tools/ipoib/plan_script.hpp"
#include "tools/ipoib/setup.hpp"

namespace weft::ipoib {
namespace {

using Addresses = std::map<std::string, std::string>;  // by host, or by host and port

struct Switchless {
  static PortKey end(std::size_t host, unsigned port) {
    return {Guid{0x9000 - 16 * host}, static_cast<PortNumber>(port)};
  }

  // The host goes into the ring between the last one and the first.
  void add_to_ring(const std::string& name) {
    const std::size_t host = count++;
    auto& node =
        draft.add({.kind = NodeKind::host, .port_count = 2, .node_guid = end(host, 0).node});
    node.description = name + " mlx5_0";
    for (const unsigned port : {1, 2}) node.ports[port].guid = Guid{raw(node.guid()) + port};
    if (host > 0) draft.connect(end(host - 1, 2), end(host, 1));
    if (host > 1) draft.connect(end(host, 2), end(0, 1));
  }

  // With `sets_up`, later plans know that this one is in use.
  Addresses plan(const std::string& network, bool sets_up = false) {
    const Fabric fabric = draft.build();
    const AddressPlan made = plan_addresses(fabric, parse_network(network), in_use);
    if (sets_up) in_use.clear();
    Addresses addresses;
    for (const auto& host : made.hosts) addresses[host.name] = dotted(host.address);
    for (const auto& cable : made.cables) {
      for (const auto& [host, port, address] : cable.ends) {
        addresses[fmt::format("{}:{}", made.hosts[host].name, fabric[port].number)] =
            dotted(address);
        if (sets_up) in_use[fabric[port].guid] = {made.hosts[host].address, address};
      }
    }
    return addresses;
  }

  Draft draft;
  std::size_t count{};
  AddressesInUse in_use;
};

TEST(AddressPlan, FollowsTheNumbersInTheNamesAndNotThePorts) {
  Switchless site;
  for (const char* name : {"pve2", "pve1", "pve03.example"}) site.add_to_ring(name);
  Addresses expected{{"pve1", "10.10.0.1"},
                     {"pve2", "10.10.0.2"},
                     {"pve03.example", "10.10.0.3"},
                     {"pve1:1", "10.10.1.1"},
                     {"pve2:2", "10.10.1.2"},
                     {"pve1:2", "10.10.1.5"},
                     {"pve03.example:1", "10.10.1.6"},
                     {"pve2:1", "10.10.1.9"},
                     {"pve03.example:2", "10.10.1.10"}};
  EXPECT_EQ(site.plan("10.10.0.0/16", true), expected);

  site.draft.connect(Switchless::end(1, 2), Switchless::end(0, 2));
  site.draft.connect(Switchless::end(1, 1), Switchless::end(2, 1));
  std::swap(expected["pve1:1"], expected["pve1:2"]);
  EXPECT_EQ(site.plan("10.10.0.0/16"), expected);
}

// The network is so small that the hashes of the names collide all the time.
TEST(AddressPlan, ANewHostRenumbersNobodyAndNoAddressIsGivenTwice) {
  std::mt19937 random{7};
  for (int round = 0; round < 30; ++round) {
    Switchless site;
    Addresses before;
    for (char letter = 'a'; letter < 'g'; ++letter) {
      const std::string name = std::string(3, letter) + (random() % 2 == 0 ? "1" : "");
      site.add_to_ring(std::string(random() % 9, 'x') + name);
      if (site.count == 1) continue;
      const Addresses planned = site.plan("192.168.7.32/27", true);
      EXPECT_EQ(site.plan("192.168.7.32/27"), planned);
      std::set<std::string> distinct;
      std::size_t changed = 0;
      for (const auto& [place, address] : planned) {
        distinct.insert(address);
        if (!before.contains(place) || before[place] == address) continue;
        ++changed;
        EXPECT_THAT(place, testing::HasSubstr(":"));
      }
      EXPECT_LE(changed, 2) << "only the ends of the cable that made room may change";
      EXPECT_EQ(distinct.size(), planned.size());
      before = planned;
    }
    site.add_to_ring("seventh");
    EXPECT_THROW(site.plan("192.168.7.32/27"), Error);
  }
}

TEST(AddressPlan, AnAddressLeftOnAPortTakesNoNetworkFromACableThatIsSetUp) {
  for (const std::size_t left_on : {0, 1, 2}) {
    Switchless site;
    for (const char* name : {"pve1", "pve2", "pve3"}) site.add_to_ring(name);
    const Addresses before = site.plan("10.10.0.0/16", true);
    // One end of a cable has an address of the next cable's network, and its other end has none.
    const auto guid = [](std::size_t host, unsigned port) {
      return Guid{raw(Switchless::end(host % 3, port).node) + port};
    };
    site.in_use[guid(left_on, 2)].back() = site.in_use[guid(left_on + 1, 2)].back();
    site.in_use[guid(left_on + 1, 1)].pop_back();
    EXPECT_EQ(site.plan("10.10.0.0/16"), before);
  }
}

// On pve1, whose ib0 and ib1 are in a ring, and whose ib2 has no cable.
std::string script_on_pve1(const std::string& tool, const std::vector<HostAddress>& addresses) {
  Switchless site;
  for (const char* name : {"pve1", "pve2", "pve3"}) site.add_to_ring(name);
  const Fabric fabric = site.draft.build();
  std::vector<Interface> interfaces;
  for (const std::uint64_t port : {1, 2, 3}) {
    interfaces.push_back({.name = fmt::format("ib{}", port - 1)});
    interfaces.back().address.gid.interface_id = raw(Switchless::end(0, 1).node) + port;
  }
  const AddressPlan plan = plan_addresses(fabric, parse_network("10.10.0.0/16"), {});
  return setup_script(host_setup(plan, fabric, interfaces, addresses), tool);
}

TEST(AddressPlan, AScriptClearsThePortThatACableHasLeft) {
  using testing::HasSubstr;
  const std::vector<HostAddress> left{{"ib2", parse_prefix("10.10.1.5/30")}};
  for (const std::string& tool : setup_tools) {
    const std::string script = script_on_pve1(tool, left);
    EXPECT_THAT(script, HasSubstr("ip -4 address flush dev ib2 to 10.10.0.0/16\n"));
    EXPECT_THAT(script, HasSubstr("10.10.1.5/30"));
  }
  EXPECT_THAT(script_on_pve1("interfaces", left), HasSubstr("in weft0 ib0 ib1 ib2; do ifdown"));
  // NetworkManager takes the address off a port without a link, but keeps the connection.
  EXPECT_THAT(script_on_pve1("nmcli", {}), HasSubstr("delete id weft-ib2 "));
  EXPECT_THAT(script_on_pve1("interfaces", {{"ib2", parse_prefix("192.168.1.5/30")}}),
              testing::Not(HasSubstr("ib2")));
}

TEST(AddressPlan, NoScriptIsMadeForANetworkThatTheHostUsesOtherwise) {
  for (const auto& [interface, address] :
       {std::pair{"eth0", "10.10.1.5/30"}, {"eth0", "10.0.0.7/8"}, {"ib2", "10.10.9.1/24"}}) {
    EXPECT_THROW(script_on_pve1("ip", {{interface, parse_prefix(address)}}), Error) << address;
  }
}

TEST(AddressPlan, RefusesWhatIsNoUsableNetwork) {
  for (const char* text : {"10.10.0.0", "10.10.0.1/16", "10.0.0.0/28", "10.0.0.0/7", "fd00::/48",
                           "127.0.0.0/16", "224.0.0.0/16", "ring/16", "10.0.0.0/x"}) {
    EXPECT_THROW(parse_network(text), Error) << text;
  }
}

}  // namespace
}  // namespace weft::ipoib
