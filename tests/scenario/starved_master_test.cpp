// A master that gets too little CPU: it is paused again and again, or its loop turns slowly.
#include "tests/scenario/election_bed.hpp"

namespace weft::scenario {
namespace {

std::size_t reregistrations(const Bed& bed) {
  return std::ranges::count_if(bed.network.journal.writes, &sim::Write::reregistered);
}

void starve(Sm& sm, Duration pause, Duration run, unsigned times) {
  for (unsigned i = 0; i < times; ++i) {
    sm.process->pause();
    sm.network.run_for(pause);
    sm.process->resume();
    sm.network.run_for(run);
  }
}

TEST(StarvedMaster, PausesOfTwoSecondsCostNothing) {
  for (const Duration run : {20ms, 130ms, 1070ms}) {
    TwoSms bed;
    bed.sm.config = with_priority(5);
    starve(bed.start().sm, 2s, run, 20);
    EXPECT_EQ(bed.other.log("master-lost"), "");
    EXPECT_EQ(bed.sm.count("master"), 1U);
    EXPECT_EQ(bed.network.journal.counts.smp_sets, 0U);
    EXPECT_TRUE(serves(bed.sm));
  }
}

TEST(StarvedMaster, AloneItStaysTheMasterAndStillRepairs) {
  Bed bed{"fat2 3 2 2"};
  const auto hosts = sim::start_hosts(bed.network);
  bed.up().network.run_for(1s);
  bed.mark();
  starve(bed.sm, 6s, 200ms, 3);
  bed.network.pull(bed.cable("leaf2", "spine1"));
  starve(bed.sm, 6s, 200ms, 3);
  EXPECT_TRUE(serves(bed.sm));
  EXPECT_EQ(bed.sm.count("master"), 1U);
  EXPECT_EQ(reregistrations(bed), 0U);
}

TEST(StarvedMaster, LosesTheSubnetOnceAndGetsItBackOnlyWhenItRunsSteadily) {
  TwoSms bed;
  bed.sm.config = with_priority(5);
  // Fewer polls make these many minutes quicker to simulate.
  bed.sm.config.election.poll_interval = bed.other.config.election.poll_interval = 700ms;
  starve(bed.start().sm, 4s, 4min, 3);
  EXPECT_EQ(bed.sm.count("master"), 1U);
  EXPECT_EQ(bed.other.count("master"), 1U);
  EXPECT_THAT(bed.sm.log("paused"), HasSubstr("shows priority 0 until it has run for 10 minutes"));
  EXPECT_THAT(bed.sm.status().why_master, HasSubstr("holds back its priority of 5"));
  EXPECT_TRUE(serves(bed.other));
  bed.network.run_for(6min + 5s);
  EXPECT_TRUE(serves(bed.sm));

  starve(bed.sm, 4s, 5s, 1);
  EXPECT_THAT(bed.sm.log("paused"), HasSubstr("for 20 minutes"));
  bed.sm.reload();
  EXPECT_TRUE(serves(bed.sm, 3s));
}

TEST(StarvedMaster, TwoThatAreStarvedInTurnDoNotKeepSwapping) {
  TwoSms bed;
  bed.start();
  for (int turn = 0; turn < 10; ++turn) {
    starve(bed.sm, 4s, 2s, 1);
    starve(bed.other, 4s, 2s, 1);
  }
  EXPECT_EQ(bed.sm.count("master") + bed.other.count("master"), 2U);
  EXPECT_TRUE(serves(bed.other));
}

TEST(StarvedMaster, HandsOverOnRequestStraightAfterAPause) {
  TwoSms bed;
  starve(bed.start().sm, 2s, 1us, 1);
  EXPECT_FALSE(bed.sm.hand_over().refusal);
  EXPECT_TRUE(serves(bed.other));
}

TEST(StarvedMaster, ASlowLoopBlamesNoDevice) {
  for (const Duration turn : {30ms, 150ms, 400ms}) {
    Bed bed{"fat2 3 2 4"};
    bed.sm.start().process->between_turns = turn;
    EXPECT_THAT(bed.sm.settled().problems, testing::IsEmpty()) << turn / 1ms;
    bed.network.reboot(bed.network.device("leaf2"));
    bed.network.run_for(60s);
    bed.sm.process->between_turns = {};
    EXPECT_TRUE(serves(bed.sm, 1s)) << turn / 1ms;
    for (const auto* code : {"node-silent", "write-unanswered", "write-ignored"}) {
      EXPECT_EQ(bed.sm.log(code), "") << turn / 1ms;
    }
    EXPECT_EQ(bed.sm.count("master"), 1U);
  }
}

}  // namespace
}  // namespace weft::scenario
