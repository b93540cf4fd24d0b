#include "tools/perf/culprits.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "tools/perf/client.hpp"

namespace weft::perf {
namespace {

// Something that pairs can have in common. Wider suspects come first, and win a tie.
struct Suspect {
  enum class Kind { host, whole_rail, port, cable } kind{};
  enum class Role { either, sender, receiver } role{};
  std::size_t host{};
  PortName port;
  std::string cable;

  auto operator<=>(const Suspect&) const = default;
};

using CellIndexes = std::vector<std::size_t>;

std::map<Suspect, CellIndexes> cells_by_suspect(const Matrix& matrix) {
  using enum Suspect::Kind;
  using enum Suspect::Role;
  std::map<Suspect, CellIndexes> cells;
  for (std::size_t index = 0; index < matrix.cells.size(); ++index) {
    const Cell& cell = matrix.cells[index];
    const auto add = [&](const Suspect& suspect) {
      CellIndexes& list = cells[suspect];
      if (list.empty() || list.back() != index) list.push_back(index);
    };
    const auto add_ends = [&](Suspect::Kind kind, const Rail& rail) {
      for (const auto role : {either, sender}) add({kind, role, cell.pair.from, rail.client});
      for (const auto role : {either, receiver}) add({kind, role, cell.pair.to, rail.server});
    };
    add_ends(host, {});
    for (const std::string& name : cell.cables) add({.kind = cable, .cable = name});
    if (matrix.by_cable) continue;  // a port is tested only with its cable, and is on no rail
    if (const std::optional<Rail> rail = cell.ports()) add_ends(port, *rail);
    if (cell.rail && cell.rail->client == cell.rail->server && matrix.hosts.size() > 2) {
      add({.kind = whole_rail, .port = cell.rail->client});
    }
  }
  return cells;
}

// A port's own cable is the first or the last on each of its routes. Empty unless there is just
// one.
std::string own_cable(const Matrix& matrix, std::size_t host, const CellIndexes& cells) {
  std::set<std::string> cables;
  for (const std::size_t index : cells) {
    const Cell& cell = matrix.cells[index];
    if (cell.cables.empty()) continue;
    cables.insert(cell.pair.from == host ? cell.cables.front() : cell.cables.back());
  }
  return cables.size() == 1 ? fmt::format(" ({})", *cables.begin()) : "";
}

// If the port was only ever tested with one other, the fault may as well be that one's.
void name_ports(Problem& problem, const Matrix& matrix, const Suspect& suspect,
                const CellIndexes& cells) {
  std::set<std::pair<std::size_t, PortName>> ends;
  for (const std::size_t index : cells) {
    const Cell& cell = matrix.cells[index];
    const Rail rail = cell.ports().value_or(Rail{});
    ends.insert({{cell.pair.from, rail.client}, {cell.pair.to, rail.server}});
  }
  if (ends.size() > 2) ends = {{suspect.host, suspect.port}};
  std::vector<std::string> names;
  for (const auto& [host, name] : ends) {
    names.push_back(fmt::format("{} {}", matrix.hosts[host], name.text()));
    for (const RdmaPort& port : matrix.ports[host].ports) {
      if (port.name() == name) add_port_key(problem.ports, port);
    }
  }
  problem.place = some_of(names);
}

Problem describe_suspect(const Matrix& matrix, const Suspect& suspect, const CellIndexes& cells) {
  using enum Suspect::Kind;
  const auto count = [&](auto holds) {
    return std::ranges::count_if(cells, [&](std::size_t at) { return holds(matrix.cells[at]); });
  };
  const auto bad = count([](const Cell& cell) { return cell.is_bad(); });
  const bool dead =
      bad == count([](const Cell& cell) { return cell.problem && is_no_contact(*cell.problem); });
  constexpr std::array roles{"that it is in", "that it starts", "that it answers"};
  const bool crossed = suspect.kind == cable || suspect.kind == whole_rail;
  const std::string share = fmt::format("{} of the {} {}", bad, counted(cells.size(), "pair"),
                                        crossed ? "that cross it" : roles.at(raw(suspect.role)));
  const std::string fault = share + " are slow or failed";
  if (suspect.kind == cable) {
    return {"slow-cable", suspect.cable, fault, "Check it with `weft counters`."};
  }
  Problem problem{
      dead ? Code{"dead-rail"} : Code{"slow-rail"},
      fmt::format("the rail of every host's {}", suspect.port.text()),
      dead ? share + " carry no data" : fault,
      "Check that rail's switches with `weft doctor`. If it is meant to be so, name the "
      "other rails with --rails."};
  if (suspect.kind == whole_rail) return problem;
  problem.cure =
      fmt::format("Check its cable{}, its PCIe slot and its load, and run `weft doctor` there.",
                  own_cable(matrix, suspect.host, cells));
  if (suspect.kind == host) return {"slow-host", matrix.hosts[suspect.host], fault, problem.cure};
  name_ports(problem, matrix, suspect, cells);
  return problem;
}

}  // namespace

std::vector<Problem> find_culprits(const Matrix& matrix) {
  const auto is_bad = [&](std::size_t index) { return matrix.cells[index].is_bad(); };
  // With no good pair to compare with, everything is equally suspect.
  if (std::ranges::all_of(matrix.cells, &Cell::is_bad)) return {};
  if (std::ranges::none_of(matrix.cells, &Cell::is_bad)) return {};
  auto suspects = cells_by_suspect(matrix);
  std::erase_if(suspects, [&](const auto& entry) {
    const auto bad = static_cast<std::size_t>(std::ranges::count_if(entry.second, is_bad));
    return bad * 10 < entry.second.size() * 9;
  });

  std::vector<Problem> culprits;
  std::vector<bool> explained(matrix.cells.size());
  const auto unexplained_in = [&](const auto& entry) {
    return std::ranges::count_if(entry.second,
                                 [&](auto at) { return is_bad(at) && !explained[at]; });
  };
  for (;;) {
    const auto best = std::ranges::max_element(suspects, {}, unexplained_in);
    if (best == suspects.end() || unexplained_in(*best) < 2) return culprits;
    const auto& [suspect, cells] = *best;
    culprits.push_back(describe_suspect(matrix, suspect, cells));
    for (const std::size_t index : cells) explained[index] = true;
  }
}

}  // namespace weft::perf
