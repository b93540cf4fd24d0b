#include "tools/topology/page_history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weft {
namespace {

constexpr std::size_t most_plotted_points = 800'000;  // for each of three plots

// The highest value, and a letter for each step: 0 to 61 sixty-firsts of it, or a
// space for no sample. Null if every step is 0 or has no sample, and `shows_gaps` is not set.
Json page_series(const history::PastPort& port, bool shows_gaps,
                 std::optional<double> (*value)(const history::Step&)) {
  constexpr std::string_view levels =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  double highest = 0;
  for (const history::Step& step : port.steps) highest = std::max(highest, value(step).value_or(0));
  if (highest == 0 && !shows_gaps) return {};
  std::string letters;
  for (const history::Step& step : port.steps) {
    const auto amount = value(step);
    const double level =
        amount > 0.0 ? std::max(1.0, std::round(*amount / highest * (levels.size() - 1))) : 0;
    letters += amount ? levels.at(static_cast<std::size_t>(level)) : ' ';
  }
  Json series = Json::array();
  series.push(static_cast<std::uint64_t>(std::min(std::ceil(highest), 1.8e19))).push(letters);
  return series;
}

}  // namespace

std::optional<Json> page_history(const Fabric& fabric, const Past& past, history::Period period) {
  // A history that is younger than the period fills the plot.
  WallTime first = period.until;
  for (const history::Watch& watch : past.watches()) first = std::min(first, watch.period.since);
  period.since = std::max(period.since, first);
  if (period.since >= period.until) return std::nullopt;

  const std::size_t steps = most_plotted_points / std::max<std::size_t>(fabric.ports().size(), 1);
  const history::PastCounters counters = past.counters(period, std::min<std::size_t>(steps, 97));
  if (counters.ports.empty()) return std::nullopt;
  Json ports = Json::array();
  for (const history::PastPort& port : counters.ports) {
    const auto id = fabric.find_port(port.link.port);
    if (!id || !fabric[*id].is_cabled() || port.link.peer != fabric.key(fabric[*id].peer)) continue;
    using history::Step;
    Json fields = Json::array();
    fields.push(raw(*id))
        .push(page_series(port, true, [](const Step& step) { return step.traffic.send_rate(); }))
        .push(page_series(port, false, [](const Step& step) { return step.traffic.wait_rate(); }))
        .push(page_series(port, false,
                          [](const Step& step) -> std::optional<double> { return step.errors; }))
        .push(port.all_errors())
        .push(port.saturated ? 1 : 0);
    ports.push(std::move(fields));
  }
  Json data{{"start", counters.first_step}, {"step", std::int64_t{counters.step / 1s}}};
  data.set("ports", std::move(ports));
  return data;
}

}  // namespace weft
