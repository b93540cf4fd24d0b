// What a master's watcher raises and clears, and what it does about bad links.
#include "tests/unit/sm/watch/watched.hpp"

namespace weft::scenario {
namespace {

using mad::Counter;
using testing::Not;

TEST(Watch, RaisesTheNightsTwoFaultsOnceAndClearsThemOnce) {
  Watched bed{"fat2 2 2 2"};
  sim::Port& noisy = bed.network.port("node00003");
  sim::Port& slow = bed.network.port("node00004");
  sim::cable_at(noisy).part = "MCP1600-E002";
  sim::set_cable_errors(bed.network, noisy, 11);
  bed.retrain(slow, one_lane);
  bed.network.run_for(1s);
  EXPECT_THAT(bed.events, ElementsAre("+link-narrow"));
  EXPECT_THAT(bed.text, HasSubstr("Before, it ran at 4xQDR (40 Gb/s)"));
  bed.network.run_for(15s);
  EXPECT_THAT(bed.events, ElementsAre("+link-narrow", "+link-errors"));
  EXPECT_THAT(bed.listed(), HasSubstr("MCP1600-E002, serial number"));

  // Neither a reboot of the hosts nor a restart of weftd is news.
  bed.network.reboot(*noisy.device, 2min);
  bed.network.reboot(*slow.device, 2min);
  bed.network.run_for(1min);
  EXPECT_EQ(bed.listed(), "");
  bed.network.run_for(2min);
  bed.start();
  bed.network.run_for(6min);
  EXPECT_EQ(bed.events.size(), 2) << bed.text;

  sim::set_cable_errors(bed.network, noisy, 0);
  bed.retrain(slow, four_lanes);
  bed.network.run_for(4min);
  EXPECT_THAT(bed.listed(), HasSubstr("is damaging packets"));
  bed.network.run_for(2min);
  EXPECT_THAT(bed.events,
              ElementsAre("+link-narrow", "+link-errors", "-link-narrow", "-link-errors"));
  EXPECT_EQ(bed.listed(), "");
}

TEST(Watch, RaisesNothingInAWeekOfTrafficAndStrayErrors) {
  Watched bed{"pair"};
  // The SM's own polls would take far longer to simulate than the samples.
  bed.frozen = bed.sm.status();
  bed.sm.manager.reset();
  bed.sm.process->on_packet = [&](const mad::Packet& packet) { bed.window->on_packet(packet); };
  for (sim::Port* port : bed.network.host_ports()) {
    sim::raise_counter(bed.network, *port, "PortXmitData", 8e8);
    sim::raise_counter(bed.network, *port, "PortXmitWait", 1e6);
    sim::raise_counter(bed.network, *port, "SymbolErrorCounter", 0.005);
  }
  bed.samples = 0;
  bed.network.run_for(7 * 24h);
  EXPECT_EQ(bed.text, "");
  EXPECT_EQ(bed.samples, 7 * 24h / 15s);
  const discovery::PortSample& port = bed.watcher->sample()->ports.at(1);
  EXPECT_NEAR(port.increment(Counter::transmit_bytes).value_or(0), 15 * 32e8, 1e7);
  EXPECT_GT(port.reading(Counter::symbol_errors)->value, 3000);
}

TEST(Watch, RaisesNothingForTheChoresOfAHealthyFabric) {
  Watched bed{"fat2 2 2 2"};
  sim::Port& host = bed.network.port("node00003");
  sim::Port& uplink = bed.cable("leaf2", "spine1");
  sim::raise_counter(bed.network, uplink, "SymbolErrorCounter", 0.02);
  bed.network.reboot(*host.device, 90s);
  bed.network.run_for(2min);
  bed.sm.drain(uplink);
  bed.network.run_for(30s);
  bed.sm.drain(uplink, false);
  uplink.counters.clear();
  bed.network.run_for(30s);
  bed.start();
  bed.network.run_for(1min);
  EXPECT_EQ(bed.text, "");
}

TEST(Watch, DoesNotTakeWhatALongSilenceHasCountedForRecent) {
  Watched bed{"star 3"};
  sim::Port& host = bed.network.port("node00002");
  sim::Port& other = bed.network.port("node00003");
  host.device->manner = other.device->manner = sim::Manner::mute;
  bed.network.run_for(20min);
  host.counters["LinkDownedCounter"] += 6;
  other.counters["SymbolErrorCounter"] += 30;
  other.device->manner = {};
  host.device->manner = {};
  bed.network.run_for(1min);
  EXPECT_TRUE(std::ranges::all_of(bed.watcher->sample()->ports, &discovery::PortSample::answered));
  EXPECT_EQ(bed.text, "");
}

TEST(Watch, FindsALinkThatIsOnlySlowerThanItWasAlsoAfterARestart) {
  Watched bed{"star 3"};
  sim::Port& end = bed.network.port("node00003");
  end.best_mode = {4, Speed::ddr};
  bed.retrain(end, {4, Speed::ddr});
  bed.network.run_for(1s);
  EXPECT_THAT(bed.text, HasSubstr("came back at 4xDDR (20 Gb/s), after it had run at 4xQDR"));
  bed.start();
  bed.network.run_for(2min);
  EXPECT_THAT(bed.events, ElementsAre("+link-degraded"));
  EXPECT_THAT(bed.listed(), HasSubstr("came back at"));
}

TEST(Watch, SaysThatACounterIsBlindAndKeepsItsErrorsOpen) {
  Watched bed{"star 3"};
  sim::Port& end = *bed.network.port("node00002").peer;
  end.device->traits.wide_error_counters = false;
  bed.start();
  end.counters["SymbolErrorCounter"] = 70'000;
  bed.network.run_for(10min);
  EXPECT_THAT(bed.events, ElementsAre("+link-errors", "+counter-saturated"));
  EXPECT_THAT(bed.text, testing::ContainsRegex("`weft counters [a-z0-9]+:2 --reset`"));
  end.counters["SymbolErrorCounter"] = 0;
  bed.network.run_for(6min);
  EXPECT_THAT(bed.open, IsEmpty());
}

TEST(Watch, TakesAPulledCablesBurstOfErrorsForNoFaultButFlappingForOne) {
  Watched bed{"fat2 2 2 2"};
  sim::Port& end = bed.cable("leaf2", "spine1");
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(bed.text, "");
    end.counters["SymbolErrorCounter"] += 5000;
    bed.retrain(end, four_lanes);
    bed.network.run_for(117s);
  }
  EXPECT_THAT(bed.events, ElementsAre("+link-flapping"));
}

TEST(Watch, NamesTheCableOfALinkThatIsDownWhenItIsFoundToFlap) {
  Watched bed{"star 3"};
  for (int i = 0; i < 3; ++i) {
    bed.retrain(bed.network.port("node00003"), four_lanes);
    bed.network.run_for(3s);
  }
  EXPECT_THAT(bed.events, ElementsAre("+link-flapping"));
  EXPECT_THAT(bed.text, HasSubstr("serial number"));
}

TEST(Watch, RaisesASilencedFindingOnlyWhenItsSilenceEnds) {
  Watched bed{"star 3"};
  bed.is_silenced = true;
  bed.retrain(bed.network.port("node00003"), one_lane);
  bed.network.run_for(1min);
  EXPECT_THAT(bed.events, IsEmpty());
  bed.is_silenced = false;
  bed.network.run_for(2s);
  EXPECT_THAT(bed.events, ElementsAre("+link-narrow"));
}

TEST(Watch, RaisesCongestionOnlyIfItLasts) {
  Watched bed{"star 3"};
  sim::raise_counter(bed.network, *bed.network.port("node00003").peer, "PortXmitWait", 1e8);
  bed.network.run_for(45s);
  EXPECT_THAT(bed.events, IsEmpty());
  bed.network.run_for(30s);
  EXPECT_THAT(bed.events, ElementsAre("+congestion"));
  EXPECT_THAT(bed.text, HasSubstr("100 million ticks a second"));
}

TEST(Watch, SaysWhetherErrorsFollowTheCableOrStayWithThePorts) {
  Watched bed{"star 3"};
  sim::Port& host = bed.network.port("node00003");
  sim::set_cable_errors(bed.network, host, 10);
  bed.network.run_for(30s);
  EXPECT_THAT(bed.text, Not(HasSubstr("followed")));
  bed.start();
  bed.network.move_cable(*host.peer, bed.network.free_port(*host.peer->device));
  bed.network.run_for(1min);
  EXPECT_THAT(bed.text, testing::ContainsRegex("followed it from [a-z0-9]+ port 3 <-> node00003"));
  EXPECT_EQ(bed.open.size(), 1);

  sim::cable_at(host).serial = "NEW1";
  bed.retrain(host, four_lanes);
  bed.network.run_for(1min);
  EXPECT_THAT(bed.listed(), testing::ContainsRegex("NEW1. Another cable.*Suspect the ports"));
}

TEST(Sampling, SilentHostsDelayNoSampleForLong) {
  Watched bed{"fat2 8 2 20"};
  std::size_t silenced = 0;
  for (sim::Port* port : bed.network.host_ports()) {
    if (port != &bed.sm.port && silenced++ < 150) port->device->manner = sim::Manner::mute;
  }
  bed.network.run_for(50s);
  const std::uint64_t sent = bed.window->counters().sent;
  bed.network.run_for(15s);
  const discovery::CounterSample& sample = *bed.watcher->sample();
  EXPECT_LT(sample.ended - sample.began, 2s);
  const auto answered = std::ranges::count_if(sample.ports, &discovery::PortSample::answered);
  EXPECT_EQ(answered, sample.ports.size() - 150);
  EXPECT_EQ(bed.window->counters().sent - sent, answered + 2 * 64);
}

TEST(Sampling, WarnsThatNoOtherNodeAnswersOnlyIfTheLocalOneDoes) {
  Watched bed{"pair"};
  discovery::CounterSample sample = *bed.watcher->sample();
  const PortId own = sample.fabric->origin();
  const auto findings_without = [&](PortId silent) {
    for (discovery::PortSample& port : sample.ports) {
      if (port.port() == silent) port = discovery::PortSample{silent};
    }
    watch::CounterTrends trends;
    for (int i = 0; i < 2; ++i) EXPECT_EQ(trends.judge(sample, 60).findings.size(), 0);
    return trends.judge(sample, 60).findings.size();
  };
  EXPECT_EQ(findings_without((*sample.fabric)[own].peer), 1);
  EXPECT_EQ(findings_without(own), 0);
}

TEST(Sampling, MakesNoFalseIncrements) {
  Time now{};
  discovery::PortSample port{PortId{}};
  const auto next = [&](mad::Reading errors, mad::Reading bytes, mad::Reading packets = {9}) {
    mad::PortCounters read;
    read[Counter::symbol_errors] = errors;
    read[Counter::transmit_bytes] = bytes;
    read[Counter::transmit_packets] = packets;
    port = discovery::PortSample{PortId{}, &port};
    port.take(read, now += 10s, Rate{40'000});
    return fmt::format("{} {}", port.increment(Counter::symbol_errors).value_or(999),
                       port.increment(Counter::transmit_bytes).value_or(999));
  };
  EXPECT_EQ(next({40'000}, {7000}), "999 999");  // the first reading
  EXPECT_EQ(next({40'005}, {7100}), "5 100");
  EXPECT_EQ(next({2}, {50}), "2 999");          // cleared, or wrapped
  EXPECT_EQ(next({2}, {80}, {1}), "0 999");     // cleared, but already past its old value
  EXPECT_EQ(next({2}, {1ULL << 40}), "0 999");  // more than the link carries: the clock stood still
  EXPECT_EQ(next({65'535, true}, {(1ULL << 40) + 4, true}), "65533 999");
  EXPECT_EQ(next({65'535, true}, {(1ULL << 40) + 4, true}), "999 999");
  now += 10s;
  port = discovery::PortSample{PortId{}, &port};
  EXPECT_FALSE(port.increment(Counter::symbol_errors));
  next({0}, {0});
  EXPECT_EQ(port.span(), 20s);
}

TEST(BadLinks, LeaveTheRoutesAndAreTriedAgainWithBackOff) {
  Watched bed{"fat2 2 2 4"};
  sim::Port& end = bed.cable("leaf2", "spine1");
  for (const std::string hold : {"5 minutes", "10 minutes"}) {
    EXPECT_GT(bed.routes_through(end), 0);
    sim::set_cable_errors(bed.network, end, 10);
    bed.network.run_for(1min);
    EXPECT_THAT(text_of(bed.sm.status().problems), HasSubstr(hold));
    bed.network.run_for(7min);
    EXPECT_EQ(bed.routes_through(end) + bed.routes_through(*end.peer), 0);
    sim::set_cable_errors(bed.network, end, 0);
    bed.network.run_for(hold == "5 minutes" ? 7min : 9min);
  }
  EXPECT_EQ(bed.routes_through(end), 0);
  EXPECT_EQ(bed.sm.count("link-avoided"), 2);
  EXPECT_EQ(bed.sm.count("link-retried"), 1);

  bed.retrain(end, four_lanes);  // as when the cable is replaced
  bed.network.run_for(2min);
  EXPECT_GT(bed.routes_through(end), 0);
  EXPECT_EQ(bed.sm.count("link-retried"), 2);
  EXPECT_EQ(bed.sm.status().health, sm::Health::up);
}

TEST(BadLinks, OneThatFillsItsCounterStaysOutUntilItIsClearedOrReplaced) {
  Watched bed{"fat2 2 2 4"};
  sim::Port& end = bed.cable("leaf2", "spine1");
  end.device->traits.wide_error_counters = false;
  bed.start();
  const auto fill = [&] {
    end.counters["SymbolErrorCounter"] = 70'000;
    bed.network.run_for(7min);
    EXPECT_EQ(bed.routes_through(end), 0);
    EXPECT_THAT(bed.listed(), HasSubstr("--reset"));
  };
  fill();
  end.counters["SymbolErrorCounter"] = 0;
  bed.network.run_for(7min);
  EXPECT_GT(bed.routes_through(end), 0);
  fill();
  bed.retrain(end, four_lanes);
  bed.network.run_for(2min);
  EXPECT_GT(bed.routes_through(end), 0);
}

TEST(BadLinks, OneThatIsFarSlowerLeavesUntilItIsFastOrTheOnlyWay) {
  Watched bed{"fat2 2 2 4"};
  sim::Port& end = bed.cable("leaf2", "spine1");
  bed.retrain(end, one_lane);
  bed.network.run_for(12min);
  EXPECT_THAT(text_of(bed.sm.status().problems), HasSubstr("far slower than its parallel links"));
  EXPECT_EQ(bed.sm.count("link-avoided"), 1);
  EXPECT_EQ(bed.routes_through(end), 0);

  sim::Port& other = bed.cable("leaf2", "spine2");
  bed.network.pull(other);
  bed.network.run_for(5min);
  EXPECT_THAT(bed.sm.log("link-kept"), HasSubstr("it is the only way"));
  EXPECT_EQ(bed.sm.count("link-kept"), 1);
  EXPECT_TRUE(bed.is_up_within(1s));

  bed.network.plug(other);
  bed.retrain(end, four_lanes);
  bed.network.run_for(3min);
  EXPECT_GT(bed.routes_through(end), 0);
  EXPECT_EQ(text_of(bed.sm.status().problems), "");
}

TEST(BadLinks, TakeOnlyAShareOfASwitchAndCanBeTurnedOff) {
  Watched bed{"fat2 4 4 4"};
  for (const char* spine : {"spine1", "spine2", "spine3"}) {
    sim::set_cable_errors(bed.network, bed.cable("leaf2", spine), 10);
  }
  bed.network.run_for(3min);
  EXPECT_EQ(bed.sm.count("link-avoided"), 2);
  EXPECT_THAT(bed.sm.log("link-kept"), HasSubstr("leaf2 would lose more than 50%"));

  bed.sm.config.monitoring.avoid_bad_links = false;
  bed.watcher->configure(bed.sm.config.monitoring);
  bed.sm.reload();
  bed.network.run_for(3min);
  EXPECT_EQ(text_of(bed.sm.status().problems), "");
  EXPECT_GT(bed.routes_through(bed.cable("leaf2", "spine1")), 0);
  EXPECT_EQ(bed.open.size(), 3);
}

}  // namespace
}  // namespace weft::scenario
