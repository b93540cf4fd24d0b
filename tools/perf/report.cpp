#include "tools/perf/report.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/perf/slowness.hpp"

namespace weft::perf {
namespace {

// Wider than this, a matrix is unreadable, and only its bad pairs are listed.
constexpr std::size_t widest_matrix = 24;
constexpr std::size_t most_listed = 20;

std::optional<double> link_share(const Result& result) {
  const double link_gbps = in_gbps(result.path.rate()) * (result.test.both_ways ? 2 : 1);
  return link_gbps > 0 ? std::optional{result.gbps() / link_gbps} : std::nullopt;
}

std::uint64_t messages_of(const Result& result) {
  return result.forward.messages + result.backward.messages;
}

std::string figure_text(double figure) {
  return figure < 1 ? fmt::format("{:.2g}", figure) : fmt::format("{:.2f}", figure);
}

std::string title_of(const Test& test) {
  std::string title = fmt::format("{} of {}", to_string(test.measure), to_string(test.operation));
  if (test.both_ways) title += ", both ways";
  if (test.queue_pairs > 1) title += fmt::format(", {} queue pairs", test.queue_pairs);
  return title;
}

// The rails of each pair.
std::vector<std::span<const Cell>> pairs_of(const Matrix& matrix) {
  std::vector<std::span<const Cell>> pairs;
  for (auto first = matrix.cells.begin(); first != matrix.cells.end();) {
    const auto end = std::find_if(first, matrix.cells.end(),
                                  [&](const Cell& cell) { return cell.pair != first->pair; });
    pairs.emplace_back(first, end);
    first = end;
  }
  return pairs;
}

const Cell& worst_of(std::span<const Cell> rails) {
  return *std::ranges::min_element(rails, {}, [](const Cell& cell) {
    return std::tuple{!cell.problem, !cell.slow, cell.result ? merit_of(*cell.result) : 0};
  });
}

// Text

std::string numa_text(const std::optional<NumaBinding>& numa) {
  if (!numa || numa->node < 0) return "";
  const char* how = numa->cpus     ? (numa->memory ? "" : " (CPUs only)")
                    : numa->memory ? " (memory only)"
                                   : " (not bound)";
  return fmt::format("NUMA node {}{}", numa->node, how);
}

std::string transport_text(const Path& path) {
  const Transport transport = path.client.port.transport;
  std::string text = fmt::format("{}, connected by {}", path.transport_name(),
                                 path.method == Method::cm ? "rdma_cm" : "TCP exchange");
  if (transport != Transport::iwarp) text += fmt::format(", MTU {}", path.mtu);
  if (transport == Transport::infiniband) text += fmt::format(", P_Key {}", path.partition());
  return text;
}

// A rail without results has a path, but nothing else to show.
Result first_result(const RailSweep& rail, const Test& test) {
  return rail.results.empty() ? Result{test, rail.path} : rail.results.front();
}

void print_path(const Result& result, Console& console) {
  const Path& path = result.path;
  const bool infiniband = path.client.port.transport == Transport::infiniband;
  console.line(
      {fmt::format("{} over {}", title_of(result.test), transport_text(path)), Style::strong});
  TextTable ends;
  for (const End* end : {&path.client, &path.server}) {
    const bool client = end == &path.client;
    std::vector<Styled> row{client ? "from" : "to",
                            end->name(),
                            infiniband ? fmt::format("LID {}", end->port.lid)
                                       : fmt::format("GID {} ({})", end->gid.index, end->gid.gid),
                            fmt::format("link {}", end->port.rate),
                            fmt::format("slot {}", end->port.slot.running),
                            numa_text((client ? result.forward : result.backward).numa)};
    ends.add(std::move(row));
  }
  console.print(ends, "  ");
  console.line();
}

void print_untested(const std::vector<UntestedPort>& ports, Console& console) {
  std::map<std::pair<PortName, bool>, std::vector<std::string>> hosts;
  for (const UntestedPort& each : ports) hosts[{each.port, each.active}].push_back(each.host);
  for (const auto& [key, names] : hosts) {
    console.line(fmt::format("Not tested: {} on {} ({}).", key.first.text(), some_of(names),
                             key.second ? "Active, but no path was found" : "not Active"));
  }
}

std::vector<std::string> headings_for(Measure measure) {
  if (measure == Measure::latency) {
    return {">BYTES", ">MIN us", ">MEDIAN us", ">99% us", ">99.9% us", ">MAX us"};
  }
  if (measure == Measure::integrity) return {">BYTES", ">MESSAGES", "CHECKED"};
  return {">BYTES", ">Gb/s", ">OF LINK", ">MESSAGES/s"};
}

std::vector<Styled> row_for(const Result& result) {
  std::vector<Styled> row{std::to_string(result.test.size)};
  if (result.test.measure == Measure::latency) {
    const Latency& us = result.forward.latency;
    for (const double value : {us.least, us.median, us.p99, us.p999, us.most}) {
      row.emplace_back(figure_text(value));
    }
  } else if (result.test.measure == Measure::integrity) {
    row.emplace_back(std::to_string(messages_of(result)));
    row.emplace_back("every byte right", Style::good);
  } else {
    const std::optional<double> share = link_share(result);
    row.emplace_back(figure_text(result.gbps()));
    row.emplace_back(share ? fmt::format("{:.1f}%", 100 * *share) : "unknown");
    row.emplace_back(fmt::format("{:.0f}", result.message_rate()));
  }
  return row;
}

void print_pair(const PairReport& pair, Console& console) {
  for (const RailSweep& rail : pair.rails) {
    if (&rail != &pair.rails.front()) console.line();
    print_path(first_result(rail, pair.test), console);
    TextTable table{headings_for(pair.test.measure)};
    for (const Result& result : rail.results) table.add(row_for(result));
    if (rail.results.empty()) {
      console.line({"No result.", Style::bad});
    } else {
      console.print(table);
    }
  }
  if (pair.rails.size() > 1 && !pair.error) {
    console.line();
    console.line(fmt::format("{}: {} slow, {} failed.", counted(pair.rails.size(), "rail"),
                             std::ranges::count_if(pair.rails, &RailSweep::slow),
                             std::ranges::count_if(pair.rails, &RailSweep::failed)));
  }
  print_untested(pair.untested, console);
}

Styled cell_text(const Cell& cell) {
  if (!cell.result) return {"failed", Style::bad};
  if (cell.result->test.measure == Measure::integrity) return {"right", Style::good};
  const std::string figure = figure_text(figure_of(*cell.result));
  return cell.slow ? Styled{"*" + figure, Style::warning} : Styled{figure};
}

TextTable grid_of(const Matrix& matrix) {
  TextTable grid{{"FROM \\ TO"}};
  for (std::size_t host = 0; host < matrix.hosts.size(); ++host) {
    grid.headings.push_back(fmt::format(">{}", host + 1));
    std::vector<Styled> row(matrix.hosts.size() + 1, {"-", Style::faint});
    row[0] = {fmt::format("{} {}", host + 1, matrix.hosts[host]),
              matrix.absent[host] ? Style::bad : Style::plain};
    grid.add(std::move(row));
  }
  for (const std::span<const Cell> rails : pairs_of(matrix)) {
    const Cell& cell = worst_of(rails);
    grid.rows[cell.pair.from][cell.pair.to + 1] = cell_text(cell);
  }
  return grid;
}

// One row for all the hosts that sent from a port of one name in the same way.
TextTable paths_of(const Matrix& matrix) {
  struct Use {
    std::set<std::size_t> hosts;
    std::set<std::string> targets;
    std::vector<const Cell*> cells;
  };
  std::map<std::tuple<PortName, std::string, Rate, std::string>, Use> uses;
  for (const Cell& cell : matrix.cells) {
    if (!cell.result) continue;
    const Path& path = cell.result->path;
    Use& use = uses[{path.client.port.name(), transport_text(path), path.client.port.rate,
                     numa_text(cell.result->forward.numa)}];
    use.hosts.insert(cell.pair.from);
    use.targets.insert(path.server.port.name().text());
    use.cells.push_back(&cell);
  }
  TextTable table{{"FROM", "ON", "TO", ">LINK", ">MEDIAN", ">WORST", "OVER"}};
  for (auto& [key, use] : uses) {
    const auto& [port, transport, rate, numa] = key;
    std::vector<std::string> hosts;
    for (const std::size_t host : use.hosts) hosts.push_back(matrix.hosts[host]);
    std::ranges::sort(use.cells, {}, [](const Cell* cell) { return merit_of(*cell->result); });
    table.add({port.text(), hosts.size() == matrix.hosts.size() ? "all hosts" : some_of(hosts, 2),
               some_of(std::vector(use.targets.begin(), use.targets.end()), 1),
               fmt::format("{}", rate), cell_text(*use.cells[use.cells.size() / 2]),
               cell_text(*use.cells.front()),
               numa.empty() ? transport : fmt::format("{}, {}", transport, numa)});
  }
  return table;
}

TextTable cables_of(const Matrix& matrix) {
  TextTable table{{"FROM", "ON", "TO", "ON", ">LINK", ">THERE", ">BACK"}};
  for (const Cell& cell : matrix.cells) {
    if (!cell.rail || cell.pair.from > cell.pair.to) continue;
    const auto back = std::ranges::find_if(matrix.cells, [&](const Cell& other) {
      return other.pair.from == cell.pair.to && other.cables == cell.cables;
    });
    table.add({matrix.hosts[cell.pair.from], cell.rail->client.text(), matrix.hosts[cell.pair.to],
               cell.rail->server.text(),
               cell.result ? fmt::format("{}", cell.result->path.rate()) : "-", cell_text(cell),
               back == matrix.cells.end() ? Styled{"-", Style::faint} : cell_text(*back)});
  }
  return table;
}

TextTable bad_cells_of(const Matrix& matrix, bool with_slow) {
  TextTable listed;
  for (const Cell& cell : matrix.cells) {
    if (!(cell.problem || (cell.slow && with_slow)) || listed.rows.size() >= most_listed) continue;
    const auto name = [&](std::size_t host, PortName Rail::* end) {
      return matrix.hosts[host] + (cell.rail ? " " + ((*cell.rail).*end).text() : "");
    };
    listed.add({fmt::format("{} to {}", name(cell.pair.from, &Rail::client),
                            name(cell.pair.to, &Rail::server)),
                cell.problem ? to_string(*cell.problem) : cell_text(cell)});
  }
  return listed;
}

void print_matrix(const Matrix& matrix, Console& console) {
  constexpr std::array units{", in Gb/s", ", median in microseconds", ""};
  const bool fits = matrix.hosts.size() <= widest_matrix;
  const std::size_t pairs = pairs_of(matrix).size();
  const bool rails = pairs < matrix.cells.size();
  console.line({fmt::format("{}, {}{}{}", title_of(matrix.test), counted(matrix.test.size, "byte"),
                            units.at(raw(matrix.test.measure)),
                            rails && fits ? ", on each pair's worst rail" : ""),
                Style::strong});
  if (fits) console.print(grid_of(matrix));
  if (const TextTable paths = matrix.by_cable ? cables_of(matrix) : paths_of(matrix);
      !paths.rows.empty()) {
    console.line();
    console.print(paths);
    console.line();
  }
  const auto count = [&](auto holds) {
    return static_cast<std::size_t>(std::ranges::count_if(matrix.cells, holds));
  };
  console.line(fmt::format("{}{}: {} slow (*), {} failed.{}", counted(pairs, "pair"),
                           rails ? fmt::format(", in {} tests", matrix.cells.size()) : "",
                           count([](const Cell& cell) { return cell.slow; }),
                           count([](const Cell& cell) { return cell.problem.has_value(); }),
                           fits ? "" : " --csv and --json give them all."));
  const TextTable listed = bad_cells_of(matrix, rails || !fits);
  if (!listed.rows.empty()) console.print(listed, "  ");
  if (const auto cleared =
          count([](const Cell& cell) { return cell.retested && !cell.is_bad(); })) {
    console.line(fmt::format("{} passed only when retested.{}",
                             counted(cleared, rails ? "test" : "pair"),
                             matrix.by_cable ? "" : " Pairs of one round can share a cable."));
  }
  print_untested(matrix.untested, console);
}

// JSON

Json numa_json(const std::optional<NumaBinding>& numa) {
  if (!numa || numa->node < 0) return {};
  return {{"node", numa->node}, {"cpus", numa->cpus}, {"memory", numa->memory}};
}

Json end_json(const End& end, const Outcome& outcome) {
  const PcieLink slot = end.port.slot.running;
  return {{"host", end.host},
          {"ca", end.port.adapter},
          {"port", end.port.number},
          {"lid", end.port.lid},
          {"gid", end.gid.gid},
          {"gid_index", end.gid.index},
          {"link_gbps", in_gbps(end.port.rate)},
          {"pcie", to_string(slot)},
          {"pcie_gbps", slot.rate() == Rate{} ? Json() : Json(in_gbps(slot.rate()))},
          {"numa", numa_json(outcome.numa)}};
}

Json path_json(const Result& result) {
  const Path& path = result.path;
  const Transport transport = path.client.port.transport;
  return {{"transport", path.transport_name()},
          {"connect", path.method == Method::cm ? "cm" : "tcp"},
          {"mtu", transport == Transport::iwarp ? Json() : Json(bytes_of(path.mtu))},
          {"pkey", transport == Transport::infiniband ? Json(path.partition()) : Json()},
          {"from", end_json(path.client, result.forward)},
          {"to", end_json(path.server, result.backward)}};
}

Json result_json(const Result& result) {
  const Test& test = result.test;
  Json json{{"measure", to_string(test.measure)},
            {"operation", to_string(test.operation)},
            {"size", test.size},
            {"depth", test.depth},
            {"queue_pairs", test.queue_pairs},
            {"both_ways", test.both_ways},
            {"messages", messages_of(result)}};
  if (test.measure == Measure::bandwidth) {
    json.set("gbps", result.gbps()).set("link_share", link_share(result));
    json.set("messages_per_second", result.message_rate());
  } else if (test.measure == Measure::latency) {
    const Latency& us = result.forward.latency;
    json.set("latency_us", {{"min", us.least},
                            {"median", us.median},
                            {"p99", us.p99},
                            {"p999", us.p999},
                            {"max", us.most}});
  }
  return json;
}

Json untested_json(const UntestedPort& each) {
  return {{"host", each.host},
          {"ca", each.port.adapter},
          {"port", each.port.number},
          {"active", each.active}};
}

Json pair_json(const PairReport& pair) {
  const auto rail_json = [&](const RailSweep& rail) {
    return Json{{"path", path_json(first_result(rail, pair.test))},
                {"results", Json::array(rail.results, result_json)}};
  };
  Json rails = Json::array(pair.rails, [&](const RailSweep& rail) {
    Json json = rail_json(rail);
    json.set("slow", rail.slow).set("retested", rail.retested).set("problems", rail.problems);
    return json;
  });
  Json json = rail_json(pair.rails.front());
  json.set("rails", std::move(rails)).set("untested", Json::array(pair.untested, untested_json));
  json.set("problems", pair.problems);
  return json;
}

Json matrix_json(const Matrix& matrix, const std::vector<Problem>& problems) {
  const auto cell_json = [&](const Cell& cell) {
    Json json{{"from", matrix.hosts[cell.pair.from]}, {"to", matrix.hosts[cell.pair.to]}};
    const std::optional<Rail> rail = cell.ports();
    json.set("from_ca", rail ? Json(rail->client.adapter) : Json());
    json.set("from_port", rail ? Json(rail->client.number) : Json());
    json.set("to_ca", rail ? Json(rail->server.adapter) : Json());
    json.set("to_port", rail ? Json(rail->server.number) : Json());
    json.set("slow", cell.slow).set("retested", cell.retested);
    json.set("path", cell.result ? path_json(*cell.result) : Json());
    json.set("result", cell.result ? result_json(*cell.result) : Json());
    json.set("problem", cell.problem);
    return json;
  };
  Json pairs = Json::array(pairs_of(matrix), [&](std::span<const Cell> rails) {
    Json json = cell_json(worst_of(rails));
    if (rails.size() > 1) json.set("rails", Json::array(rails, cell_json));
    return json;
  });
  Json json{{"hosts", matrix.hosts}};
  json.set("pairs", std::move(pairs)).set("untested", Json::array(matrix.untested, untested_json));
  json.set("problems", problems);
  return json;
}

// CSV

constexpr std::string_view csv_heading =
    "from,to,status,operation,size,messages,gbps,messages_per_second,"
    "min_us,median_us,p99_us,p999_us,max_us,transport,from_ca,from_port,to_ca,to_port\n";

std::string csv_ports(const std::optional<Rail>& rail) {
  if (!rail) return ",,,";
  return fmt::format("{},{},{},{}", csv_cell(rail->client.adapter), rail->client.number,
                     csv_cell(rail->server.adapter), rail->server.number);
}

std::string csv_line(std::string_view from, std::string_view to, std::string_view status,
                     const Result& result, const std::optional<Rail>& rail) {
  const Test& test = result.test;
  const Latency& us = result.forward.latency;
  const bool ran = messages_of(result) > 0;
  return fmt::format("{},{},{},{},{},{},{},{},{},{}\n", csv_cell(from), csv_cell(to), status,
                     to_string(test.operation), test.size, messages_of(result),
                     ran && test.measure == Measure::bandwidth
                         ? fmt::format("{:.6g},{:.0f}", result.gbps(), result.message_rate())
                         : ",",
                     ran && test.measure == Measure::latency
                         ? fmt::format("{:.3f},{:.3f},{:.3f},{:.3f},{:.3f}", us.least, us.median,
                                       us.p99, us.p999, us.most)
                         : ",,,,",
                     ran ? result.path.transport_name() : "", csv_ports(rail));
}

}  // namespace

void report(const PairReport& pair, bool csv, Console& console) {
  if (console.wants_json()) return console.print(pair_json(pair));
  if (csv) {
    console.write(csv_heading);
    for (const RailSweep& rail : pair.rails) {
      const auto write = [&](std::string_view status, const Result& result) {
        const Path& path = rail.path;
        console.write(csv_line(path.client.host, path.server.host, status, result, path.rail()));
      };
      for (const Result& result : rail.results) write(rail.slow ? "slow" : "ok", result);
      if (rail.results.empty()) write("failed", Result{pair.test});
    }
  } else {
    print_pair(pair, console);
  }
  console.warn(pair.problems);
}

void report(const Matrix& matrix, const std::vector<Problem>& problems, bool csv,
            Console& console) {
  if (console.wants_json()) return console.print(matrix_json(matrix, problems));
  if (csv) {
    console.write(csv_heading);
    for (const Cell& cell : matrix.cells) {
      const char* status = cell.problem ? "failed" : cell.slow ? "slow" : "ok";
      console.write(csv_line(matrix.hosts[cell.pair.from], matrix.hosts[cell.pair.to], status,
                             cell.result.value_or(Result{matrix.test}), cell.ports()));
    }
  } else {
    print_matrix(matrix, console);
  }
  console.warn(problems);
}

}  // namespace weft::perf
