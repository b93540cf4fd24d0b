#include "tools/doctor/past_report.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "health/silence_file.hpp"
#include "history/incidents.hpp"
#include "tools/diagnosis/report.hpp"

namespace weft::doctor {
namespace {

using history::Incident;
using history::Period;

struct PastReport {
  Period period;
  std::vector<Incident> incidents, silenced;
  std::vector<Unwatched> gaps;
  bool was_sampled{};

  [[nodiscard]] bool is_healthy() const {
    return was_sampled && std::ranges::all_of(incidents, [](const Incident& one) {
             return one.finding.severity == Severity::info;
           });
  }
};

std::vector<Incident> read_incidents(const Past& past, Period period) {
  std::vector<Incident> all;
  for (const history::Reader& reader : past.readers()) {
    std::vector<control::PastEvent> events = reader.events_for_incidents(period);
    std::erase_if(events, [&](const auto& event) { return !past.is_chosen(event.subnet); });
    std::ranges::move(history::incidents_in(period, events), std::back_inserter(all));
  }
  return all;
}

// A finding of errors gets the count of the whole time. Errors that raised none become a note.
void add_counted_errors(const history::PastCounters& counters, const Fabric& fabric,
                        std::vector<Incident>& incidents) {
  std::map<std::pair<PortKey, PortKey>, std::size_t> of_errors;  // by a port and its peer
  std::set<PortKey> of_outages;
  for (std::size_t i = 0; i < incidents.size(); ++i) {
    const Problem& what = incidents[i].finding.what;
    const bool is_outage = what.code == "link-down" || what.code == "link-bounced" ||
                           what.code == "link-flapping" || what.code == "node-gone";
    if (is_outage) of_outages.insert(what.ports.begin(), what.ports.end());
    if (what.code != "link-errors" || what.ports.empty()) continue;
    of_errors.try_emplace({what.ports.front(), what.ports.back()}, i);
    of_errors.try_emplace({what.ports.back(), what.ports.front()}, i);
  }
  const auto was_out = [&](PortKey port) {
    return of_outages.contains(port) || of_outages.contains({port.node, management_port});
  };
  for (const history::PastPort& port : counters.ports) {
    const auto id = fabric.find_port(port.link.port);
    if (!id || port.cable_errors() == 0 || !port.errors_time) continue;
    const PortKey peer = port.link.peer.value_or(port.link.port);
    const bool only_went_down = port.cable_errors() == port.errors[raw(mad::Counter::link_downed)];
    if (only_went_down && (was_out(port.link.port) || was_out(peer))) continue;
    const std::string name = name_of(fabric, *id);
    if (const auto found = of_errors.find({port.link.port, peer}); found != of_errors.end()) {
      incidents[found->second].finding.what.fault +=
          fmt::format(". In all, {} counted {} from {}", name, errors_text(port),
                      local_text(*port.errors_time));
      continue;
    }
    const Problem problem{
        "errors-counted", name, "counted " + errors_text(port), "", {port.link.port}};
    incidents.push_back(
        {{Severity::info, problem}, port.errors_time->since, port.errors_time->until});
  }
}

void take_silenced_incidents(PastReport& report, Fabric fabric,
                             std::span<const health::Silence> silences) {
  if (silences.empty()) return;
  health::Evidence evidence;
  evidence.subnets.push_back({.fabric = std::move(fabric)});
  std::vector<Finding> findings;
  for (const Incident& one : report.incidents) findings.push_back(one.finding);
  const std::vector<Finding> hidden =
      take_silenced(findings, evidence, silences, health::local_today());
  const auto is_hidden = [&](const Incident& one) {
    return std::ranges::count(hidden, one.finding.what, &Finding::what) > 0;
  };
  std::ranges::copy_if(report.incidents, std::back_inserter(report.silenced), is_hidden);
  std::erase_if(report.incidents, is_hidden);
}

PastReport read_past_report(const Past& past, Period period,
                            std::span<const health::Silence> silences, Console& console) {
  PastReport report{period, read_incidents(past, period), {}, past.unwatched(period)};
  const history::PastCounters counters = past.errors(period);
  Fabric fabric = past.fabric();
  report.was_sampled = std::ranges::any_of(past.watches(), [&](const history::Watch& watch) {
    return watch.period.since < period.until && watch.period.until > period.since;
  });
  add_counted_errors(counters, fabric, report.incidents);
  for (const Problem& damage : damage_in(counters)) {
    report.incidents.push_back({{Severity::warning, damage}, period.since, period.until});
  }
  take_silenced_incidents(report, std::move(fabric), silences);
  if (report.was_sampled) return report;

  Problem nothing = past.nothing_of(period, console);
  if (report.incidents.empty()) throw Error{nothing};
  report.incidents.push_back({{Severity::warning, std::move(nothing)}, period.since, period.until});
  return report;
}

std::string incident_time(const Incident& incident) {
  const std::string times = incident.count > 1 ? fmt::format(", {} times", incident.count) : "";
  const std::string since = history::local_text(incident.since);
  if (!incident.until) return fmt::format("since {}{}, and not known to have ended", since, times);
  if (*incident.until == incident.since) return fmt::format("at {}{}", since, times);
  return fmt::format("from {} ({}){}", local_text(Period{incident.since, *incident.until}),
                     history::length_text(*incident.until - incident.since), times);
}

std::string past_verdict(const PastReport& report) {
  std::string verdict;
  if (report.is_healthy()) {
    verdict = report.gaps.empty() ? "No problems found" : "Nothing went wrong while it was watched";
  }
  for (const auto& [severity, word] : {std::pair{Severity::error, "error"},
                                       {Severity::warning, "warning"},
                                       {Severity::info, "note"}}) {
    const auto count = std::ranges::count(report.incidents, severity,
                                          [](const Incident& one) { return one.finding.severity; });
    if (count > 0) verdict += (verdict.empty() ? "" : ", ") + counted(count, word);
  }
  if (!report.silenced.empty()) verdict += fmt::format(", {} silenced", report.silenced.size());
  if (report.gaps.empty() || !report.was_sampled) return verdict + ".";
  return fmt::format("{}. The history has {}.", verdict, counted(report.gaps.size(), "gap"));
}

void print_past_report(const PastReport& report, Console& console) {
  constexpr std::size_t most_gaps = 5;
  console.line(fmt::format("From the history of {}.", local_text(report.period)));
  console.line();
  std::vector<Finding> findings;
  for (const Incident& incident : report.incidents) {
    findings.push_back(incident.finding);
    if (incident.finding.what.code == "no-history") continue;
    findings.back().what.place += ", " + incident_time(incident);
  }
  // The longest gaps, in their order.
  std::vector<Unwatched> gaps = report.was_sampled ? report.gaps : std::vector<Unwatched>{};
  std::ranges::stable_sort(
      gaps, {}, [](const Unwatched& gap) { return gap.period.since - gap.period.until; });
  gaps.resize(std::min(gaps.size(), most_gaps));
  std::ranges::stable_sort(gaps, {}, [](const Unwatched& gap) { return gap.period.since; });
  for (const Unwatched& gap : gaps) {
    findings.push_back({Severity::info, not_watched(gap)});
    if (&gap != &gaps.back() && gap.masters.empty()) findings.back().what.cure.clear();
  }
  diagnosis::print(findings, console);
  const bool is_good = report.is_healthy() && report.gaps.empty();
  console.line({past_verdict(report), is_good ? Style::good : Style::strong});
}

Json past_report_json(const PastReport& report) {
  const auto incident_json = [](const Incident& one) {
    return Json(one.finding)
        .set("since", one.since)
        .set("until", one.until)
        .set("count", one.count);
  };
  return {{"healthy", report.is_healthy()},
          {"since", report.period.since},
          {"until", report.period.until},
          {"findings", Json::array(report.incidents, incident_json)},
          {"silenced", Json::array(report.silenced, incident_json)},
          {"gaps", gaps_json(report.gaps)}};
}

}  // namespace

bool report_past(const PastFlags& when, const std::string& socket, const FabricSource& source,
                 std::span<const health::Silence> silences, Console& console) {
  const Period period = when.period();
  const PastReport report =
      read_past_report(Past{when.file, socket, source}, period, silences, console);
  if (console.wants_json()) {
    console.print(past_report_json(report));
  } else {
    print_past_report(report, console);
  }
  return report.is_healthy();
}

void date_old_errors(std::vector<Finding>& findings, const FabricSource& source) {
  const auto is_total = [](const Finding& one) {
    const Code code = one.what.code;
    return code == "errors-past" || code == "link-flapped" || code == "counter-saturated";
  };
  if (std::ranges::none_of(findings, is_total)) return;
  std::vector<history::PastPort> counted_ports;
  try {
    counted_ports = Past{"", source.socket, source}.errors({WallTime{}, wall_now()}).ports;
  } catch (const Error&) {
    return;  // the findings are true without it, and --since says what is wrong
  }
  for (Finding& finding : findings) {
    if (!is_total(finding)) continue;
    const std::set<PortKey> ports{finding.what.ports.begin(), finding.what.ports.end()};
    Period time{WallTime::max(), WallTime::min()};
    std::uint64_t count = 0;
    for (const history::PastPort& port : counted_ports) {
      const std::uint64_t downs = port.errors[raw(mad::Counter::link_downed)];
      const std::uint64_t its = finding.what.code == "link-flapped"  ? downs
                                : finding.what.code == "errors-past" ? port.cable_errors() - downs
                                                                     : port.cable_errors();
      if (!port.errors_time || its == 0 || !ports.contains(port.link.port)) continue;
      time = {std::min(time.since, port.errors_time->since),
              std::max(time.until, port.errors_time->until)};
      count += its;
    }
    if (count == 0) continue;
    finding.what.fault +=
        fmt::format(". weftd counted {} there from {}", counted(count, "error"), local_text(time));
    finding.what.cure = fmt::format("`weft doctor --since '{}'` tells what happened. {}",
                                    history::local_text(time.since), finding.what.cure);
  }
}

}  // namespace weft::doctor
