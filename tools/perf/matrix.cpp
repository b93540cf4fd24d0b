#include "tools/perf/matrix.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <iterator>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <tuple>

#include "tools/perf/client.hpp"
#include "tools/perf/slowness.hpp"

namespace weft::perf {
namespace {

// Each job holds a socket, and a process may usually open 1,024 files.
constexpr std::size_t most_at_once = 256;
// A port that is bad alone this often, and never good, needs no more retests.
constexpr unsigned enough_retests = 10;

// Returns the problem that stopped each job, if one did.
std::vector<std::optional<Problem>> in_parallel(std::size_t count,
                                                const std::function<void(std::size_t)>& job) {
  std::vector<std::optional<Problem>> problems(count);
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        job(index);
      } catch (const Error& error) {
        problems[index] = error.problem();
      }
    }
  };
  std::vector<std::jthread> workers;
  while (workers.size() < std::min(count, most_at_once)) workers.emplace_back(work);
  workers.clear();
  return problems;
}

class MatrixRun {
 public:
  MatrixRun(const MatrixPlan& plan, const Servers& servers, const Progress& progress)
      : plan_{plan}, servers_{servers}, progress_{progress}, matrix_{plan.test, plan.hosts} {}

  Matrix run() {
    const std::vector<std::size_t> present = greet_hosts();
    matrix_.by_cable = find_cables(present);
    const std::vector<Round> rounds = matrix_.by_cable ? rounds_of_cables() : rounds_of(present);
    for (std::size_t number = 0; number < rounds.size(); ++number) {
      progress_(fmt::format("Round {} of {}", number + 1, rounds.size()));
      run_round(rounds[number]);
    }
    std::ranges::sort(matrix_.cells, {},
                      [](const Cell& cell) { return std::tie(cell.pair, cell.rail); });
    retest_bad_cells();
    for (const std::size_t host : too_old_) matrix_.one_rail_senders.push_back(plan_.hosts[host]);
    if (plan_.coverage != Coverage::best_path) list_other_ports();
    return std::move(matrix_);
  }

 private:
  using HostPort = std::pair<std::size_t, PortName>;

  struct Tally {
    bool ever_good{};
    unsigned bad_alone{};
  };

  std::vector<std::size_t> greet_hosts() {
    std::vector<Hello> hellos(plan_.hosts.size());
    matrix_.absent = in_parallel(hellos.size(), [&](std::size_t host) {
      hellos[host] = servers_.greet(plan_.hosts[host]);
      hellos[host].host.name = plan_.hosts[host];
      keep_rails(hellos[host].host, plan_.rails);
    });
    std::vector<std::size_t> present;
    for (std::size_t host = 0; host < hellos.size(); ++host) {
      if (!matrix_.absent[host]) present.push_back(host);
      knows_rails_.push_back(hellos[host].knows_rails.has_value());
      matrix_.ports.push_back(std::move(hellos[host].host));
    }
    return present;
  }

  [[nodiscard]] std::vector<Round> rounds_of(const std::vector<std::size_t>& present) const {
    std::vector<Round> rounds = plan_.ring ? ring_pairs(present.size()) : all_pairs(present.size());
    for (Round& round : rounds) {
      for (Pair& pair : round) pair = {present[pair.from], present[pair.to]};
    }
    return rounds;
  }

  // False unless the hosts are those of the switchless cluster.
  bool find_cables(const std::vector<std::size_t>& present) {
    const auto is_member = [&](std::size_t host) {
      return has_end_of(matrix_.ports[host], plan_.cables);
    };
    if (!std::ranges::all_of(present, is_member)) return false;
    for (const std::size_t from : present) {
      for (const std::size_t to : present) {
        if (from >= to) continue;
        for (const auto& [rail, cable] : rails_between(matrix_.ports[from], matrix_.ports[to],
                                                       plan_.cables, matrix_.down_rails)) {
          add_cable({from, to}, rail, cable);
          if (!plan_.ring) add_cable({to, from}, {rail.server, rail.client}, cable);
          if (plan_.coverage == Coverage::best_path) break;
        }
      }
    }
    return !plan_.cables.empty();
  }

