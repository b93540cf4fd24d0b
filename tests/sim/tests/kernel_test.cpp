#include "tests/sim/foreign_sm.hpp"
#include "tests/sim/host.hpp"
#include "tests/sim/process.hpp"
#include "tests/sim/tests/bench.hpp"

namespace weft::sim {
namespace {

Message node_query(const Route& route) {
  return Message::directed(route, methods::get, attributes::node_info);
}

// Answers every SA request with its own record, after `spoil` has seen the address.
void echo_requests(Bench& bench, std::vector<std::uint64_t>& masks,
                   const std::function<void(Envelope&)>& spoil = {}) {
  bench.file.register_agent({classes::administration, 2, true, 0b110});
  bench.file.on_delivery = [&bench, &masks, spoil](Delivery request) {
    masks.push_back(load(request.message.bytes, 48, 8));
    request.message.answer(0);
    request.from.qkey = gsi_qkey;
    if (spoil) spoil(request.from);
    bench.file.send(request.agent, request.from, request.message, 0s, 0);
  };
}

TEST(Kernel, RefusesWhatLinuxRefuses) {
  Bench bench{"host-ring 3"};
  Message twice = node_query({});
  twice.set_transaction(9);
  Message too_long = node_query({});
  too_long.bytes.resize(257);

  EXPECT_EQ(bench.send(node_query({2})), -EINVAL);
  EXPECT_EQ(bench.send(twice), 0);
  EXPECT_EQ(bench.send(twice), -EINVAL);
  EXPECT_EQ(bench.send(too_long), -EINVAL);
  EXPECT_GE(bench.file.register_agent({classes::directed, 1, false, 0b10}), 0);
  EXPECT_EQ(bench.file.register_agent({classes::directed, 1, false, 0b10}), -EINVAL);
}

TEST(Kernel, RewritesIdsAndKeepsOnlyAwaitedResponses) {
  Bench bench{"pair"};
  bench.send(node_query({1}), 0s);
  bench.network.run_for(1s);
  EXPECT_TRUE(bench.inbox.empty());

  bench.network.faults.duplication = 1;
  EXPECT_NE(bench.exchange(node_query({1})).message.transaction() >> 32, 0);
  EXPECT_EQ(bench.inbox.size(), 1);

  const Delivery beyond_a_host = bench.exchange(node_query({1, 1}));
  EXPECT_TRUE(beyond_a_host.timed_out);
  EXPECT_EQ(beyond_a_host.message.bytes.size(), 24);
}

TEST(Kernel, DropsAnSaReplyThatIsNotAddressedAsTheRequestCame) {
  const auto is_answered = [](const std::function<void(Envelope&)>& spoil) {
    Bench bench{"pair"};
    bench.force_up();
    Port& far = bench.network.port("node00002");
    far.pkeys[1] = bench.network.origin().pkeys[1] = PKey{0x8002};
    std::vector<std::uint64_t> masks;
    echo_requests(bench, masks, spoil);
    Host host{bench.network, far, {.interfaces = {}}};
    const auto answer = host.query_path(far.gid());
    bench.network.run_for(2s);
    return answer->answered;
  };

  EXPECT_TRUE(is_answered({}));
  EXPECT_FALSE(is_answered([](Envelope& to) { to.qp = 2; }));
  EXPECT_FALSE(is_answered([](Envelope& to) { to.qkey = 0; }));
  EXPECT_FALSE(is_answered([](Envelope& to) { to.pkey_index = 1; }));
  EXPECT_FALSE(is_answered([](Envelope& to) {
    to.global = true;
    to.gid = {default_subnet_prefix, 0x0002'c903'0000'0021};
  }));
}

TEST(Wire, DelayReordersRepliesButNotTheRequestsOfOnePath) {
  Bench bench{"star 2", {.adjust = [](Device& device) { device.traits.queue_depth = 64; }}};
  bench.network.faults.delay = 0.5;
  for (std::uint32_t block = 0; block < 40; ++block) {
    bench.send(Message::directed(Route{1}, methods::set, attributes::linear, block));
  }
  bench.network.run_for(1s);

  ASSERT_EQ(bench.network.journal.writes.size(), 40);
  EXPECT_TRUE(std::ranges::is_sorted(bench.network.journal.writes, {}, &Write::modifier));
  EXPECT_FALSE(std::ranges::is_sorted(
      bench.inbox, {}, [](const Delivery& reply) { return reply.message.modifier(); }));
}

TEST(Wire, ASeedLosesTheSamePacketsEachTime) {
  const auto losses = [](std::uint64_t seed) {
    Bench bench{"pair", {.seed = seed}};
    bench.network.faults.loss = 0.3;
    std::vector<bool> lost(50);
    for (auto one : lost) one = bench.exchange(node_query({1})).timed_out;
    return lost;
  };

  EXPECT_EQ(losses(1), losses(1));
  EXPECT_NE(losses(1), losses(2));
}

TEST(Process, WaitsWhilePausedAndDiesWithItsHost) {
  Network network{make_shape("pair")};
  Process process{network, network.origin()};
  Process rival{network, network.origin()};
  EXPECT_TRUE(process.claim_sm());
  EXPECT_FALSE(rival.claim_sm());
  std::string done;
  process.offload_time = 2s;
  process.offload([&] { done += "work "; }, [&] { done += "done"; });
  process.at(network.now() + 1s, [&] { done += "timer "; });
  process.at(network.now() + 9s, [&] { done += " too late"; });

  process.pause();
  network.run_for(3s);
  EXPECT_EQ(done, "");
  process.resume();
  network.run_for(1s);
  network.reboot(*network.origin().device);
  network.run_for(10s);

  EXPECT_EQ(done, "timer work done");
  EXPECT_FALSE(network.origin().is_sm);
}

TEST(Host, JoinsWithLinuxsMasksAndAgainOnlyWhenTold) {
  Bench bench{"pair"};
  bench.force_up();
  std::vector<std::uint64_t> masks;
  echo_requests(bench, masks);
  Host host{bench.network, bench.network.port("node00002")};
  bench.network.run_for(60s);
  EXPECT_TRUE(host.has_joined_all());
  EXPECT_THAT(masks, testing::ElementsAre(0, 0x10083, 0x173F7, 0x173F7, 0x173F7));

  UmadFile::announce(bench.network, host.port(), PortEvent::pkey_change);
  bench.network.run_for(1s);
  EXPECT_EQ(masks.size(), 5);
  UmadFile::announce(bench.network, host.port(), PortEvent::reregister);
  bench.network.run_for(1s);
  EXPECT_EQ(masks.size(), 10);
}

TEST(ForeignSm, TakesOverWithoutAcknowledgingAndOutwaitsADeadMaster) {
  Network network{make_shape("star 2")};
  Port& other = network.port("node00002");
  ForeignSm first{network, network.origin(), 0, SmState::master};
  std::optional<ForeignSm> second{std::in_place, network, other, 1, SmState::standby};

  first.hand_over(other);
  network.run_for(100s);
  EXPECT_EQ(second->info.state, SmState::master);
  EXPECT_TRUE(first.controls.empty());

  second.reset();
  network.run_for(45s);
  EXPECT_EQ(first.info.state, SmState::standby);
  network.run_for(15s);
  EXPECT_EQ(first.info.state, SmState::master);
}

}  // namespace
}  // namespace weft::sim
