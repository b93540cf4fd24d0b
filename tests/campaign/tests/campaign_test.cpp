#include "tests/campaign/tests/planted_bugs.hpp"

namespace weft::campaign {
namespace {

namespace attributes = sim::attributes;

TEST(Campaign, TwoHundredSeedsPass) {
  share_out_seeds(1, 200, [](std::uint64_t seed) {
    EXPECT_EQ(run({.seed = seed}).failures, "") << "see ./dev campaign --seed " << seed;
    return true;
  });
}

TEST(Campaign, ASeedReplaysExactly) {
  const std::string story = run({.seed = 7, .keeps_trace = true}).story;
  EXPECT_EQ(run({.seed = 7, .keeps_trace = true}).story, story);
  EXPECT_NE(run({.seed = 8, .keeps_trace = true}).story, story);
}

// Plants the bug in every SMP of this kind.
void expect_caught(std::uint8_t method, std::uint16_t attribute, std::string_view complaint,
                   const std::function<void(const sim::Port& sender, sim::Span payload)>& spoil) {
  const auto bug = [&](const sim::Port& sender, sim::Datagram& packet) {
    sim::Message& message = packet.message;
    if (message.is_smp() && message.attribute() == attribute && message.method() == method) {
      spoil(sender, message.payload());
    }
    return true;
  };
  expect_seed_to_say(complaint, [&] { return Options{.bug = bug}; });
}

TEST(Campaign, CatchesAManagerThatWritesALoop) {
  expect_seed_to_say("forwarding loop", [] {
    const auto spoil = [](sim::Message& set) { set.payload()[2] = 1; };
    return Options{.bug = unnoticed(attributes::linear, spoil)};
  });
}

TEST(Campaign, CatchesAManagerThatWritesNoRoutesWhileOneDeviceRefusesASet) {
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    const sim::Device* refuser = nullptr;
    const auto bug = [&](const sim::Port& sender, sim::Datagram& packet) {
      const sim::Message& message = packet.message;
      if (!message.is_smp()) return true;
      if (message.status() != 0 && !sender.device->quirks.empty()) refuser = sender.device;
      return refuser == nullptr || refuser->quirks.empty() ||
             message.method() != sim::methods::set || message.attribute() != attributes::linear;
    };
    const std::string failures = run({.seed = seed, .bug = bug}).failures;
    if (failures.find("has a path through sound devices") == std::string::npos) continue;
    EXPECT_EQ(run({.seed = seed}).failures, "");
    return;
  }
  FAIL() << "no seed missed a pair";
}

TEST(Campaign, CatchesAManagerThatOpensAPartition) {
  expect_seed_to_say("a partition is open", [] {
    const auto spoil = [](sim::Message& set) { sim::store(set.payload(), 6, 2, 0x8002); };
    return Options{.bug = unnoticed(attributes::pkeys, spoil)};
  });
}

TEST(Campaign, CatchesAManagerThatAssignsItsOwnLidsAtATakeover) {
  expect_caught(sim::methods::set, attributes::port_info, "without cause",
                [](const sim::Port& sender, sim::Span info) {
                  const auto lid = sim::load16(info, 16) % 64;
                  if (lid != 0) sim::store(info, 16, 2, lid + 64 * sender.device->index);
                });
}

TEST(Campaign, CatchesAManagerThatHidesBeingMaster) {
  expect_caught(sim::methods::response | sim::methods::get, attributes::sm_info, "2 masters",
                [](const sim::Port&, sim::Span info) { info[20] &= 0xF0; });
}

TEST(Campaign, CatchesAManagerThatForgetsClientReregister) {
  expect_caught(sim::methods::set, attributes::port_info, "hears a broadcast 0 times",
                [](const sim::Port&, sim::Span info) { info[51] &= 0x7F; });
}

}  // namespace
}  // namespace weft::campaign