  void add_cable(Pair pair, const Rail& rail, const std::string& cable) {
    if (knows_rails_[pair.from]) {
      cabled_cells_[pair].push_back({.pair = pair, .rail = rail, .cables = {cable}});
    } else {
      too_old_.insert(pair.from);
      cabled_cells_[pair] = {{pair}};
    }
  }

  [[nodiscard]] std::vector<Round> rounds_of_cables() const {
    std::vector<Round> rounds;
    for (const auto& entry : cabled_cells_) {
      const Pair pair = entry.first;
      const auto shares_a_host = [&](Pair other) {
        return other.from == pair.from || other.from == pair.to || other.to == pair.from ||
               other.to == pair.to;
      };
      const auto free = std::ranges::find_if(
          rounds, [&](const Round& round) { return std::ranges::none_of(round, shares_a_host); });
      (free == rounds.end() ? rounds.emplace_back() : *free).push_back(pair);
    }
    return rounds;
  }

  std::vector<Cell> cells_for(Pair pair) {
    if (matrix_.by_cable) return cabled_cells_.at(pair);
    std::vector<PlannedRail> rails;
    try {
      rails = plan_rails(matrix_.ports[pair.from], matrix_.ports[pair.to], plan_.constraints,
                         plan_.coverage);
    } catch (const Error& error) {
      if (!plan_.rails.empty()) return {{.pair = pair, .problem = error.problem()}};
      // The sender may still find a path: whether rdma_cm has one depends on who connects.
    }
    if (rails.size() <= 1 && plan_.rails.empty()) return {{pair}};
    if (!knows_rails_[pair.from]) {
      const auto from_another_port = [&](const PlannedRail& rail) {
        return rail.path.client.port.name() != rails.front().path.client.port.name();
      };
      if (!plan_.rails.empty() || std::ranges::any_of(rails, from_another_port)) {
        too_old_.insert(pair.from);
      }
      return {{pair}};
    }
    std::vector<Cell> cells;
    cells.reserve(rails.size());
    for (const PlannedRail& rail : rails) cells.push_back({pair, rail.path.rail(), rail.guessed});
    return cells;
  }

  // A pair's rails take turns, because two ports may share a PCIe slot.
  void run_round(const Round& round) {
    std::vector<std::vector<Cell>> pairs;
    for (const Pair pair : round) pairs.push_back(cells_for(pair));
    in_parallel(pairs.size(), [&](std::size_t index) {
      for (Cell& cell : pairs[index]) {
        if (!cell.problem) measure(cell);
      }
    });
    const auto is_wrong_guess = [](const Cell& cell) {
      return cell.guessed && cell.problem && is_no_contact(*cell.problem);
    };
    for (std::vector<Cell>& cells : pairs) {
      if (!std::ranges::all_of(cells, is_wrong_guess)) std::erase_if(cells, is_wrong_guess);
      std::ranges::move(cells, std::back_inserter(matrix_.cells));
    }
  }

  void measure(Cell& cell) const {
    try {
      cell.result =
          servers_.order(plan_.hosts[cell.pair.from], plan_.hosts[cell.pair.to], cell.rail);
      cell.problem.reset();
    } catch (const Error& error) {
      cell.result.reset();
      cell.problem = error.problem();
    }
  }

  // Pairs of one round can share a cable even in a healthy tree, and then share its rate.
  void retest_bad_cells() {
    std::vector<const Result*> results;
    for (const Cell& cell : matrix_.cells) {
      if (cell.result) results.push_back(&*cell.result);
    }
    const SlowRule rule{results, plan_.least_gbps};
    std::vector<Cell*> waiting;
    for (Cell& cell : matrix_.cells) {
      cell.slow = cell.result && rule.is_slow(*cell.result);
      if (!cell.is_bad()) tally(cell);
      if (may_be_congestion(cell)) waiting.push_back(&cell);
    }
    // So that pairs which shared a cable are unlikely to meet again.
    std::ranges::shuffle(waiting, std::minstd_rand{static_cast<unsigned>(waiting.size())});
    const auto retest = [&](Cell& cell) {
      measure(cell);
      cell.retested = true;
      cell.slow = cell.result && rule.is_slow(*cell.result);
    };
    while (!waiting.empty()) {
      progress_(fmt::format("Retesting slow pairs, {} left", waiting.size()));
      // To save time, a few go together first. One that passes in company would pass alone.
      const std::vector<Cell*> few = take_few(waiting);
      if (few.size() > 1) in_parallel(few.size(), [&](std::size_t at) { retest(*few[at]); });
      for (Cell* cell : few) {
        if (cell->is_bad()) retest(*cell);
        tally(*cell);
      }
    }
  }

