#include "history/incidents.hpp"

#include <algorithm>
#include <map>

#include "history/format.hpp"

namespace weft::history {
namespace {

struct Occurrence {
  Incident incident;
  bool is_finding{};
  std::size_t ports_out{};
};

// Each time that something happened, by itself.
std::vector<Occurrence> occurrences(std::span<const control::PastEvent> events) {
  using Outages = std::map<PortKey, std::size_t>;
  std::vector<Occurrence> all;
  std::map<std::string, std::size_t> raised;
  Outages gone, avoided;
  const auto end = [&](std::size_t index, WallTime time) {
    Incident& one = all[index].incident;
    one.until = std::max(time, one.since);  // the clock may have been set back
  };
  const auto come_back = [&](Outages& outages, const control::PastEvent& event) {
    for (const PortKey port : event.what.ports) {
      const auto found = outages.extract(port);
      if (found && --all[found.mapped()].ports_out == 0) end(found.mapped(), event.time);
    }
  };
  const auto go_out = [&](Outages& outages, const control::PastEvent& event) {
    come_back(outages, event);
    all.push_back({{{event.severity, event.what}, event.time}});
    for (const PortKey port : event.what.ports) {
      if (outages.try_emplace(port, all.size() - 1).second) ++all.back().ports_out;
    }
  };
  for (const control::PastEvent& event : events) {
    const Problem& what = event.what;
    if (event.cleared == true) {
      if (const auto found = raised.extract(finding_key(what))) end(found.mapped(), event.time);
    } else if (event.cleared == false) {
      if (!raised.try_emplace(finding_key(what), all.size()).second) continue;
      all.push_back({{{event.severity, what}, event.time}, true});
    } else if (what.code == "link-up" || what.code == "node-new") {
      come_back(gone, event);
    } else if (what.code == "link-retried") {
      come_back(avoided, event);
    } else if (what.code == "link-avoided") {
      go_out(avoided, event);
    } else if (event.severity == Severity::info) {
      continue;
    } else if (what.code == "link-down" || what.code == "node-gone") {
      go_out(gone, event);
    } else {
      all.push_back({{{event.severity, what}, event.time, event.time}});
    }
  }
  return all;
}

}  // namespace

std::vector<Incident> incidents_in(Period period, std::span<const control::PastEvent> events) {
  std::vector<Incident> incidents;
  std::map<std::string, std::size_t> by_key;
  for (Occurrence& occurrence : occurrences(events)) {
    Incident& one = occurrence.incident;
    // What never came back may have been retired, or have returned while no weftd ran.
    const WallTime last = one.until.value_or(occurrence.is_finding ? period.since : one.since);
    if (one.since > period.until || last < period.since) continue;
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
