#include "cluster/exchange.hpp"

#include <algorithm>
#include <memory>

#include <gtest/gtest.h>

#include "cluster/findings.hpp"

namespace weft::cluster {
namespace {

using Lines = std::vector<std::string>;
constexpr Duration step = 200ms;

// Dual-port hosts h0, h1 and so on, in virtual time. Port 2 of each is cabled to port 1 of the
// next. A message takes one step.
struct Ring {
  explicit Ring(unsigned count) : daemons(count), files(count) {
    for (unsigned host = 0; host < count; ++host) {
      connect(port(host, 2), port((host + 1) % count, 1));
      start(host);
    }
    run_for(step * (count + 4));
  }

  static Guid port(unsigned host, unsigned number) { return Guid{(host + 1) * 16ULL + number}; }
  static unsigned host_of(Guid port) { return static_cast<unsigned>(raw(port) / 16 - 1); }

  void connect(Guid a, Guid b) { cables.insert({{a, b}, {b, a}}); }
  void pull(Guid end) {
    cables.erase(cables.at(end));
    cables.erase(end);
  }

  void start(unsigned host) {
    daemons[host] = std::make_unique<Exchange>("", wall);
    for (const unsigned number : {1, 2})
      daemons[host]->restore(port(host, number), files[host], {}, now);
  }
  void stop(unsigned host) {
    files[host] = decode_records(to_json(daemons[host]->records(now)).on_one_line()).value();
    daemons[host].reset();
  }
  void power_off(unsigned host) {
    stop(host);
    for (const unsigned number : {1, 2}) pull(port(host, number));
  }

  [[nodiscard]] End end(Guid guid) const {
    const unsigned host = host_of(guid);
    const bool has_link = cables.contains(guid);
    End end{.node = {.port_count = 2, .node_guid = port(host, 0)},
            .description = fmt::format("h{} mlx5_0", host),
            .number = static_cast<PortNumber>(raw(guid) % 16),
            .guid = guid,
            .state = has_link ? PortState::active : PortState::down,
            .prefix = has_link ? raw(std::min(guid, cables.at(guid))) : 0};
    if (has_link && daemons[host]) {
      const Guid far = cables.at(guid);
      end.sm = guid < far || !daemons[host_of(far)] ? SmState::master : SmState::standby;
    }
    return end;
  }

  void run_step() {
    now += step;
    wall += std::chrono::floor<WallTime::duration>(step);
    std::vector<Exchange::Message> due;
    for (unsigned host = 0; host < daemons.size(); ++host) {
      if (!daemons[host]) continue;
      std::vector<PortRecord> ports;
      for (const Guid guid : {port(host, 1), port(host, 2)}) {
        ports.push_back({.near = end(guid), .linked = cables.contains(guid), .health = "up"});
        if (ports.back().linked) ports.back().far = end(cables.at(guid));
      }
      daemons[host]->observe(ports, now, wall);
      for (const Exchange::Message& message : daemons[host]->take_due(now)) due.push_back(message);
    }
    for (const Exchange::Message& message : due) {
      const auto& far = daemons[host_of(message.to)];
      if (far) far->on_message(message.to, message.from, message.body, now);
      daemons[host_of(message.from)]->on_sent(message,
                                              far ? Contact::answers : Contact::unsupported, now);
      bytes += message.body.size();
    }
  }
  void run_for(Duration time) {
    for (const Time until = now + time; now < until;) run_step();
  }

  [[nodiscard]] Lines findings(unsigned host) const {
    const Cluster cluster = assemble(daemons[host]->records(now).records);
    Lines lines;
    for (const auto& list : {losses(cluster, wall), gaps(cluster)}) {
      for (const Finding& one : list)
        lines.push_back(fmt::format("{} {}", one.what.code, one.what.place));
    }
    return lines;
  }
  void expect_everywhere(const Lines& expected, std::size_t hosts) const {
    for (unsigned host = 0; host < daemons.size(); ++host) {
      if (!daemons[host]) continue;
      EXPECT_EQ(findings(host), expected) << "on h" << host;
      EXPECT_EQ(assemble(daemons[host]->records(now).records).hosts.size(), hosts)
          << "on h" << host;
    }
  }

