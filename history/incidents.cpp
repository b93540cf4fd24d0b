#include "history/incidents.hpp"

#include <algorithm>
#include <map>

#include "history/format.hpp"

namespace weft::history {
namespace {

// Each time that something happened, by itself.
std::vector<Incident> occurrences(std::span<const control::PastEvent> events) {
  std::vector<Incident> all;
  std::map<std::string, std::size_t> raised;
  std::map<PortKey, std::size_t> gone;
  std::map<std::size_t, std::size_t> ports_gone;  // by occurrence
  const auto end = [&](std::size_t index, WallTime time) {
    all[index].until = std::max(time, all[index].since);  // the clock may have been set back
  };
  const auto come_back = [&](PortKey port, WallTime time) {
    const auto found = gone.extract(port);
    if (found && --ports_gone[found.mapped()] == 0) end(found.mapped(), time);
  };
  for (const control::PastEvent& event : events) {
    const Problem& what = event.what;
    const Incident happened{{event.severity, what}, event.time};
    if (event.cleared == true) {
      if (const auto found = raised.extract(finding_key(what))) end(found.mapped(), event.time);
    } else if (event.cleared == false) {
      if (raised.try_emplace(finding_key(what), all.size()).second) all.push_back(happened);
    } else if (what.code == "link-up" || what.code == "node-new") {
      for (const PortKey port : what.ports) come_back(port, event.time);
    } else if (event.severity > Severity::info) {
      all.push_back(happened);
      all.back().until = event.time;
      if (what.code != "link-down" && what.code != "node-gone") continue;
      for (const PortKey port : what.ports) {
        gone[port] = all.size() - 1;
        ++ports_gone[all.size() - 1];
      }
    }
  }
  return all;
}

}  // namespace

std::vector<Incident> incidents_in(Period period, std::span<const control::PastEvent> events) {
  std::vector<Incident> incidents;
  std::map<std::string, std::size_t> by_key;
  for (Incident& one : occurrences(events)) {
    if (one.since > period.until || one.until.value_or(period.since) < period.since) continue;
    const auto [known, is_new] =
        by_key.try_emplace(finding_key(one.finding.what), incidents.size());
    if (is_new) {
      incidents.push_back(std::move(one));
      continue;
    }
    Incident& all = incidents[known->second];
    all.since = std::min(all.since, one.since);
    all.until = all.until && one.until ? std::max(all.until, one.until) : std::nullopt;
    all.finding.severity = std::max(all.finding.severity, one.finding.severity);
    ++all.count;
  }
  std::ranges::stable_sort(incidents, {}, [](const Incident& one) {
    return std::pair{-raw(one.finding.severity), one.since};
  });
  return incidents;
}

}  // namespace weft::history
