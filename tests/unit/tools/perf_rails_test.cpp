#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include <gmock/gmock.h>

#include "tools/perf/culprits.hpp"
#include "tools/perf/report.hpp"

namespace weft::perf {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Hosts a, b, c and so on, whose tests reach 97% of the slower link unless `gbps` says otherwise.
class PerfRails : public testing::Test {
 protected:
  void make_hosts(int count, int rails) {
    for (int host = 0; host < count; ++host) {
      const std::string name(1, static_cast<char>('a' + host));
      names.push_back(name);
      hosts[name] = {.name = name};
      for (int rail = 0; rail < rails; ++rail) {
        hosts[name].ports.push_back({.adapter = "mlx5_" + std::to_string(rail),
                                     .number = PortNumber{1},
                                     .active = true,
                                     .mtu = Mtu::b4096,
                                     .rate = Rate{100'000},
                                     .gids = {{}},
                                     .pkeys = {PKey{0xFFFF}},
                                     .node = static_cast<Guid>(0x100 * host + rail)});
      }
    }
  }

  Result run(const std::string& from, const std::string& to, const std::optional<Rail>& rail) {
    const Path path = choose_path(hosts.at(from), hosts.at(to), {.rail = rail});
    const std::lock_guard lock{mutex};
    const std::string ends =
        from + path.client.port.adapter.back() + to + path.server.port.adapter.back();  // "a0b0"
    tested.push_back(ends);
    const double figure = gbps(ends).value_or(0.97 * in_gbps(path.rate()));
    if (figure == 0) throw Error{{"unreachable", ends, "not even one byte gets through"}};
    return {test, path, {static_cast<std::uint64_t>(figure * 1e6), 1}};
  }

  PairReport pair(Coverage coverage = Coverage::all_ports) {
    return test_pair(
        {hosts["a"], hosts["b"], {test}, {}, coverage, least_gbps, cables},
        [&](const perf::Test&, const Rail& rail) { return run("a", "b", rail); },
        [](const std::string&) {});
  }

  Matrix matrix(std::vector<std::string> rails = {}) {
    const auto greet = [&](const std::string& host) {
      return Hello{hosts.at(host), "", host == old_host ? std::nullopt : std::optional{true}};
    };
    const auto order = [&](const auto& from, const auto& to, const std::optional<Rail>& rail) {
      EXPECT_FALSE(from == old_host && rail);
      return run(from, to, rail);
    };
    return run_matrix({.test = test,
                       .hosts = names,
                       .least_gbps = least_gbps,
                       .rails = std::move(rails),
                       .cables = cables},
                      {greet, order},
                      [&](const std::string& doing) { in_round = doing.starts_with("Round"); });
  }

  // "a1b0" is a cable from a's mlx5_1 to b's mlx5_0. All have the same prefix and SM LID.
  void lay_cables(std::initializer_list<std::string> all) {
    for (const std::string& ends : all) {
      DirectCable& cable = cables.emplace_back(DirectCable{ends});
      for (const std::size_t end : {0, 1}) {
        RdmaPort& port = hosts[ends.substr(2 * end, 1)].ports.at(ends[2 * end + 1] - '0');
        port.gids[0].gid.interface_id = raw(*port.node) + 1;
        cable.ports.at(end) = Guid{port.gids[0].gid.interface_id};
      }
    }
  }

  void set_rate_of(const std::string& port, double figure) {
    gbps = [=](const std::string& ends) {
      return ends.find(port) == std::string::npos ? std::nullopt : std::optional{figure};
    };
  }

  const perf::Test test{.size = 125};
  std::vector<std::string> names;
  std::map<std::string, HostPorts> hosts;
  std::vector<DirectCable> cables;
  std::string old_host;
  std::optional<double> least_gbps;
  std::function<std::optional<double>(const std::string&)> gbps = [](auto&) {
    return std::nullopt;
  };
  std::vector<std::string> tested;
  bool in_round{};
  std::mutex mutex;
};

std::vector<std::string> blame_in(const std::vector<Problem>& problems) {
  std::vector<std::string> lines;
  lines.reserve(problems.size());
  for (const Problem& each : problems) lines.push_back(to_string(each.code) + " " + each.place);
  return lines;
}

std::string printed_by(const std::function<void(Console&)>& print) {
  char* buffer = nullptr;
  std::size_t size = 0;
  std::FILE* file = open_memstream(&buffer, &size);
  Console console{file, file};
  print(console);
  std::fclose(file);
  std::string text{buffer, size};
  std::free(buffer);
  return text;
}

TEST_F(PerfRails, APairIsTestedOnEachAndASlowOneIsNamedAfterARetest) {
  make_hosts(2, 3);
  std::ranges::reverse(hosts["b"].ports);
  hosts["b"].ports[0].rate = Rate{50'000};

  const PairReport found = pair();

  EXPECT_THAT(tested, ElementsAre("a0b0", "a1b1", "a2b2", "a2b2"));
  ASSERT_THAT(blame_in(found.problems),
              ElementsAre("slow-rail a mlx5_2 port 1 to b mlx5_2 port 1"));
  EXPECT_THAT(found.problems[0].cure, HasSubstr("The link of b mlx5_2 port 1 runs at 50 Gb/s"));
  EXPECT_EQ(found.problems[0].ports.at(1).node, Guid{0x102});
  EXPECT_TRUE(found.passed);
  EXPECT_THAT(printed_by([&](Console& console) { report(found, false, console); }),
              HasSubstr("3 rails: 1 slow, 0 failed."));
  least_gbps = 90;
  EXPECT_FALSE(pair().passed);
  EXPECT_EQ(pair(Coverage::best_path).rails.size(), 1U);
}

TEST_F(PerfRails, OfARingAreItsCablesAndASlowOneIsNamed) {
  make_hosts(4, 3);
  lay_cables({"a0b2", "b0c0", "c1d0", "d2a1"});
  hosts["a"].ports[2].active = false;  // a spare
  set_rate_of("b0", 20);

  const Matrix found = matrix();

  EXPECT_THAT(std::set(tested.begin(), tested.end()),
              ElementsAre("a0b2", "a1d2", "b0c0", "b2a0", "c0b0", "c1d0", "d0c1", "d2a1"));
  EXPECT_THAT(found.down_rails, IsEmpty());
  EXPECT_THAT(blame_in(find_culprits(found)), ElementsAre("slow-cable b0c0"));
  EXPECT_THAT(printed_by([&](Console& console) { report(found, {}, false, console); }),
              testing::ContainsRegex("a +mlx5_0 port 1 +b +mlx5_2 port 1 +100 Gb/s +97.00 +97.00"));
}

TEST_F(PerfRails, OfARingLeaveOutACableThatIsDownAndNameIt) {
  make_hosts(3, 2);
  lay_cables({"a0b1", "b0c0", "c1a1"});
  hosts["b"].ports[0].active = hosts["c"].ports[0].active = false;

  EXPECT_THAT(blame_in(matrix().down_rails), ElementsAre("dead-rail b0c0"));
  EXPECT_THAT(tested, testing::UnorderedElementsAre("a0b1", "b1a0", "a1c1", "c1a1"));
}

TEST_F(PerfRails, OfTwoHostsOfARingAreOnlyTheCablesBetweenThem) {
  make_hosts(3, 2);
  lay_cables({"a1b0", "b1c0", "c1a0"});
  EXPECT_TRUE(pair().passed);
  EXPECT_THAT(tested, ElementsAre("a1b0"));

  cables.erase(cables.begin());
  EXPECT_THAT([&] { pair(); }, testing::ThrowsMessage<Error>(HasSubstr("have no cable between")));
}

TEST_F(PerfRails, OfAPairAreNotBlamedForOneBadTestOrForTheirDesign) {
  make_hosts(2, 4);
  for (auto& [name, host] : hosts) {
    host.ports[2].rate = Rate{25'000};
    host.ports[3].active = false;
  }
  gbps = [&](auto&) { return tested.size() == 1 ? std::optional{40.0} : std::nullopt; };

  const PairReport found = pair();

  EXPECT_THAT(found.problems, IsEmpty());
  EXPECT_TRUE(found.passed && found.rails.at(0).retested);
  EXPECT_EQ(found.untested.size(), 2U);
  EXPECT_THAT(find_culprits(matrix()), IsEmpty());
}

TEST_F(PerfRails, OfAPairAreDeadIfDownOnOneSideOrSilent) {
  make_hosts(2, 3);
  hosts["b"].ports[1].active = false;
  set_rate_of("b2", 0);

  const PairReport found = pair();

  EXPECT_THAT(tested, ElementsAre("a0b0", "a1b0", "a2b2"));
  EXPECT_THAT(
      blame_in(found.problems),
      ElementsAre("dead-rail b mlx5_1 port 1", "dead-rail a mlx5_2 port 1 to b mlx5_2 port 1"));
  EXPECT_FALSE(found.passed);
}

TEST_F(PerfRails, OfUnlikeHostsMayLeadToOtherSubnets) {
  make_hosts(2, 3);
  hosts["a"].ports.resize(1);
  set_rate_of("b0", 0);

  const PairReport found = pair();

  EXPECT_THAT(tested, ElementsAre("a0b0", "a0b1", "a0b2"));
  EXPECT_TRUE(found.passed);
  EXPECT_EQ(found.untested.at(0).port.adapter, "mlx5_0");
  set_rate_of("a0", 0);
  EXPECT_FALSE(pair().passed);
}

TEST_F(PerfRails, PairsThatOnlySharedACablePassTheMinimum) {
  make_hosts(20, 1);
  least_gbps = 90;
  gbps = [&](const std::string& ends) {
    return in_round && (ends[0] + ends[2]) % 19 == 0 ? std::optional{48.0} : std::nullopt;
  };

  const Matrix found = matrix();

  EXPECT_EQ(std::ranges::count_if(found.cells, &Cell::retested), 20);
  EXPECT_TRUE(std::ranges::none_of(found.cells, &Cell::is_bad));
  EXPECT_EQ(tested.size(), 380U + 20);
  const std::string text = printed_by([&](Console& console) { report(found, {}, false, console); });
  EXPECT_THAT(text, HasSubstr("20 pairs passed only when retested"));
  EXPECT_THAT(text,
              testing::ContainsRegex("mlx5_0 port 1 +all hosts +mlx5_0 port 1 .* InfiniBand"));
}

TEST_F(PerfRails, RetestsOfAPortEndOnceItIsProvenSlow) {
  make_hosts(12, 1);
  set_rate_of("c0", 40);

  EXPECT_THAT(blame_in(find_culprits(matrix())), ElementsAre("slow-host c"));
  EXPECT_EQ(tested.size(), 132U + 10);
}

TEST_F(PerfRails, AMatrixNamesThePortOrTheWholeRail) {
  make_hosts(4, 3);
  const auto blame_with = [&](const std::string& port, double figure) {
    set_rate_of(port, figure);
    return blame_in(find_culprits(matrix()));
  };

  EXPECT_THAT(blame_with("none", 0), IsEmpty());
  EXPECT_EQ(std::set(tested.begin(), tested.end()).size(), 12U * 3);
  EXPECT_THAT(blame_with("c1", 40), ElementsAre("slow-rail c mlx5_1 port 1"));
  EXPECT_THAT(blame_with("c1", 0), ElementsAre("dead-rail c mlx5_1 port 1"));
  EXPECT_THAT(blame_with("c", 40), ElementsAre("slow-host c"));
  EXPECT_THAT(blame_with("2", 40), ElementsAre("slow-rail the rail of every host's mlx5_2 port 1"));
  EXPECT_TRUE(std::ranges::none_of(matrix({"mlx5_0", "mlx5_1:1"}).cells, &Cell::is_bad));
  names.resize(2);
  EXPECT_THAT(blame_with("b1", 40), ElementsAre("slow-rail a mlx5_1 port 1 and b mlx5_1 port 1"));
}

TEST_F(PerfRails, AMatrixTellsADownPortFromASpareAndPutsUpWithAnOldServer) {
  make_hosts(4, 3);
  hosts["b"].ports[1].active = false;
  for (const char* host : {"b", "c", "d"}) hosts[host].ports[2].active = false;
  old_host = "d";

  const Matrix found = matrix();

  EXPECT_THAT(blame_in(found.down_rails), ElementsAre("dead-rail b mlx5_1 port 1"));
  EXPECT_THAT(found.one_rail_senders, ElementsAre("d"));
  EXPECT_EQ(found.untested.size(), 4U);
  EXPECT_TRUE(std::ranges::none_of(found.cells, &Cell::is_bad));
  old_host = "b";
  EXPECT_THAT(matrix().one_rail_senders, IsEmpty());
}

}  // namespace
}  // namespace weft::perf