  static bool may_be_congestion(const Cell& cell) {
    return cell.slow || (cell.problem && is_finding(*cell.problem));
  }

  // One for every 16 hosts, with no host twice.
  std::vector<Cell*> take_few(std::vector<Cell*>& waiting) {
    std::vector<Cell*> few;
    std::set<std::size_t> busy;
    while (!waiting.empty() && few.size() <= plan_.hosts.size() / 16) {
      Cell* cell = waiting.back();
      if (busy.contains(cell->pair.from) || busy.contains(cell->pair.to)) break;
      waiting.pop_back();
      const auto is_proven_bad = [&](const HostPort& end) {
        return !tallies_[end].ever_good && tallies_[end].bad_alone >= enough_retests;
      };
      if (std::ranges::any_of(ends_of(*cell), is_proven_bad)) continue;
      busy.insert({cell->pair.from, cell->pair.to});
      few.push_back(cell);
    }
    return few;
  }

  static std::array<HostPort, 2> ends_of(const Cell& cell) {
    const Rail rail = cell.ports().value_or(Rail{});
    return {{{cell.pair.from, rail.client}, {cell.pair.to, rail.server}}};
  }

  void tally(const Cell& cell) {
    for (const HostPort& end : ends_of(cell)) {
      if (cell.is_bad()) {
        ++tallies_[end].bad_alone;
      } else {
        tallies_[end].ever_good = true;
      }
    }
  }

  void list_other_ports() {
    std::vector<std::set<PortName>> used(plan_.hosts.size());
    std::set<Transport> transports;
    for (const Cell& cell : matrix_.cells) {
      if (cell.result) transports.insert(cell.result->path.client.port.transport);
      for (const auto& [host, port] : ends_of(cell)) used[host].insert(port);
    }
    const Transport best = transports.empty() ? Transport::infiniband : *transports.begin();
    if (!matrix_.by_cable) matrix_.down_rails = find_down_rails(matrix_.ports, best);
    for (std::size_t host = 0; host < used.size(); ++host) {
      if (!matrix_.absent[host])
        add_untested(matrix_.untested, matrix_.ports[host], best, used[host]);
    }
  }

  const MatrixPlan& plan_;
  const Servers& servers_;
  const Progress& progress_;
  Matrix matrix_;
  std::vector<bool> knows_rails_;
  std::set<std::size_t> too_old_;
  std::map<Pair, std::vector<Cell>> cabled_cells_;
  std::map<HostPort, Tally> tallies_;
};

}  // namespace

// A round-robin tournament: the last host stays and the others rotate. With an odd number of hosts,
// one is idle in each round.
std::vector<Round> all_pairs(std::size_t hosts) {
  std::vector<Round> rounds;
  if (hosts < 2) return rounds;
  const std::size_t turning = hosts % 2 == 0 ? hosts - 1 : hosts;
  for (std::size_t turn = 0; turn < turning; ++turn) {
    Round there;
    if (turning < hosts) there.push_back({turn, turning});
    for (std::size_t step = 1; step <= turning / 2; ++step) {
      there.push_back({(turn + step) % turning, (turn + turning - step) % turning});
    }
    rounds.push_back(there);
    for (Pair& pair : there) std::swap(pair.from, pair.to);
    rounds.push_back(there);
  }
  return rounds;
}

std::vector<Round> ring_pairs(std::size_t hosts) {
  if (hosts < 2) return {};
  std::vector<Round> rounds(2 + hosts % 2);
  for (std::size_t from = 0; from < hosts; ++from) {
    const bool odd_one_out = hosts % 2 == 1 && from == hosts - 1;
    rounds[odd_one_out ? 2 : from % 2].push_back({from, (from + 1) % hosts});
  }
  return rounds;
}

Matrix run_matrix(const MatrixPlan& plan, const Servers& servers, const Progress& progress) {
  return MatrixRun{plan, servers, progress}.run();
}

}  // namespace weft::perf
