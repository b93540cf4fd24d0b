#include <csignal>
#include <fstream>
#include <thread>

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/names.hpp"
#include "history/incidents.hpp"
#include "tests/unit/history/rig.hpp"

namespace weft::history {
namespace {

using mad::Counter;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr WallTime day0 = test::HistoryRig::midnight;

struct History : testing::Test, test::HistoryRig {
  const PortKey uplink = site.port_toward("leaf1", "spine1");

  [[nodiscard]] std::vector<Period> gaps(Period period) const {
    return gaps_in(period, Reader{path}.watches(), wall);
  }
  [[nodiscard]] double seconds_known() const { return read(uplink, {day0, wall}).traffic.seconds; }
  void report(Code code, std::optional<bool> cleared = {}, Severity severity = Severity::warning) {
    backlog.events.push_back({wall, severity, subnet, {code, "here", "", "", {uplink}}, cleared});
    if (cleared == false) open_findings.insert(finding_key(backlog.events.back().what));
    write();
  }
  void overwrite(std::streamoff offset, std::size_t size) const {
    std::fstream{path, std::ios::in | std::ios::out}.seekp(offset) << std::string(size, '\x7F');
  }
};

TEST_F(History, CountsEachSampleOnceWhicheverTierHoldsIt) {
  run(3h + 7min, 1min);
  for (const std::size_t steps : {2, 10, 40, 200}) {
    const PastPort port = read(uplink, {day0, wall}, steps);
    EXPECT_EQ(port.traffic.sent, 187 * 60e9) << steps;
    EXPECT_EQ(port.traffic.seconds, 187 * 60) << steps;
    for (const Step& step : port.steps) EXPECT_NEAR(*step.traffic.send_rate(), 1e9, 1e3);
  }
  EXPECT_EQ(read(uplink, {day0 + 52min, day0 + 2h + 3min}).traffic.received, 71 * 60e9);
  EXPECT_THAT(gaps({day0, wall}), IsEmpty());
}

TEST_F(History, ThinsTrafficWithAgeButKeepsTheMinuteOfAnError) {
  run(2h + 10min, 1min);
  add(uplink, Counter::symbol_errors, 40'000);
  add(uplink, Counter::transmit_wait, 600);
  run(50min, 1min);
  run(20 * 24h, 6h);

  const Period night{day0 + 2h + 5min, day0 + 2h + 35min};
  const PastPort port = read(uplink, night);
  EXPECT_EQ(port.errors[raw(Counter::symbol_errors)], 40'000);
  EXPECT_EQ(port.errors_time, (Period{day0 + 2h + 10min, day0 + 2h + 11min}));
  EXPECT_EQ(port.traffic.waited, 300);  // half of its hour's
  EXPECT_EQ(port.traffic.send_rate(), 1e9);
  EXPECT_EQ(read(night).divided, 1h);
  EXPECT_EQ(read(uplink, {day0 + 2h + 11min, day0 + 3h}).all_errors(), 0);

  run(12 * 24h, 6h);
  EXPECT_THAT(read(night).ports, IsEmpty());
  EXPECT_THAT(gaps({day0, wall}), ElementsAre(Period{day0, wall - 31 * 24h - 6h}));
}

TEST_F(History, ShowsASilentPortAndAStoppedDaemonAsGaps) {
  run(2min, 1min);
  silent = {uplink};
  run(3min, 1min);
  silent = {};
  run(2min, 1min);
  wall += 2min;
  restart();
  run(1min, 1min);

  std::string rates;
  for (const Step& step : read(uplink, {day0, wall}, 10).steps) {
    rates += step.traffic.send_rate() ? std::to_string(int(*step.traffic.send_rate() / 1e9)) : "-";
  }
  EXPECT_EQ(rates, "11----1--1");
  EXPECT_THAT(gaps({day0, wall}), ElementsAre(Period{day0 + 7min, day0 + 9min}));
}

TEST_F(History, KeepsItsRatesAndItsPastWhenTheClockJumps) {
  run(2h, 5min);
  wall += 3650 * 24h;
  run(1h, 5min);
  EXPECT_EQ(read(uplink, {day0, day0 + 2h}).traffic.sent, 7200e9);
  EXPECT_EQ(read(uplink, {day0, wall}).traffic.send_rate(), 1e9);

  wall = day0 + 1h;
  run(2h, 5min);
  const PastPort port = read(uplink, {day0, wall}, 12);
  EXPECT_EQ(port.traffic.seconds, 4 * 3600);
  for (const Step& step : port.steps) EXPECT_NEAR(*step.traffic.send_rate(), 1e9, 1e3);
}

TEST_F(History, SaysThatASaturatedCounterHidesErrors) {
  counters[uplink][Counter::symbol_errors] = {65535, true};
  run(2min, 1min);
  EXPECT_TRUE(read(uplink, {day0 + 1min, wall}).saturated);
}

TEST_F(History, KeepsTheNamesOfWhatHasLeft) {
  const PortKey host = site.port_toward("node00001 mlx5_0", "leaf1");
  run(1h, 30min);
  site.switch_off(host.node);
  run(30 * 24h, 24h);

  Draft draft;
  Reader{path}.add_nodes(draft);
  const Fabric known = draft.build();
  EXPECT_EQ(cable_name(known, known.find_port(host).value()), "node00001 mlx5_0 <-> leaf1 port 1");
  EXPECT_EQ(read(host, {day0, wall}).traffic.seconds, 3600);

  run(5 * 24h, 24h);
  Draft later;
  Reader{path}.add_nodes(later);
  EXPECT_EQ(later.find(host.node), nullptr);
}

TEST_F(History, CountsASubnetOnceThatTwoLocalPortsWatch) {
  for (int i = 0; i < 5; ++i) {
    add(uplink, Counter::symbol_errors, 1);
    sample(1min);
    backlog.samples.push_back({"mlx5_1:1", backlog.samples.back().sample, wall});
  }
  write();
  EXPECT_EQ(read(uplink, {day0, wall}).all_errors(), 5);
}

TEST(SmallHistory, StaysWithinItsSizeAndKeepsOldHoursThroughAFloodOfErrors) {
  test::HistoryRig rig{"fat2 8 4 8"};
  rig.limits.bytes = (2 << 20) + (400 << 10);
  for (int i = 0; i < 300; ++i) {
    for (const auto& [port, values] : rig.counters) rig.add(port, Counter::symbol_errors, 1000);
    rig.sample(1min);
  }
  rig.write();
  EXPECT_LE(std::filesystem::file_size(rig.path), 400 << 10);
  const PastPort port = rig.read(rig.site.port_toward("leaf1", "spine1"), {day0, rig.wall});
  EXPECT_EQ(port.all_errors(), 300'000);
  EXPECT_EQ(port.traffic.sent, 300 * 60e9);
}

TEST_F(History, LosesAtMostTheLastSampleWhenTheWriterIsKilled) {
  write();
  for (int round = 0; round < 10; ++round) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const pid_t child = ::fork();
    while (child == 0) {
      run(1min, 1min);
      if (::write(ends[1], "+", 1) != 1) ::_exit(1);
    }
    ::close(ends[1]);
    char byte{};
    int written = static_cast<int>(::read(ends[0], &byte, 1));
    std::this_thread::sleep_for(round * 730us);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    while (::read(ends[0], &byte, 1) == 1) ++written;
    ::close(ends[0]);

    const double minutes = read(uplink, {wall, wall + 24h}).traffic.seconds / 60;
    EXPECT_TRUE(minutes == written || minutes == written + 1) << minutes << " of " << written;
    wall += 24h;
    restart();
    write();
  }
  EXPECT_THAT(reports, IsEmpty());
}

TEST_F(History, IsReadAfterAWriterWasKilledWithOnlyTheHeaderOfItsLogWritten) {
  run(5min, 1min);
  restart();
  {
    Database writer{path, Database::Access::write};
    writer.execute("PRAGMA wal_checkpoint(TRUNCATE); CREATE TABLE unfinished (x)");
    for (const char* part : {"", "-wal", "-shm"})
      std::filesystem::copy_file(path + part, folder + "/killed.db" + part);
  }
  path = folder + "/killed.db";
  std::filesystem::resize_file(path + "-wal", 32);
  EXPECT_EQ(seconds_known(), 300);
}

TEST_F(History, KeepsAllButTheLastSampleWhenTheFileCannotGrow) {
  run(10min, 1min);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const rlimit tight{std::filesystem::file_size(path), usual.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &tight);
  int minutes = 10;
  std::string code;
  try {
    for (; minutes < 1000; ++minutes) run(1min, 1min);
  } catch (const Error& error) {
    code = to_string(error.problem().code);
  }
  const double known_meanwhile = seconds_known();
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(code, "history-not-saved");
  EXPECT_EQ(known_meanwhile, minutes * 60);
  backlog.samples.clear();
  run(5min, 1min);
  EXPECT_EQ(seconds_known(), (minutes + 5) * 60);
  EXPECT_THAT(reports, IsEmpty());
}

TEST_F(History, SetsADamagedFileAsideAndGoesOn) {
  for (const std::streamoff offset : {0, 4096, 8192, 40960}) {
    run(30min, 1min);
    overwrite(offset, 4096);
    restart();
    run(2min, 1min);
    ASSERT_EQ(reports.size(), 1) << offset;
    EXPECT_EQ(reports.front().what.code, "history-damaged");
    EXPECT_TRUE(std::filesystem::remove(path + ".set-aside"));
    EXPECT_EQ(seconds_known(), 120);
    reports.clear();
  }
}

TEST_F(History, TakesEachEventThatItMissedOnceFromTheEventFile) {
  const auto log = [&](Code code, std::optional<bool> cleared = {}) {
    wall += 1s;
    const control::PastEvent event{
        wall, Severity::warning, subnet, {code, "é", "", "", {uplink}}, cleared};
    std::ofstream{folder + "/events.jsonl", std::ios::app} << encode(event) << "{\"cut short\n";
    return event;
  };
  const auto stored = [&] {
    std::string codes;
    for (const control::PastEvent& event : Reader{path}.events(all_time, Severity::info, {})) {
      codes += to_string(event.what.code) + ' ';
    }
    return codes;
  };
  log("link-slow", false);
  log("link-bounced");
  wall += 40 * 24h;
  backlog.events = {log("started")};
  const control::PastEvent still_waiting = log("link-down");
  write();
  backlog.events = {still_waiting};
  write();
  EXPECT_EQ(stored(), "link-slow started link-down ");

  log("link-up");
  restart();
  write();
  EXPECT_EQ(stored(), "link-slow started link-down link-up ");
  overwrite(0, 100);
  run(1min, 1min);
  EXPECT_EQ(stored(), "link-slow started link-down link-up ");
}

TEST_F(History, LeavesOutARecordWhoseBytesHaveChanged) {
  run(3min, 1min);
  Database{path, Database::Access::write}.execute(
      "UPDATE records SET ports = CAST(x'01' || substr(ports, 2) AS BLOB) WHERE id = 2");
  EXPECT_EQ(read({day0, wall}).damaged_records, 1);
  EXPECT_EQ(seconds_known(), 120);
}

TEST_F(History, LeavesTheFileOfALaterVersionAlone) {
  write();
  Database{path, Database::Access::write}.execute("PRAGMA user_version = 2");
  const auto is_too_new = testing::ThrowsMessage<Error>(testing::HasSubstr("has format 2"));
  EXPECT_THAT([&] { run(1min, 1min); }, is_too_new);
  EXPECT_THAT([&] { Reader{path}; }, is_too_new);
}

TEST_F(History, TellsFromWhenToWhenAFaultLastedAndKeepsAnOpenOnePastItsAge) {
  const auto told = [&](Period period) {
    std::vector<std::string> lines;
    for (const Incident& one : incidents_in(period, Reader{path}.events_for_incidents(period))) {
      lines.push_back(fmt::format("{} {}-{} x{}", one.finding.what.code, (one.since - day0) / 1h,
                                  one.until ? (*one.until - day0) / 1h : -1, one.count));
    }
    return lines;
  };
  report("link-slow", false);
  for (int i = 0; i < 2; ++i) {
    run(1h, 1h);
    report("link-errors", false, Severity::error);
    report("link-down");
    run(1h, 1h);
    report("link-up", {}, Severity::info);
    run(1h, 1h);
    report("link-errors", true, Severity::info);
  }
  EXPECT_THAT(told({day0, wall}),
              ElementsAre("link-errors 1-6 x2", "link-slow 0--1 x1", "link-down 1-5 x2"));
  EXPECT_THAT(told({day0 + 130min, day0 + 140min}),
              ElementsAre("link-errors 1-3 x1", "link-slow 0--1 x1"));
  run(1h, 1h);
  report("link-avoided", {}, Severity::info);
  run(1h, 1h);
  report("link-retried", {}, Severity::info);
  report("link-down");
  EXPECT_THAT(told({day0 + 7h, wall}),
              ElementsAre("link-slow 0--1 x1", "link-down 8--1 x1", "link-avoided 7-8 x1"));
  EXPECT_THAT(told({wall + 1h, wall + 2h}), ElementsAre("link-slow 0--1 x1"));
  run(40 * 24h, 24h);
  EXPECT_THAT(told({day0, wall}), ElementsAre("link-slow 0--1 x1"));
}

TEST_F(History, EndsAFindingThatItsWatcherNoLongerHas) {
  const auto open = [&] {
    std::vector<std::string> codes;
    const Period last{wall - 1s, wall};
    for (const Incident& one : incidents_in(last, Reader{path}.events_for_incidents(last))) {
      codes.emplace_back(one.finding.what.code.text());
    }
    return codes;
  };
  report("link-errors", false);
  const std::string own_subnet = std::exchange(subnet, "mlx5_1:1");
  report("congestion", false);
  subnet = own_subnet;
  open_findings.clear();
  report("link-slow", false);
  run(1min, 15s);
  EXPECT_THAT(open(), ElementsAre("link-errors", "congestion", "link-slow"));
  run(5min, 15s);
  EXPECT_THAT(open(), ElementsAre("congestion", "link-slow"));
  EXPECT_EQ(Reader{path}.events({day0, wall}, Severity::info, {"link-errors"}).size(), 2);
}

}  // namespace
}  // namespace weft::history
