// The watch across takeovers: two SMs, each with its watcher.
#include "tests/unit/sm/watch/watched.hpp"

namespace weft::scenario {
namespace {

struct WatchedByTwo : Watched {
  explicit WatchedByTwo(std::string_view shape = "fat2 2 2 4") : Watched{shape} {}

  Sm other{network, *network.host_ports().back()};
  WatchOf second{other};
};

TEST(WatchFailover, AFindingIsRaisedByOneMasterAndClearedByTheNext) {
  WatchedByTwo bed;
  sim::Port& noisy = bed.network.port("node00003");
  sim::Port& slow = bed.network.port("node00004");
  sim::set_cable_errors(bed.network, noisy, 11);
  slow.best_mode = {4, Speed::ddr};
  bed.retrain(slow, {4, Speed::ddr});
  bed.network.run_for(20s);
  EXPECT_THAT(bed.events, ElementsAre("+link-degraded", "+link-errors"));

  // This standby has never seen the link at its full rate, and reads no counters.
  bed.second.start();
  bed.network.run_for(3s);
  EXPECT_THAT(bed.second.listed(),
              testing::AllOf(HasSubstr("came back at"), HasSubstr("damaging")));
  bed.kill();
  bed.network.run_for(1min);
  EXPECT_THAT(bed.second.listed(),
              testing::AllOf(HasSubstr("came back at"), HasSubstr("damaging")));
  EXPECT_THAT(bed.second.events, IsEmpty());

  sim::set_cable_errors(bed.network, noisy, 0);
  slow.best_mode = four_lanes;
  bed.retrain(slow, four_lanes);
  bed.network.run_for(6min);
  EXPECT_THAT(bed.second.events, ElementsAre("-link-degraded", "-link-errors"));

  // On the first SM's disk both are still open.
  bed.sm.config.election.priority = 9;
  bed.start();
  bed.network.run_for(10s);
  ASSERT_TRUE(bed.sm.is(SmState::master));
  EXPECT_EQ(bed.listed() + bed.second.listed(), "");
  bed.network.run_for(1min);
  EXPECT_EQ(bed.events.size() + bed.second.events.size(), 4) << bed.text;
}

TEST(WatchFailover, ABadLinkStaysOutOfTheRoutesAndIsTriedAgainOnce) {
  WatchedByTwo bed;
  bed.second.start();
  sim::Port& end = bed.cable("leaf2", "spine1");
  sim::set_cable_errors(bed.network, end, 10);
  bed.network.run_for(7min);
  EXPECT_THAT(text_of(bed.other.status().problems), HasSubstr("keeps counting errors"));

  bed.mark();
  bed.kill();
  bed.network.run_for(12min);
  EXPECT_EQ(bed.writes_of(attributes::linear), 0);
  bed.retrain(bed.network.port("node00003"), four_lanes);
  bed.network.run_for(5s);
  EXPECT_EQ(bed.routes_through(end), 0);

  bed.start();
  sim::set_cable_errors(bed.network, end, 0);
  bed.network.run_for(7min);
  EXPECT_GT(bed.routes_through(end), 0);
  EXPECT_EQ(text_of(bed.sm.status().problems), "");
  bed.other.hand_over();
  bed.network.run_for(30s);
  EXPECT_EQ(bed.sm.count("link-avoided") + bed.other.count("link-avoided"), 1);
  EXPECT_EQ(bed.sm.count("link-retried") + bed.other.count("link-retried"), 1);
  EXPECT_THAT(bed.events, ElementsAre("+link-errors"));
  EXPECT_THAT(bed.second.events, ElementsAre("-link-errors"));
}

TEST(WatchFailover, APairKnowsItsCableWhicheverHostReboots) {
  WatchedByTwo bed{"pair"};
  bed.second.start();
  bed.retrain(bed.sm.port, one_lane);
  bed.network.run_for(20s);
  for (WatchOf* rebooted : {static_cast<WatchOf*>(&bed), &bed.second}) {
    rebooted->kill();
    bed.retrain(bed.sm.port, one_lane);
    bed.network.run_for(10s);
    rebooted->start();
    bed.network.run_for(1min);
    for (const std::string& listed : {bed.listed(), bed.second.listed()}) {
      EXPECT_THAT(listed, HasSubstr("Before, it ran at 4xQDR"));
    }
  }
  EXPECT_EQ(bed.events.size() + bed.second.events.size(), 1) << bed.text << bed.second.text;
}

}  // namespace
}  // namespace weft::scenario
