#include "sm/watch/watcher.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "health/daemon_verdict.hpp"

namespace weft::watch {
namespace {

constexpr Duration between_looks = 1s;
// After an event of the SM, for its round to end.
constexpr Duration look_after_event = 100ms;
constexpr Duration longest_wait_for_idle_sm = 5s;
// However often the fabric changes, checking it takes a small share of the time.
constexpr int rest_for_each_check = 40;
constexpr int intervals_of_a_first_hold = 20;
constexpr std::size_t most_stored_findings = 2000;

bool has_settled(const sm::Status& status) {
  return status.health != sm::Health::waiting && status.health != sm::Health::starting;
}

bool is_same_sm(const KnownSm& a, const KnownSm& b) {
  return std::tie(a.guid, a.priority, a.state, a.answers) ==
         std::tie(b.guid, b.priority, b.state, b.answers);
}

}  // namespace

bool becomes_finding(const Problem& event) {
  return (event.code == "link-flapping" || event.code == "link-errors") && !event.ports.empty();
}

Watcher::Watcher(mad::Window& window, Hooks hooks, config::Monitoring config, std::string source)
    : executor_{window.executor()},
      hooks_{std::move(hooks)},
      config_{config},
      checks_{std::make_shared<Checks>(Checks{.topology = TopologyChecks{std::move(source)}})},
      sampler_{window,
               {.fabric = [this] { return hooks_.status().fabric; },
                .is_busy = hooks_.is_busy,
                .on_sample = [this](const auto& sample) { on_sample(sample); }}},
      cables_{window},
      open_{
          executor_,
          cables_,
          {.report = hooks_.report,
           .is_silenced =
               [this](const Problem& problem) { return hooks_.is_silenced(problem, seen_.lock()); },
           .on_ready = [this] { look_within({}); }}},
      look_{executor_} {
  look_within(between_looks);
}

// The times of findings follow it, also when no samples are taken.
Duration Watcher::interval() const {
  return config_.interval > Duration{} ? config_.interval : config::Monitoring{}.interval;
}

Duration Watcher::scaled(Duration time) const {
  return std::chrono::duration_cast<Duration>(time * scale_);
}

void Watcher::configure(const config::Monitoring& config) {
  config_ = config;
  next_slow_links_ = {};
  look_within({});
}

bool Watcher::take_event(const Finding& event) {
  look_within(look_after_event);
  const Problem& problem = event.what;
  if (!reports_ || !becomes_finding(problem)) return false;
  // A trap names only one end.
  const auto fabric = hooks_.status().fabric;
  const auto end = fabric->find_port(problem.ports.front());
  Finding finding = event;
  if (end && (*fabric)[*end].is_cabled()) {
    finding.what.ports = fabric->keys({*end, (*fabric)[*end].peer});
  }
  open_.take_event(finding);
  return true;
}

void Watcher::when_checked(Task task) {
  const sm::Status status = hooks_.status();
  take_duty(status);
  const bool is_current = is_checked(status) && !is_checking_;
  if (!has_settled(status) || is_current || (has_checked_ && hooks_.is_busy())) return task();
  waiting_.push_back(std::move(task));
  if (!is_checking_) check_topology(status);
}

std::vector<Problem> Watcher::findings(std::vector<Problem>& problems) const {
  if (!has_settled(hooks_.status())) return {};
  std::vector<Problem> found = open_.listed(problems);
  if (!hooks_.follows_master()) return found;
  // Only the master reads counters and cables, so its words come first.
  std::vector<Problem> all;
  std::set<FindingKey> keys;
  for (const auto& [what, is_listed] : hooks_.recall().raised) {
    if (!is_listed || health::is_listed(what, problems)) continue;
    all.push_back(what);
    keys.insert(key_of(what));
  }
  for (Problem& own : found) {
    if (!keys.contains(key_of(own))) all.push_back(std::move(own));
  }
  return all;
}

std::vector<Problem> Watcher::raised() const {
  std::vector<Problem> all;
  for (RaisedFinding& one : open_.raised(SIZE_MAX)) all.push_back(std::move(one.what));
  return all;
}

void Watcher::look_within(Duration delay) {
  if (executor_.now() + delay >= next_look_) return;
  next_look_ = executor_.now() + delay;
  look_.set(delay, [this] { look(); });
}

void Watcher::look() {
  const Time now = executor_.now();
  next_look_ = Time::max();
  look_within(std::min(between_looks, interval()));
  const sm::Status status = hooks_.status();
  if (seen_.lock() != status.fabric) scale_ = interval_scale(*status.fabric);
  seen_ = status.fabric;
  take_duty(status);
  if (!has_settled(status)) return;

  // In the middle of a round the links that it brings up look like faults.
  if (!hooks_.is_busy()) idle_at_ = now;
  const bool may_check = now == idle_at_ || now - idle_at_ >= longest_wait_for_idle_sm;
  if (may_check && !is_checking_ && !is_checked(status) && now >= next_check_) {
    check_topology(status);
  }
  if (!reports_) return;
  sample_if_due();
  if (!has_checked_) return;
  open_.raise_and_clear({.fabric = status.fabric,
                         .problems = status.problems,
                         .interval = interval(),
                         .scaled_interval = scaled(interval()),
                         .awaits_sample = config_.interval > Duration{} && !has_judged_counters_});
  store();
  if (is_checked(status) && !is_checking_) tell_of_slow_links(*status.fabric);
}

void Watcher::recall() {
  if (hooks_.recall() == recalled_) return;
  stored_ = recalled_ = hooks_.recall();
  cables_.recall(recalled_.faulty);
  if (reports_) open_.recall(recalled_.raised);
  if (slowed_ == recalled_.slowed) return;
  slowed_ = recalled_.slowed;
  hooks_.offload([checks = checks_, slowed = slowed_] { checks->topology.recall(slowed); }, [] {});
  checked_.reset();
  has_checked_ = false;
}

// A standby only lists findings. The events are the master's to send.
void Watcher::take_duty(const sm::Status& status) {
  recall();
  reroutes_ = status.state == SmState::master;
  const bool reports = has_settled(status) && (reroutes_ || status.monitor);
  if (std::exchange(reports_, reports) == reports) return;
  sampler_.stop();
  last_sample_.reset();
  has_judged_counters_ = false;
  on_duty_since_ = executor_.now();
  next_slow_links_ = {};
  open_.restart();
  if (reports) open_.recall(recalled_.raised);
}

bool Watcher::is_checked(const sm::Status& status) const {
  return checked_.lock() == status.fabric &&
         (!status.monitor || std::ranges::equal(checked_managers_, status.managers, is_same_sm));
}

void Watcher::check_topology(const sm::Status& status) {
  is_checking_ = true;
  checked_ = status.fabric;
  checked_managers_ = status.managers;
  const auto verdict = std::make_shared<std::optional<TopologyVerdict>>();
  // An SM reports the faults of the election itself.
  const auto managers = status.monitor ? std::optional{status.managers} : std::nullopt;
  const auto done = [this, verdict, began = executor_.now(),
                     waiters = std::exchange(waiting_, {})] {
    is_checking_ = false;
    has_checked_ = true;
    const Duration rest = rest_for_each_check * (executor_.now() - began);
    next_check_ = executor_.now() + std::min(rest, scaled(config::Monitoring{}.interval) / 2);
    if (*verdict) on_topology(**verdict);
    for (const Task& waiter : waiters) waiter();
    if (!waiting_.empty() && !is_checking_) check_topology(hooks_.status());
  };
  hooks_.offload([checks = checks_, fabric = status.fabric, managers,
                  verdict] { *verdict = checks->topology.run(*fabric, managers); },
                 lifetime_.guard(done));
}

void Watcher::on_topology(const TopologyVerdict& verdict) {
  open_.take_topology(verdict.findings);
  slow_links_ = {verdict.slow_links.begin(), verdict.slow_links.end()};
  next_slow_links_ = {};
  slowed_ = verdict.slowed;
  look_within({});
}

void Watcher::sample_if_due() {
  if (config_.interval == Duration{}) {
    if (!std::exchange(has_judged_counters_, true) || sampler_.last()) {
      open_.take_counters({}, {.fabric = seen_.lock()});
    }
    return sampler_.stop();
  }
  if (sampler_.is_running()) return;
  // The first comes early, as errors count only from then on, but not while hosts come up.
  const Time due = last_sample_
                       ? *last_sample_ + scaled(config_.interval)
                       : on_duty_since_ + scaled(std::min(config_.interval, between_looks));
  if (due > executor_.now()) return look_within(due - executor_.now());
  last_sample_ = executor_.now();
  sampler_.start(scaled(config_.interval));
}

void Watcher::on_sample(const discovery::SamplePointer& sample) {
  const auto verdict = std::make_shared<CounterVerdict>();
  hooks_.offload(
      [checks = checks_, sample, verdict, limit = config_.bad_link_errors] {
        *verdict = checks->trends.judge(*sample, limit);
      },
      lifetime_.guard([this, sample, verdict] {
        if (!sampler_.last()) return;
        has_judged_counters_ = true;
        open_.take_counters(verdict->findings, *sample);
        for (const PortKey end : verdict->bad_links) tell_of(end, sm::BadLink::Reason::errors);
        if (!open_.empty()) look_within({});
      }));
  hooks_.on_sample(sample);
}

// The SM avoids a link only for a time, so it is told again for as long as the link is slow.
void Watcher::tell_of_slow_links(const Fabric& fabric) {
  if (executor_.now() < next_slow_links_) return;
  next_slow_links_ = executor_.now() + intervals_of_a_first_hold * interval() / 4;
  for (const PortKey end : std::exchange(told_slow_, slow_links_)) {
    if (!slow_links_.contains(end) && fabric.find_port(end)) {
      tell_of(end, sm::BadLink::Reason::no_longer_slow);
    }
  }
  for (const PortKey end : slow_links_) tell_of(end, sm::BadLink::Reason::slow);
}

void Watcher::tell_of(PortKey end, sm::BadLink::Reason reason) const {
  if (!reroutes_ || !config_.avoid_bad_links) return;
  hooks_.on_bad_link({end, reason, intervals_of_a_first_hold * scaled(interval())});
}

void Watcher::store() {
  // Each store sends all of it to the standbys, so in a flood of findings it is done less often.
  constexpr Duration rest_for_each_finding = 5ms;
  constexpr std::ptrdiff_t few_findings = 32;
  if (executor_.now() < next_store_) return;
  Memory now{
      .raised = open_.raised(most_stored_findings), .slowed = slowed_, .faulty = cables_.faulty()};
  next_store_ = executor_.now() + (std::ssize(now.raised) - few_findings) * rest_for_each_finding;
  if (now == stored_) return;
  stored_ = std::move(now);
  hooks_.store(stored_);
  recalled_ = hooks_.recall();
}

}  // namespace weft::watch
