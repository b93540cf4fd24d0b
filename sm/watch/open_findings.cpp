#include "sm/watch/open_findings.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "health/checks.hpp"
#include "health/daemon_verdict.hpp"
#include "sm/watch/counter_trends.hpp"

namespace weft::watch {
namespace {

// In intervals between samples.
constexpr int intervals_to_clear = 2;
constexpr int quiet_intervals_to_clear = 20;
constexpr int intervals_to_forget_a_link = 240;
// A flood of findings must not overrun the event program.
constexpr std::size_t most_events_a_second = 16;
constexpr Duration wait_for_link = 10s;

bool comes_from_counters(const Code& code) {
  return health::comes_and_goes(code) || code == "counter-saturated" || code == "counters-silent";
}

}  // namespace

FindingKey key_of(const Problem& problem) {
  // A finding about many ports, such as those of a host, gains and loses some as it lasts.
  if (problem.ports.empty() || problem.ports.size() > 2) return {problem.code, {}, problem.place};
  std::vector<PortKey> ports = problem.ports;
  std::ranges::sort(ports);
  return {problem.code, std::move(ports), std::string{}};
}

OpenFindings::OpenFindings(Executor& executor, CableNotes& cables, Hooks hooks)
    : executor_{executor}, cables_{cables}, hooks_{std::move(hooks)} {}

void OpenFindings::restart() {
  std::erase_if(open_, [](const auto& entry) {
    return entry.second.source != Source::topology || !entry.second.is_seen;
  });
  for (auto& [key, open] : open_) open.raised.reset();
}

void OpenFindings::recall(std::span<const RaisedFinding> raised) {
  for (const auto& [what, is_listed] : raised) {
    // These stand until a sample says otherwise. The topology is checked before any is listed.
    const bool stands = is_listed && comes_from_counters(what.code);
    const Open recalled{
        .finding = health::finding_of(what),
        .source = comes_from_counters(what.code) ? Source::counters : Source::topology,
        .is_seen = stands && !health::comes_and_goes(what.code),
        .is_listed = stands,
        .since = executor_.now(),
        .last_seen = executor_.now()};
    Open& open = open_.try_emplace(key_of(what), recalled).first->second;
    if (!open.raised) open.raised = what;
  }
}

std::vector<RaisedFinding> OpenFindings::raised(std::size_t most) const {
  std::vector<RaisedFinding> all;
  for (const auto& [key, open] : open_) {
    if (open.raised && all.size() < most) all.push_back({*open.raised, open.is_listed});
  }
  return all;
}

OpenFindings::Open& OpenFindings::see(const Finding& finding, Source source) {
  const auto [entry, is_new] = open_.try_emplace(key_of(finding.what));
  Open& open = entry->second;
  if (is_new) open.since = executor_.now();
  open.finding = finding;
  open.source = source;
  open.is_fresh = open.is_listed = true;
  open.last_seen = executor_.now();
  return open;
}

void OpenFindings::take(const std::vector<Finding>& findings, Source source) {
  for (auto& [key, open] : open_) {
    if (open.source != source || !std::exchange(open.is_seen, false)) continue;
    // A state has lasted until now, but errors ended with the sample that showed them.
    if (health::comes_and_goes(open.finding.what.code)) continue;
    open.is_listed = false;
    open.last_seen = executor_.now();
  }
  for (const Finding& finding : findings) see(finding, source).is_seen = true;
  std::erase_if(open_,
                [](const auto& entry) { return !entry.second.raised && !entry.second.is_listed; });
}

void OpenFindings::take_topology(const std::vector<Finding>& findings) {
  take(findings, Source::topology);
}

void OpenFindings::take_counters(const std::vector<Finding>& findings,
                                 const discovery::CounterSample& sample) {
  take(findings, Source::counters);
  // A port that is silent or blind has not been shown to be well.
  for (auto& [key, open] : open_) {
    if (open.source != Source::counters || open.link_gone) continue;
    const Problem& problem = open.finding.what;
    const bool is_unknown = std::ranges::any_of(problem.ports, [&](PortKey end) {
      const auto port = sample.fabric->find_port(end);
      const discovery::PortSample* read = port ? sample.find(*port) : nullptr;
      return read != nullptr &&
             (!read->answered() || (problem.code == "link-errors" && is_blind(*read)));
    });
    const bool is_still_silent =
        problem.code == "counters-silent" && !sample.ports.empty() && !has_remote_answer(sample);
    if (is_unknown || is_still_silent) open.last_seen = executor_.now();
  }
}

void OpenFindings::take_event(const Finding& finding) { see(finding, Source::counters); }

// A host that reboots takes its bad link away and brings it back, which is no news.
void OpenFindings::follow_link(Open& open, const Fabric& fabric) const {
  const auto ends = link_of(open.finding.what);
  // A link that flaps is down for much of the time.
  if (!ends || open.finding.what.code == "link-flapping") return;
  if (has_link(fabric, *ends)) {
    if (!std::exchange(open.link_gone, std::nullopt)) return;
    open.last_seen = executor_.now();
    // The checks may not have run while it was gone, and then they have nothing new to say.
    if (open.source == Source::topology && open.is_seen) open.is_listed = open.is_fresh = true;
  } else {
    if (!open.link_gone) open.link_gone = executor_.now();
    open.is_listed = open.is_fresh = false;
    open.cable = {};
    open.cable_read.reset();
  }
}

bool OpenFindings::has_ended(const Open& open, const Circumstances& now) const {
  const Problem& problem = open.finding.what;
  if (open.is_seen && !open.link_gone) return false;
  if (open.source == Source::counters && now.awaits_sample) return false;
  if (open.link_gone) {
    const bool is_recabled = std::ranges::any_of(problem.ports, [&](PortKey key) {
      const auto port = now.fabric->find_port(key);
      return port && (*now.fabric)[*port].is_cabled();
    });
    const int intervals = is_recabled ? intervals_to_clear : intervals_to_forget_a_link;
    return executor_.now() - *open.link_gone >= intervals * now.interval;
  }
  const Duration quiet = health::comes_and_goes(problem.code)
                             ? quiet_intervals_to_clear * now.scaled_interval
                             : intervals_to_clear * now.interval;
  return executor_.now() - open.last_seen >= quiet;
}

bool OpenFindings::is_confirmed(const Open& open, const Circumstances& now) const {
  const Code& code = open.finding.what.code;
  if (open.source == Source::counters || link_of(open.finding.what)) return true;
  // The rest may be a host that boots, or a link that trains.
  const bool takes_long = code == "link-training" || code == "port-not-active" ||
                          code == "adapters-missing" || code == "master-idle";
  return executor_.now() - open.since >= (takes_long ? 4 : 1) * now.interval;
}

void OpenFindings::read_cable(const FindingKey& key, Open& open, const Circumstances& now) {
  // It may have been replaced between two looks.
  const bool is_known = open.cable_read && executor_.now() - *open.cable_read <
                                               quiet_intervals_to_clear * now.interval;
  if (is_known || open.reads_cable || !cables_.has_room()) return;
  if (open.cable_read && (open.link_gone || !open.is_seen)) return;
  // A flapping link is found as it goes down, when neither end may be able to name its cable.
  const auto ends = link_of(open.finding.what);
  if (ends && !has_link(*now.fabric, *ends) && executor_.now() - open.since < wait_for_link) return;
  open.reads_cable = true;
  cables_.read(now.fabric, open.finding.what, [this, key](CableNote note) {
    const auto found = open_.find(key);
    if (found == open_.end()) return;
    Open& same = found->second;
    if (!note.words.empty()) same.cable = std::move(note);
    same.cable_read = executor_.now();
    same.reads_cable = false;
    if (!same.raised) hooks_.on_ready();
  });
}

void OpenFindings::clear(const Open& open) const {
  Problem ended = *open.raised;
  ended.fault = fmt::format("{} the finding {}",
                            open.link_gone ? "is gone, which ends" : "no longer has", ended.code);
  ended.cure.clear();
  hooks_.report({Severity::info, std::move(ended)}, true);
}

void OpenFindings::raise_and_clear(const Circumstances& now) {
  if (executor_.now() >= next_events_) {
    next_events_ = executor_.now() + 1s;
    events_left_ = most_events_a_second;
  }
  for (const Problem& problem : now.problems) {
    if (problem.code == "link-flapping") take_event({Severity::warning, problem});
  }
  std::vector<decltype(open_)::iterator> to_clear;
  std::vector<decltype(open_)::iterator> current;
  for (auto at = open_.begin(); at != open_.end(); ++at) {
    Open& open = at->second;
    follow_link(open, *now.fabric);
    if (has_ended(open, now)) {
      to_clear.push_back(at);
    } else if (open.is_fresh && is_confirmed(open, now)) {
      current.push_back(at);
    }
  }
  // A new fault does not wait behind a flood of old ones.
  std::ranges::stable_sort(current, std::greater{}, [](auto at) { return at->second.since; });
  for (const auto at : current) {
    Open& open = at->second;
    const Problem& problem = open.finding.what;
    const bool has_cable = discovery::concerns_cable(problem.code);
    if (has_cable) read_cable(at->first, open, now);
    if (open.raised || events_left_ == 0 || (has_cable && !open.cable_read)) continue;
    if (problem.code != "link-flapping" && health::is_listed(problem, now.problems)) continue;
    if (hooks_.is_silenced(problem)) continue;
    --events_left_;
    open.raised = open.cable.added_to(problem);
    hooks_.report({open.finding.severity, *open.raised}, false);
  }
  for (const auto at : to_clear) {
    if (at->second.raised) {
      if (events_left_ == 0) continue;
      --events_left_;
      clear(at->second);
    }
    open_.erase(at);
  }
}

std::vector<Problem> OpenFindings::listed(std::vector<Problem>& problems) const {
  std::vector<const Open*> shown;
  for (const auto& [key, open] : open_) {
    if (open.is_listed && !health::is_listed(open.finding.what, problems)) shown.push_back(&open);
  }
  for (Problem& problem : problems) {
    const auto found = open_.find(key_of(problem));
    if (found != open_.end()) problem = found->second.cable.added_to(problem);
  }
  std::ranges::stable_sort(shown, std::greater{},
                           [](const Open* open) { return open->finding.severity; });
  std::vector<Problem> findings;
  findings.reserve(shown.size());
  for (const Open* open : shown) findings.push_back(open->cable.added_to(open->finding.what));
  return findings;
}

}  // namespace weft::watch
