#include "mad/window.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <gtest/gtest.h>

#include "mad/feed.hpp"
#include "mad/smp.hpp"

namespace weft::mad {
namespace {

Agent agent(std::uint64_t node) {
  return {.path = DirectedPath{}.then(PortNumber{1}), .node = Guid{node}};
}

class WindowTest : public testing::Test, public Transport, public Executor {
 public:
  std::error_code send(const Address& /*to*/, Bytes message, Duration patience) override {
    sent.emplace_back(message.begin(), message.end());
    awaited[sent.size() - 1] = time + patience;
    std::erase_if(awaited, [&](const auto& entry) { return entry.second <= time; });
    most_awaited = std::max(most_awaited, awaited.size());
    if (const auto took = service ? service(*decode_header(message)) : std::nullopt) {
      busy_until = std::max(busy_until, time) + *took;
      at(busy_until, [this, index = sent.size() - 1] { answer(index); });
    }
    return {};
  }
  [[nodiscard]] Time now() const override { return time; }
  void at(Time when, Task task) override { agenda.add(when, std::move(task)); }
  void offload(Task /*work*/, Task /*done*/) override { FAIL() << "a window has no worker"; }

  void pass(Duration span) {
    const Time end = time + span;
    while (agenda.next() && *agenda.next() <= end) agenda.run_due(time = *agenda.next());
    time = end;
  }

  void ask(std::uint64_t node, Attribute attribute = Attribute::node_info,
           std::uint32_t modifier = 0) {
    batch.ask(smp_get(agent(node), attribute, modifier), [this](const Reply& reply) {
      outcomes += reply.ok() ? '+' : reply.answered ? '!' : reply.dropped ? 'd' : '-';
    });
  }

  [[nodiscard]] Packet reply_to(std::size_t index, std::uint16_t status = 0) const {
    const Mad response = smp_response(sent.at(index), status, {});
    Packet packet{.bytes = {response.begin(), response.end()}};
    packet.bytes[8] = 0x5A;  // the kernel's half of the transaction id
    return packet;
  }

  // As the kernel, which drops a reply that it no longer awaits.
  void answer(std::size_t index) {
    const auto entry = awaited.extract(index);
    if (entry && entry.mapped() > time) window.on_packet(reply_to(index));
  }

