#include "mad/window.hpp"

#include <gtest/gtest.h>

#include "mad/feed.hpp"
#include "mad/smp.hpp"

namespace weft::mad {
namespace {

class WindowTest : public testing::Test, public Transport, public Executor {
 public:
  std::error_code send(const Address& /*to*/, Bytes message, Duration /*patience*/) override {
    sent.emplace_back(message.begin(), message.end());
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

  void ask(std::uint64_t node) {
    batch.ask(smp_get({.node = Guid{node}}, Attribute::node_info), [this](const Reply& reply) {
      outcomes += reply.ok() ? '+' : reply.answered ? '!' : '-';
    });
  }

  [[nodiscard]] Packet reply_to(std::size_t index, std::uint16_t status = 0) const {
    const Mad response = smp_response(sent.at(index), status, {});
    Packet packet{.bytes = {response.begin(), response.end()}};
    packet.bytes[8] = 0x5A;  // the kernel's half of the transaction id
    return packet;
  }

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

TEST_F(WindowTest, TakesALateReplyOnceAndGivesEachTryItsOwnId) {
  ask(1);
  pass(250ms);
  ASSERT_EQ(sent.size(), 2U);
  EXPECT_NE(decode_header(sent[0])->transaction, decode_header(sent[1])->transaction);

  window.on_packet(reply_to(0));
  window.on_packet(reply_to(0));
  window.on_packet(reply_to(1));
  EXPECT_EQ(outcomes, "+");
  EXPECT_EQ(window.counters().stray, 2U);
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

TEST_F(WindowTest, RetriesAtOnceWhenARequestIsHandedBack) {
  ask(1);
  window.on_packet(
      {.bytes = {sent[0].begin(), sent[0].begin() + header_size}, .undelivered = true});
  EXPECT_EQ(sent.size(), 2U);
}

TEST_F(WindowTest, ADeadTargetCostsOneTimeoutHoweverMuchWaitsForIt) {
  for (int i = 0; i < 6; ++i) ask(1);
  pass(800ms);
  EXPECT_EQ(outcomes, "------");
  EXPECT_EQ(sent.size(), 8U);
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

TEST_F(WindowTest, ACancelledBatchSendsAndHearsNothingMore) {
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
  Batch urgent{window, Batch::Priority::urgent};
  urgent.ask(smp_get({.node = Guid{1}}, Attribute::sm_info), [](const Reply&) {});
  EXPECT_EQ(decode_header(sent.back())->attribute, raw(Attribute::sm_info));
}

TEST_F(WindowTest, AFeedHoldsOnlyPartOfALongList) {
  Feed feed{window};
  std::size_t asked = 0;
  const auto ask_for = [&](std::size_t index) {
    ++asked;
    feed.ask(smp_get({.node = Guid{index + 1}}, Attribute::node_info), [](const Reply&) {});
  };
  feed.run(10'000, ask_for, [&] { outcomes = "done"; });
  EXPECT_LT(asked, 5'000U);
  for (std::size_t i = 0; i < sent.size(); ++i) window.on_packet(reply_to(i));
  EXPECT_EQ(sent.size(), 10'000U);
  EXPECT_EQ(outcomes, "done");
}

}  // namespace
}  // namespace weft::mad
