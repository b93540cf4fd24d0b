#include "tests/campaign/ledger.hpp"

#include <algorithm>

#include "tests/sim/forwarding.hpp"

namespace weft::campaign {
namespace {

// The SMs compare their state once a second, but a call that began earlier may first have to fail.
constexpr Duration time_to_share = 5s;

void add_heard(std::vector<std::uint64_t>& to, const std::vector<std::uint64_t>& more) {
  for (std::size_t sm = 0; sm < to.size(); ++sm) to[sm] = std::max(to[sm], more[sm]);
}

}  // namespace

Ledger::Ledger(sim::Network& network, const std::deque<scenario::Sm>& sms)
    : network_{network}, sms_{sms}, heard_(sms.size(), Heard(sms.size())) {}

void Ledger::declare(const Subjects& subjects) {
  changes_.push_back({0, subjects, Heard(sms_.size(), events_), 0, true});
}

Ledger::Id Ledger::begin(std::size_t sm, Subjects subjects) {
  ++events_;
  changes_.push_back({sm, std::move(subjects), heard_by(sm)});
  return changes_.size() - 1;
}

// It is on the disk of every standby that answers.
void Ledger::acknowledge(Id id) {
  look();
  Change& change = changes_[id];
  change.ended = ++events_;
  change.is_acknowledged = true;
  for (const auto& [pair, touch] : touches_) {
    if (touch.has_shared && pair.first == change.sm) {
      add_heard(heard_[pair.second], heard_by(change.sm));
    }
  }
}

Ledger::Heard Ledger::heard_by(std::size_t sm) const {
  Heard heard = heard_[sm];
  heard[sm] = events_;
  return heard;
}

// A change that was not acknowledged may have survived on any one SM.
bool Ledger::covers(const Heard& heard, const Change& change) {
  return (change.is_acknowledged ? heard[change.sm] : std::ranges::min(heard)) >= change.ended;
}

Ledger::Values Ledger::possible(std::optional<std::size_t> sm, const std::string& subject) const {
  Values values;
  for (const Change& change : changes_) {
    const auto own = change.subjects.find(subject);
    const auto replaces_it = [&](const Change& later) {
      return &later > &change && later.is_acknowledged && later.subjects.contains(subject) &&
             covers(later.known, change) && covers(heard_by(*sm), later);
    };
    if (own == change.subjects.end() || (sm && std::ranges::any_of(changes_, replaces_it)))
      continue;
    values.insert(own->second.begin(), own->second.end());
  }
  return values;
}

bool Ledger::has_clear_path(std::size_t master, std::size_t standby) const {
  const scenario::Sm& one = sms_[master];
  const scenario::Sm& other = sms_[standby];
  return one.is_running() && other.is_running() && !one.process->is_paused() &&
         !other.process->is_paused() && network_.faults.loss == 0 &&
         other.port.settings.sm_lid == one.port.lid() &&
         sim::reach(one.port, other.port).arrival == &other.port &&
         sim::reach(other.port, one.port).arrival == &one.port && one.is(SmState::master) &&
         other.is(SmState::standby);
}

void Ledger::look() {
  for (std::size_t master = 0; master < sms_.size(); ++master) {
    for (std::size_t standby = 0; standby < sms_.size(); ++standby) {
      if (master == standby || !has_clear_path(master, standby)) {
        touches_.erase({master, standby});
        continue;
      }
      const auto [at, is_new] = touches_.try_emplace({master, standby});
      Touch& touch = at->second;
      if (!is_new && network_.now() - touch.since < time_to_share) continue;
      if (!is_new) {
        add_heard(heard_[master], touch.to_share);
        add_heard(heard_[standby], touch.to_share);
      }
      touch = {network_.now(), heard_by(master), !is_new};
      add_heard(touch.to_share, heard_by(standby));
    }
  }
}

bool Ledger::is_in_touch(std::size_t sm) const {
  return std::ranges::any_of(touches_, [&](const auto& it) {
    return it.second.has_shared && (it.first.first == sm || it.first.second == sm);
  });
}

bool Ledger::are_all_in_touch() const {
  return std::cmp_equal(
      std::ranges::count_if(touches_, [](const auto& it) { return it.second.has_shared; }),
      sms_.size() - 1);
}

bool Ledger::has_shared_since(Id id) const {
  const Change& change = changes_[id];
  return heard_[change.sm][change.sm] >= change.known[change.sm];
}

}  // namespace weft::campaign