  // With this, one agent serves all requests in turn, and drops those that get no time.
  std::function<std::optional<Duration>(const Header&)> service;
  Time busy_until;
  std::map<std::size_t, Time> awaited;
  std::size_t most_awaited{};
  Time time{1h};
  Agenda agenda;
  std::vector<std::vector<std::uint8_t>> sent;
  Window window{*this, *this, {.in_flight = 4, .per_target = 2}};
  Batch batch{window};
  std::string outcomes;
};

TEST_F(WindowTest, BoundsEachTargetAndTheWhole) {
  for (int i = 0; i < 3; ++i) ask(1);
  EXPECT_EQ(sent.size(), 2U);
  for (const std::uint64_t node : {2, 3, 4}) ask(node);
  EXPECT_EQ(sent.size(), 4U);

  window.on_packet(reply_to(2));
  EXPECT_EQ(sent.size(), 5U);
  EXPECT_EQ(outcomes, "+");
}

TEST_F(WindowTest, GivesRoomToAnIdleAgentBeforeItQueuesAtABusyOne) {
  for (const std::uint64_t node : {1, 2, 3, 4}) ask(node);
  ask(1, Attribute::port_info, 1);
  ask(5, Attribute::port_info, 5);
  window.on_packet(reply_to(1));
  window.on_packet(reply_to(2));
  ASSERT_EQ(sent.size(), 6U);
  EXPECT_EQ(decode_header(sent[4])->modifier, 5U);
  EXPECT_EQ(decode_header(sent[5])->modifier, 1U);
}

TEST_F(WindowTest, TakesALateReplyOnceAndGivesEachTryItsOwnId) {
  ask(1);
  pass(250ms);
  ASSERT_EQ(sent.size(), 2U);
  EXPECT_NE(decode_header(sent[0])->transaction, decode_header(sent[1])->transaction);

  window.on_packet(reply_to(0));
  window.on_packet(reply_to(0));
  window.on_packet(reply_to(1));
  EXPECT_EQ(outcomes, "+");
  EXPECT_EQ(window.counters().stray, 1U);
}

TEST_F(WindowTest, IgnoresRepliesThatAreShortOrAboutSomethingElse) {
  ask(1);
  Packet cut = reply_to(0);
  cut.bytes.resize(100);
  window.on_packet(cut);
  cut.bytes.resize(5);
  window.on_packet(cut);
  Packet other = reply_to(0);
  other.bytes[17] = 0x15;
  window.on_packet(other);
  EXPECT_EQ(outcomes, "");

  window.on_packet(reply_to(0, status::bad_value));
  EXPECT_EQ(outcomes, "!");
}

TEST_F(WindowTest, AsksABusyAgentAgain) {
  ask(1);
  window.on_packet(reply_to(0, status::busy));
  pass(200ms);
  window.on_packet(reply_to(1));
  EXPECT_EQ(outcomes, "+");
}

TEST_F(WindowTest, RetriesAtOnceWhenTheKernelTimesARequestOut) {
  ask(1);
  window.on_packet(
      {.bytes = {sent[0].begin(), sent[0].begin() + header_size}, .undelivered = true});
  EXPECT_EQ(sent.size(), 2U);
}

TEST_F(WindowTest, ADeadTargetCostsOneTimeoutHoweverMuchWaitsForIt) {
  for (int i = 0; i < 6; ++i) ask(1);
  pass(1300ms);
  EXPECT_EQ(outcomes, "------");
  EXPECT_EQ(sent.size(), 5U) << "two requests, and retries of only one";
}

TEST_F(WindowTest, KeepsTryingWhileTheTargetAnswersOthers) {
  ask(1);
  for (int i = 0; i < 8; ++i) {
    ask(1);
    window.on_packet(reply_to(sent.size() - 1));
    pass(200ms);
  }
  window.on_packet(reply_to(sent.size() - 1));
  EXPECT_EQ(outcomes, "+++++++++");
}

TEST_F(WindowTest, ACancelledBatchSendsAndReceivesNothingMore) {
  for (int i = 0; i < 3; ++i) ask(1);
  batch.then([&] { outcomes += "done"; });
  batch.cancel();
  window.on_packet(reply_to(0));
  pass(5s);
  EXPECT_EQ(outcomes, "");
  EXPECT_EQ(sent.size(), 2U);
}

TEST_F(WindowTest, AnUrgentRequestPassesAFullWindow) {
  for (const std::uint64_t node : {1, 1, 2, 2, 3}) ask(node);
  Batch urgent{window, Priority::urgent};
  urgent.ask(smp_get(agent(1), Attribute::sm_info), [](const Reply&) {});
  EXPECT_EQ(decode_header(sent.back())->attribute, raw(Attribute::sm_info));
}

TEST_F(WindowTest, AReplyMustBeAboutThePortThatWasAskedFor) {
  ask(1, Attribute::port_info, 0x8000'0005);
  Packet reply = reply_to(0);
  set(reply.bytes, IB_MAD_ATTRMOD_F, 0x8000'0006);
  window.on_packet(reply);
  EXPECT_EQ(outcomes, "");
  set(reply.bytes, IB_MAD_ATTRMOD_F, 5);
  window.on_packet(reply);
  EXPECT_EQ(outcomes, "+");
}

TEST_F(WindowTest, ASingleTryThatTimesOutFailsNoOtherRequest) {
  Request down = smp_set(agent(1), Attribute::port_info, 1, {});
  down.once = true;
  for (int i = 0; i < 2; ++i) batch.ask(down, [&](const Reply&) { outcomes += 'o'; });
  ask(1);
  pass(200ms);
  ASSERT_EQ(sent.size(), 3U);
  answer(2);
  EXPECT_EQ(outcomes, "oo+");
}

TEST_F(WindowTest, AQuickAgentThatTurnsSlowGetsFewRetriesAndFailsNothing) {
  service = [](const Header&) { return 10us; };
  for (int i = 0; i < 10; ++i) ask(1);
  pass(1ms);
  service = [](const Header&) { return 1s; };
  for (int i = 0; i < 20; ++i) ask(1);
  pass(22s);
  EXPECT_EQ(outcomes, std::string(30, '+'));
  EXPECT_EQ(window.counters().retried, 2U);
}

TEST_F(WindowTest, PortZeroAndOptimizedSlToVlGetASecondBeforeAnyRetry) {
  service = [](const Header&) { return 1s; };
  ask(1, Attribute::port_info, 0);
  pass(1s);
  ask(2, Attribute{IB_ATTR_SLVL_TABLE}, 0x3'0000);
  pass(1s);
  EXPECT_EQ(outcomes, "++");
  EXPECT_EQ(sent.size(), 2U);
}

TEST_F(WindowTest, WaitsAsLongAsAnAgentStatesUpToABound) {
  for (const std::uint64_t node : {1, 2}) {
    ask(node, Attribute::port_info, 1);
    Block info{};
    set(info, IB_PORT_RESP_TIME_VAL_F, node == 1 ? 19 : 31);
    const Mad response = smp_response(sent.back(), 0, info);
    window.on_packet({.bytes = {response.begin(), response.end()}});
  }
  ask(1);
  ask(2);
  pass(200ms);
  EXPECT_EQ(sent.size(), 6U) << "a loss is retried as soon as ever";
  pass(1900ms);
  answer(2);
  EXPECT_EQ(outcomes, "+++");
  pass(400ms);
  EXPECT_EQ(outcomes, "+++-");
}

TEST_F(WindowTest, ADroppedAttributeFailsAloneAndSoon) {
  service = [](const Header& request) {
    return request.attribute == IB_ATTR_LINEARFORWTBL ? std::nullopt : std::optional{10us};
  };
  for (unsigned block = 0; block < 100; ++block) ask(1, Attribute{IB_ATTR_LINEARFORWTBL}, block);
  ask(1, Attribute::switch_info);
  pass(6s);
  EXPECT_EQ(std::ranges::count(outcomes, 'd'), 100);
  EXPECT_EQ(std::ranges::count(outcomes, '+'), 1);
}

TEST_F(WindowTest, GrowsWhileNothingIsLostAndShrinksWhenSomethingIs) {
  window.set_limits({});
  service = [](const Header&) { return 1us; };
  const auto ask_all = [&] {
    for (std::uint64_t node = 1; node <= 200; ++node) ask(node);
  };
  ask_all();
  EXPECT_EQ(sent.size(), 16U);
  pass(1ms);
  EXPECT_EQ(window.size(), 64U);

  service = {};
  for (int i = 0; i < 50; ++i) ask(1);
  for (int port = 1; port <= 20; ++port) {
    batch.ask(smp_probe(agent(2), static_cast<PortNumber>(port), 0), [](const Reply&) {});
  }
  pass(5s);
  EXPECT_EQ(window.size(), 32U) << "a dead device is one loss, and silent peers are none";

  ask_all();
  pass(15ms);
  EXPECT_EQ(window.size(), 4U);
}

TEST_F(WindowTest, StaysUnderTheKernelsCapWithRoomForWhatIsUrgent) {
  window.set_limits({.in_flight = 4096});
  for (std::uint64_t node = 1; node <= 500; ++node) ask(node);
  pass(700ms);
  Batch urgent{window, Priority::urgent};
  urgent.ask(smp_get(agent(1), Attribute::sm_info), [](const Reply&) {});
  EXPECT_EQ(decode_header(sent.back())->attribute, raw(Attribute::sm_info));
  pass(60s);
  EXPECT_EQ(outcomes, std::string(500, '-'));
  EXPECT_LE(most_awaited, 128U);
}

TEST_F(WindowTest, BackgroundRequestsLeaveRoomAndALateAnswerIsHeard) {
  Batch background{window, Priority::background};
  Request probe = smp_probe(agent(1), PortNumber{1}, 0);
  probe.once = true;
  probe.wait = slow_answer;
  for (int i = 0; i < 500; ++i) {
    background.ask(probe, [](const Reply&) {}, [&](const Reply&) { outcomes += "late"; });
  }
  pass(2s);
  const std::size_t before = sent.size();
  ask(1);
  EXPECT_EQ(sent.size(), before + 1);
  EXPECT_LE(most_awaited, 65U);
  answer(0);
  EXPECT_EQ(outcomes, "late");
}

TEST_F(WindowTest, AFeedHoldsOnlyPartOfALongList) {
  Feed feed{window};
  std::size_t asked = 0;
  const auto ask_for = [&](std::size_t index) {
    ++asked;
    feed.ask(smp_get(agent(index + 1), Attribute::node_info), [](const Reply&) {});
  };
  feed.run(10'000, ask_for, [&] { outcomes = "done"; });
  EXPECT_LT(asked, 5'000U);
  for (std::size_t i = 0; i < sent.size(); ++i) window.on_packet(reply_to(i));
  EXPECT_EQ(sent.size(), 10'000U);
  EXPECT_EQ(outcomes, "done");
}

// Three switches with 30 requests each, and 30 hosts with one, fill a window of four 30 times.
TEST_F(WindowTest, AFeedKeepsTheWindowOnDifferentAgentsToTheEnd) {
  const auto agent_of = [](std::size_t index) {
    return static_cast<std::uint32_t>(index < 90 ? index / 30 : index);
  };
  Feed feed{window};
  const auto ask_for = [&](std::size_t index) {
    feed.ask(smp_get(agent(agent_of(index) + 1), Attribute::port_info, index), [](const Reply&) {});
  };
  feed.run(120, agent_of, ask_for, [&] { outcomes = "done"; });

  std::set<std::size_t> answered;
  std::set<std::uint32_t> served;
  unsigned turns = 0;
  for (; answered.size() < sent.size(); ++turns) {
    std::set<std::uint32_t> busy;
    for (std::size_t i = 0, end = sent.size(); i < end; ++i) {
      const std::uint32_t index = decode_header(sent[i])->modifier;
      if (answered.contains(i) || !busy.insert(agent_of(index)).second) continue;
      answered.insert(i);
      served.insert(index);
      window.on_packet(reply_to(i));
    }
  }
  EXPECT_EQ(sent.size(), 120U);
  EXPECT_EQ(served.size(), 120U);
  EXPECT_LT(turns, 40U) << "in the order of the list it takes more";
  EXPECT_EQ(outcomes, "done");
}

}  // namespace
}  // namespace weft::mad
