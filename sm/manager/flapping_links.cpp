#include "sm/manager/flapping_links.hpp"

#include <algorithm>
#include <utility>

#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {
namespace {

PortKey higher_end(const Fabric& fabric, PortId end) {
  return std::max(fabric.key(end), fabric.key(fabric[end].peer));
}

}  // namespace

std::optional<Problem> FlappingLinks::on_link_down(const Fabric& fabric, PortId end, Time now) {
  if (std::exchange(last_tidied_, now) != now) {
    std::erase_if(records_, [&](const auto& entry) {
      const Record& record = entry.second;
      const Time last = record.downs.empty() ? record.release : record.downs.back();
      return now >= record.release && now - last > flap_period + 2 * record.hold;
    });
  }
  // Its cable may have been reseated or replaced.
  release_bad(fabric, end, now);
  kept_.erase(higher_end(fabric, end));
  const PortId peer = fabric[end].peer;
  Record& record = records_[std::min(fabric.key(end), fabric.key(peer))];
  record.downs.push_back(now);
  if (record.downs.size() > downs_to_flap) record.downs.pop_front();
  const bool flapping =
      record.downs.size() == downs_to_flap && now - record.downs[0] <= flap_period;
  if (!flapping && record.hold == Duration{}) return std::nullopt;

  const bool was_avoided = now < record.release;
  if (!was_avoided) record.hold = std::clamp(2 * record.hold, first_hold, longest_hold);
  record.release = now + record.hold;
  if (was_avoided) return std::nullopt;

  const bool routed =
      reroutes_ && fabric.node_of(end).is_switch() && fabric.node_of(peer).is_switch();
  record.problem = plan::at_cable(fabric, end,
                                  {"link-flapping", "", "keeps going down",
                                   "Reseat both ends of the cable. If it goes on, replace it."});
  if (routed) {
    record.problem.fault += fmt::format(
        ", so routes avoid it where they can until it has stayed up for {} s", record.hold / 1s);
  }
  return record.problem;
}

FlappingLinks::Record* FlappingLinks::held_as_bad(const Fabric& fabric, PortId end, Time now) {
  const auto found = records_.find(higher_end(fabric, end));
  const bool is_held = found != records_.end() && now < found->second.release &&
                       found->second.problem.code == "link-avoided";
  return is_held ? &found->second : nullptr;
}

Duration FlappingLinks::next_bad_hold(const Fabric& fabric, PortId end, Duration first,
                                      Time now) const {
  const auto found = records_.find(higher_end(fabric, end));
  if (found == records_.end() || now - found->second.release > 2 * found->second.hold) return first;
  return std::clamp(2 * found->second.hold, first, 256 * first);
}

void FlappingLinks::hold_bad(const Fabric& fabric, PortId end, Problem problem, Duration hold,
                             Time now) {
  kept_.erase(higher_end(fabric, end));
  records_[higher_end(fabric, end)] = {
      .hold = hold, .release = now + hold, .problem = std::move(problem)};
}

bool FlappingLinks::extend_bad(const Fabric& fabric, PortId end, Time now) {
  Record* record = held_as_bad(fabric, end, now);
  if (record != nullptr) record->release = now + record->hold;
  return record != nullptr;
}

bool FlappingLinks::release_bad(const Fabric& fabric, PortId end, Time now) {
  Record* record = held_as_bad(fabric, end, now);
  if (record != nullptr) record->release = now;
  return record != nullptr;
}

bool FlappingLinks::note_kept(const Fabric& fabric, PortId end) {
  return kept_.insert(higher_end(fabric, end)).second;
}

std::vector<PortKey> FlappingLinks::bad(Time now) const {
  std::vector<PortKey> cables;
  for (const auto& [cable, record] : records_) {
    if (now < record.release && record.problem.code == "link-avoided") cables.push_back(cable);
  }
  return cables;
}

std::vector<Problem> FlappingLinks::take_ended_bad(Time now) {
  std::vector<Problem> ended;
  for (auto& [cable, record] : records_) {
    if (now < record.release || record.problem.code != "link-avoided") continue;
    ended.push_back(std::exchange(record.problem, {}));
  }
  return ended;
}

std::set<PortKey> FlappingLinks::avoided(Time now) const {
  std::set<PortKey> cables;
  for (const auto& [cable, record] : records_) {
    if (now < record.release) cables.insert(cable);
  }
  return cables;
}

std::vector<Problem> FlappingLinks::problems(Time now) const {
  std::vector<Problem> problems;
  for (const PortKey cable : avoided(now)) problems.push_back(records_.at(cable).problem);
  return problems;
}

std::optional<Time> FlappingLinks::next_release(Time now) const {
  std::optional<Time> next;
  for (const PortKey cable : avoided(now)) {
    next = std::min(next.value_or(Time::max()), records_.at(cable).release);
  }
  return next;
}

FlappingLinks::Held FlappingLinks::held(Time now) const {
  Held cables;
  for (const PortKey cable : avoided(now)) {
    const Record& record = records_.at(cable);
    cables[cable] = {static_cast<std::uint32_t>(record.hold / 1s), record.problem};
  }
  return cables;
}

void FlappingLinks::hold_too(const Held& cables, Time now) {
  constexpr Duration longest_taken = 24h * 30;
  for (const auto& [cable, quarantine] : cables) {
    Record& record = records_[cable];
    if (record.downs.empty() && quarantine.why.code != "link-avoided") record.downs.push_back(now);
    record.hold = std::min<Duration>(std::chrono::seconds{quarantine.seconds}, longest_taken);
    record.problem = quarantine.why;
    if (now >= record.release) record.release = now + record.hold;
  }
}

void FlappingLinks::hold_only(const Held& cables, Time now) {
  for (auto& [cable, record] : records_) {
    if (cables.contains(cable)) continue;
    record.release = std::min(record.release, now);
    record.problem = {};  // the master has reported its end
  }
  hold_too(cables, now);
}

}  // namespace weft::sm
