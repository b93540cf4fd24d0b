#include "discovery/counter_sample.hpp"

#include <algorithm>

namespace weft::discovery {
namespace {

static_assert(mad::counter_count <= 32);

constexpr std::uint32_t bit_of_counter(std::size_t index) { return 1U << index; }

// Twice what the link can carry, which leaves room for an answer that was slow to come.
bool exceeds_link(std::uint64_t bytes, Duration span, Rate rate) {
  const double seconds = std::chrono::duration<double>{span}.count() + 1;
  return rate != Rate{} && static_cast<double>(bytes) > 2 * seconds * in_gbps(rate) * 1e9 / 8;
}

}  // namespace

PortSample::PortSample(PortId port, const PortSample* before) : port_{port} {
  if (before == nullptr) return;
  values_ = before->values_;
  read_at_ = before->read_at_;
  present_ = before->present_;
  saturated_ = before->saturated_;
}

void PortSample::take(const mad::PortCounters& read, Time now, Rate rate) {
  const auto span = (now - read_at_) / 1ms;
  span_ms_ = present_ != 0 && span > 0 && span <= UINT32_MAX ? static_cast<std::uint32_t>(span) : 0;
  measured_ = 0;
  if (span_ms_ > 0) measure(read, rate);
  answered_ = true;
  read_at_ = now;
  present_ = saturated_ = 0;
  for (std::size_t i = 0; i < mad::counter_count; ++i) {
    if (!read.readings[i]) continue;
    values_[i] = read.readings[i]->value;
    present_ |= bit_of_counter(i);
    if (read.readings[i]->saturated) saturated_ |= bit_of_counter(i);
  }
}

void PortSample::measure(const mad::PortCounters& read, Rate rate) {
  using enum mad::Counter;
  bool is_traffic_known = true;
  for (std::size_t i = 0; i < mad::counter_count; ++i) {
    if (!read.readings[i] || (present_ & bit_of_counter(i)) == 0) continue;
    const auto counter = static_cast<mad::Counter>(i);
    const mad::Growth growth = mad::growth({values_[i]}, *read.readings[i]);
    if (i < error_count) {
      if (growth.saturated && growth.amount == 0) continue;
      error_increments_[i] =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(growth.amount, UINT32_MAX));
    } else {
      // These are cleared together, and one of them may already have passed its old value.
      const bool is_data = counter == transmit_bytes || counter == receive_bytes;
      if (counter != transmit_wait && growth.reset) is_traffic_known = false;
      if (is_data && exceeds_link(growth.amount, span(), rate)) is_traffic_known = false;
      if (growth.reset || growth.saturated) continue;
      traffic_increments_[i - error_count] = growth.amount;
    }
    measured_ |= bit_of_counter(i);
  }
  if (!is_traffic_known) measured_ &= bit_of_counter(error_count) - 1;
}

std::optional<mad::Reading> PortSample::reading(mad::Counter counter) const {
  const std::uint32_t bit = bit_of_counter(raw(counter));
  if (!answered_ || (present_ & bit) == 0) return std::nullopt;
  return mad::Reading{values_[raw(counter)], (saturated_ & bit) != 0};
}

std::optional<mad::PortCounters> PortSample::counters() const {
  if (!answered_) return std::nullopt;
  mad::PortCounters all;
  for (const mad::CounterName& named : mad::counter_names()) {
    all[named.counter] = reading(named.counter);
  }
  return all;
}

std::optional<std::uint64_t> PortSample::increment(mad::Counter counter) const {
  const std::size_t i = raw(counter);
  if ((measured_ & bit_of_counter(i)) == 0) return std::nullopt;
  return i < error_count ? error_increments_[i] : traffic_increments_[i - error_count];
}

bool PortSample::has_new_errors() const {
  return std::ranges::any_of(error_increments_, [](std::uint32_t count) { return count > 0; });
}

const PortSample* CounterSample::find(PortId port) const {
  const auto found = std::ranges::lower_bound(ports, port, {}, &PortSample::port);
  return found != ports.end() && found->port() == port ? &*found : nullptr;
}

}  // namespace weft::discovery
