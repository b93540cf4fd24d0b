#include "tests/sim/clock.hpp"

#include <algorithm>
#include <utility>

namespace weft::sim {

std::optional<Time> Clock::next() const {
  return heap_.empty() ? std::nullopt : std::optional{heap_.front().when};
}

void Clock::at(Time when, Action action) {
  if (free_slots_.empty()) {
    free_slots_.push_back(actions_.size());
    actions_.emplace_back();
  }
  const std::size_t slot = free_slots_.back();
  free_slots_.pop_back();
  actions_[slot] = std::move(action);
  heap_.push_back({std::max(when, now_), scheduled_++, slot});
  std::ranges::push_heap(heap_, std::greater{});
}

void Clock::run_to(Time end) {
  while (!heap_.empty() && heap_.front().when <= end) {
    std::ranges::pop_heap(heap_, std::greater{});
    const Entry due = heap_.back();
    heap_.pop_back();
    now_ = due.when;
    free_slots_.push_back(due.slot);
    std::exchange(actions_[due.slot], nullptr)();
  }
  now_ = std::max(now_, end);
}

std::uint64_t Dice::roll() {
  std::uint64_t mixed = state_ += 0x9E37'79B9'7F4A'7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58'476D'1CE4'E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D0'49BB'1331'11EB;
  return mixed ^ mixed >> 31;
}

bool Dice::chance(double probability) {
  return probability > 0 && static_cast<double>(roll() >> 11) * 0x1p-53 < probability;
}

Duration Dice::up_to(Duration longest) {
  return Duration{below(static_cast<std::uint64_t>(longest.count()) + 1)};
}

}  // namespace weft::sim
