#include "tests/sim/checks.hpp"

#include "tests/sim/forwarding.hpp"
#include "tests/sim/tests/bench.hpp"

namespace weft::sim {
namespace {

// Three switches in a ring, each with a host, where every packet takes the direct cable.
struct Triangle : Bench {
  Triangle() : Bench{"ring 3 1", {.invariants = true}} {
    force_up();
    for (unsigned from = 0; from < 3; ++from) {
      for (const unsigned to : {(from + 1) % 3, (from + 2) % 3}) {
        for (const Port* end : {&at(to).ports[0], &host(to)}) {
          at(from).set_linear_entry(end->lid(), exit(from, to));
        }
      }
    }
  }

  Device& at(unsigned index) { return network.devices()[index]; }
  Port& host(unsigned index) { return *at(index).ports[1].peer; }
  std::uint8_t exit(unsigned from, unsigned to) {
    return std::ranges::find_if(at(from).ports,
                                [&](const Port& port) {
                                  return port.peer != nullptr && port.peer->device == &at(to);
                                })
        ->number;
  }
  void add_to_tree(unsigned from, unsigned port) {
    const unsigned mask = at(from).multicast_mask(first_multicast_lid, 0) | 1U << port;
    at(from).set_multicast_mask(first_multicast_lid, 0, static_cast<std::uint16_t>(mask));
  }
};

TEST(Checks, ExplainWhatKeepsASubnetFromBeingUp) {
  const auto after = [](const std::function<void(Triangle&)>& fault) {
    Triangle ring;
    fault(ring);
    return why_not_up(ring.network, ring.network.origin());
  };

  EXPECT_EQ(after([](Triangle&) {}), "");
  EXPECT_THAT(after([](Triangle& r) { r.host(2).state = PortState::armed; }), HasSubstr("Armed"));
  EXPECT_THAT(after([](Triangle& r) { r.host(2).settings.vls = 1; }), HasSubstr("8 VLs"));
  EXPECT_THAT(after([](Triangle& r) { r.host(2).settings.lids = {Lid{1}}; }), HasSubstr("share"));
  EXPECT_THAT(after([](Triangle& r) { r.host(2).settings.sm_lid = Lid{9}; }), HasSubstr("SM LID"));
  EXPECT_THAT(after([](Triangle& r) { r.host(2).pkeys[0] = PKey{}; }), HasSubstr("P_Key"));
  EXPECT_THAT(after([](Triangle& r) { r.at(1).settings.linear_top = Lid{5}; }),
              HasSubstr("no route"));
}

TEST(Checks, CatchAForwardingLoopAtTheWriteThatClosesIt) {
  Triangle ring;
  const Lid lid = ring.host(2).lid();
  ring.at(1).set_linear_entry(lid, ring.exit(1, 0));
  EXPECT_EQ(find_forwarding_loop(ring.network), "");

  ring.set({1}, attributes::linear, 0, {{raw(lid), ring.exit(0, 1)}});

  EXPECT_THAT(ring.network.journal.complaints(), HasSubstr("forwarding loop for LID 6"));
}

TEST(Checks, CatchACreditLoopOnlyWhereDataCanFlow) {
  Triangle ring;
  for (unsigned from = 0; from < 3; ++from) {
    EXPECT_EQ(find_credit_loop(ring.network), "");
    ring.at(from).set_linear_entry(ring.host((from + 2) % 3).lid(),
                                   ring.exit(from, (from + 1) % 3));
  }
  EXPECT_THAT(find_credit_loop(ring.network), HasSubstr("credit loop"));
  EXPECT_EQ(find_forwarding_loop(ring.network), "");

  ring.at(0).ports[ring.exit(0, 1)].state = PortState::armed;
  EXPECT_EQ(find_credit_loop(ring.network), "");
}

TEST(Checks, CountMulticastInWithUnicast) {
  Triangle ring;
  ring.at(1).set_linear_entry(ring.host(0).lid(), ring.exit(1, 2));
  ring.at(2).set_linear_entry(ring.host(1).lid(), ring.exit(2, 0));
  EXPECT_EQ(find_credit_loop(ring.network), "");

  ring.add_to_tree(0, ring.exit(0, 1));
  ring.add_to_tree(1, ring.exit(1, 2));

  EXPECT_THAT(find_credit_loop(ring.network), HasSubstr("credit loop"));
}

TEST(Checks, CatchAPKeyThatMovesWhileInUse) {
  Triangle ring;
  ring.set({}, attributes::pkeys, 0, {{2, 0xFF}, {3, 0xFF}});

  EXPECT_THAT(ring.network.journal.complaints(), HasSubstr("moved from index 0"));
}

TEST(DataPlane, CountsTheCopiesOfAMulticastPacket) {
  Triangle ring;
  const auto copies = [&] { return flood(ring.host(0), first_multicast_lid)[&ring.host(2)]; };
  ring.add_to_tree(0, ring.exit(0, 2));
  ring.add_to_tree(2, 1);
  EXPECT_EQ(copies(), 1);

  ring.add_to_tree(0, ring.exit(0, 1));
  ring.add_to_tree(1, ring.exit(1, 2));
  EXPECT_EQ(copies(), 2);

  ring.at(0).settings.multicast_top = last_unicast_lid;
  EXPECT_EQ(copies(), 0);
}

TEST(DataPlane, HonoursPartitionsMtusAndVls) {
  Triangle ring;
  Port& a = ring.host(0);
  Port& b = ring.host(1);
  const PKey storage{2};
  a.pkeys[1] = b.pkeys[1] = storage;
  EXPECT_FALSE(reach(a, b, storage));  // both are limited
  b.pkeys[1] = as_full_member(storage);
  EXPECT_TRUE(reach(a, b, storage));
  a.peer->settings.enforce_inbound = true;
  EXPECT_THAT(reach(a, b, storage).explain(), HasSubstr("enforcement"));

  b.peer->settings.mtu = Mtu::b1024;
  EXPECT_EQ(reach(a, b).mtu, Mtu::b1024);
  EXPECT_THAT(trace(a, {.destination = b.lid(), .bytes = 2048}).explain(), HasSubstr("MTU"));
  b.settings.vls = 1;
  EXPECT_THAT(trace(a, {.destination = b.lid(), .sl = 1}).explain(), HasSubstr("VL"));
}

}  // namespace
}  // namespace weft::sim