  Time now{1000h};
  WallTime wall{1000h};
  std::map<Guid, Guid> cables;
  std::vector<std::unique_ptr<Exchange>> daemons;
  std::vector<Records> files;
  std::size_t bytes{};
};

TEST(Exchange, APulledCableIsKnownRoundARingOfEightWithinTwoSecondsAndIdlingCostsLittle) {
  Ring ring{8};
  ring.expect_everywhere({}, 8);
  ring.bytes = 0;
  ring.run_for(2 * refresh_interval);
  EXPECT_LT(ring.bytes / 8 / 60, 600U) << "bytes a second on each cable, before compression";

  ring.pull(Ring::port(2, 2));
  ring.run_for(2s);
  ring.expect_everywhere({"cable-lost h2 mlx5_0 port 2 <-> h3 mlx5_0 port 1"}, 8);
}

TEST(Exchange, AHostThatRestartsWithNoStateAndAnEarlierClockIsBelieved) {
  Ring ring{4};
  ring.daemons[1].reset();
  ring.pull(Ring::port(1, 2));
  ring.wall -= 500h;
  ring.start(1);
  ring.run_for(3s);
  const Records seen = ring.daemons[3]->records(ring.now);
  const auto record = std::ranges::find(seen.records, Ring::port(1, 1),
                                        [](const AgedRecord& one) { return one.host.id; });
  ASSERT_NE(record, seen.records.end());
  EXPECT_FALSE(record->host.ports.at(1).linked);
}

TEST(Exchange, ARestartedHostLearnsAtOnceThatItsStoredRecordsAreStillCurrent) {
  Ring ring{5};
  ring.stop(0);
  ring.start(0);
  ring.run_for(2s);
  ring.expect_everywhere({}, 5);
}

TEST(Exchange, ThreeHostsThatAreOffAreRememberedUntilForgottenAndThenDropped) {
  Ring ring{5};
  for (const unsigned host : {2, 3, 4}) ring.stop(host);
  for (const unsigned host : {1, 2, 3, 4}) ring.pull(Ring::port(host, 2));
  ring.run_for(2 * record_lifetime);
  for (const unsigned host : {0, 1}) ring.stop(host);
  for (const unsigned host : {0, 1}) ring.start(host);
  ring.run_for(15s);
  ring.expect_everywhere({"cable-lost h0 mlx5_0 port 1 <-> h4 mlx5_0 port 2",
                          "cable-lost h1 mlx5_0 port 2 <-> h2 mlx5_0 port 1", "host-unseen h3"},
                         5);

  ASSERT_TRUE(ring.daemons[0]->forget(std::vector{Ring::port(0, 1), Ring::port(1, 2)}, ring.now));
  ring.run_for(25s);
  ring.expect_everywhere({}, 2);
  const Records left = ring.daemons[0]->records(ring.now);
  ASSERT_EQ(left.records.size(), 2U);
  EXPECT_TRUE(left.records[0].host.forgotten.empty());
  EXPECT_TRUE(ring.daemons[1]->is_retired(Ring::port(1, 2)));
}

TEST(Exchange, ForgettingReachesAHostThatWasAwayAndDoesNotHideTheNextLoss) {
  Ring ring{4};
  ring.pull(Ring::port(1, 2));
  ring.run_for(2s);
  ring.stop(2);
  ring.run_for(2s);
  ring.daemons[0]->forget(std::vector{Ring::port(1, 2), Ring::port(2, 1)}, ring.now);
  ring.run_for(2s);
  ring.expect_everywhere({"weftd-stopped h2"}, 4);
  ring.start(2);
  ring.run_for(2s);
  ring.expect_everywhere({}, 4);

  ring.connect(Ring::port(1, 2), Ring::port(2, 1));
  ring.run_for(2s);
  ring.pull(Ring::port(1, 2));
  ring.run_for(2s);
  ring.expect_everywhere({"cable-lost h1 mlx5_0 port 2 <-> h2 mlx5_0 port 1"}, 4);
}

TEST(Exchange, ClosingTheRingWithoutALostHostEndsItsWarning) {
  Ring ring{4};
  ring.power_off(2);
  ring.run_for(2s);
  ring.expect_everywhere({"host-lost h2"}, 4);
  ring.connect(Ring::port(1, 2), Ring::port(3, 1));
  ring.run_for(2s);
  ring.expect_everywhere({}, 3);
}

TEST(Exchange, TakesTheFuzzersSeed) {
  EXPECT_TRUE(decode_records(read_text_file("tests/fuzz/seeds/peer/cluster.json", 65536)));
}

TEST(Exchange, RefusesWhatIsMalformedOrOverALimitAndKeepsABoundedNumberOfHosts) {
  Ring ring{2};
  const AgedRecord sound = ring.daemons[1]->records(ring.now).records.front();
  const auto body = [](const AgedRecord& one) { return to_json({.records = {one}}).on_one_line(); };
  EXPECT_EQ(decode_records(body(sound)).value().records.at(0).host, sound.host);
  using Damage = void (*)(HostRecord&);
  for (const Damage damage : std::initializer_list<Damage>{
           [](HostRecord& host) { host.ports[0].near.number = PortNumber{3}; },
           [](HostRecord& host) { host.ports[0].far.reset(); },
           [](HostRecord& host) { host.ports[0].far->mode.speed = Speed{99}; },
           [](HostRecord& host) { host.ports.resize(most_ports + 1, PortRecord{host.ports[0]}); },
           [](HostRecord& host) { host.name.resize(5000, 'a'); }}) {
    AgedRecord damaged = sound;
    damage(damaged.host);
    EXPECT_FALSE(decode_records(body(damaged)));
  }
  AgedRecord odd = sound;
  odd.host.name = "\\\x1b\xff" + std::string(279, 'a') + "ééééééééééééééé";
  shorten(odd.host);
  EXPECT_EQ(decode_records(body(odd)).value().records.at(0).host, odd.host);

  for (unsigned id = 1000; id < 1100; ++id) {
    const AgedRecord stranger{{.id = Guid{id}, .sequence = 1}};
    ring.daemons[0]->on_message(Ring::port(0, 2), Ring::port(1, 1), body(stranger), ring.now);
  }
  EXPECT_EQ(ring.daemons[0]->records(ring.now).records.size(), most_hosts);
  ring.run_for(25s);
  for (const auto& daemon : ring.daemons) EXPECT_EQ(daemon->records(ring.now).records.size(), 2U);
}

}  // namespace
}  // namespace weft::cluster
