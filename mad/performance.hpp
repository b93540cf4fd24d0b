// Reads and resets PortCounters and PortCountersExtended at a port's performance management agent
// (PMA). These MADs are LID-routed, so the links on the way must be Active.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "mad/window.hpp"

namespace weft::mad {

enum class Counter : std::uint8_t {
  symbol_errors,
  link_recoveries,
  link_downed,
  receive_errors,
  remote_physical_errors,
  switch_relay_errors,
  transmit_discards,
  transmit_constraint_errors,
  receive_constraint_errors,
  link_integrity_errors,
  buffer_overruns,
  vl15_dropped,
  transmit_wait,  // in ticks, whose length depends on the device
  transmit_bytes,
  receive_bytes,
  transmit_packets,
  receive_packets,
};

inline constexpr std::size_t counter_count = raw(Counter::receive_packets) + 1;

constexpr bool counts_errors(Counter counter) { return counter < Counter::transmit_wait; }

struct CounterName {
  Counter counter;
  std::string_view name;      // "symbol_errors"
  std::string_view standard;  // "SymbolErrorCounter", as perfquery prints it
};

// In the order of the enumeration.
const std::array<CounterName, counter_count>& counter_names();

struct Reading {
  std::uint64_t value{};
  bool saturated{};  // stuck at its maximum, so it no longer counts

  bool operator==(const Reading&) const = default;
};

struct PortCounters {
  std::array<std::optional<Reading>, counter_count> readings;  // none if the port lacks it

  const std::optional<Reading>& operator[](Counter counter) const { return readings[raw(counter)]; }
  std::optional<Reading>& operator[](Counter counter) { return readings[raw(counter)]; }
};

// How much a counter grew. With either flag set, it grew by at least that much.
struct Growth {
  std::uint64_t amount{};
  bool reset{};  // someone cleared it in between
  bool saturated{};

  bool operator==(const Growth&) const = default;
};

Growth growth(Reading before, Reading after);

// A switch has one agent, at the LID of port 0. On an adapter each port has its own.
struct PerformanceAgent {
  Lid lid{};
  Guid node{};
};

// Where an agent has said that its requests are to go.
struct Redirection {
  Lid lid{};
  PKey partition{};  // 0 for the default one
  std::uint32_t queue_pair{}, q_key{};
  std::uint8_t sl{};

  bool operator==(const Redirection&) const = default;
};

struct PerformanceQuery {
  Method method = Method::get;
  std::uint16_t attribute{};
  PortNumber port{};
  std::uint16_t select{}, select2{};  // the counters that a Set clears
};

// Sends any request of this class. It follows the redirection that is known, and those in replies.
void ask_performance(Batch& batch, PerformanceAgent agent, std::optional<Redirection> redirection,
                     PerformanceQuery query, ReplyHandler handler);

// What an agent's ClassPortInfo says. Ask for it again when reads fail, as the agent may have
// moved.
struct CounterSupport {
  bool wide_traffic{};  // 64-bit data and packet counters
  bool wide_errors{};
  bool transmit_wait{};
  bool reed_solomon{};  // PortExtendedSpeedsCounters has a layout for that kind of FEC
  std::optional<Redirection> redirection;
};

// The handlers get nothing if the agent is silent or refuses.
void ask_counter_support(Batch& batch, PerformanceAgent agent,
                         std::function<void(std::optional<CounterSupport>)> done);
// Uses the widest counters that there are.
void ask_counters(Batch& batch, PerformanceAgent agent, CounterSupport support, PortNumber port,
                  std::function<void(const std::optional<PortCounters>&)> done);
// Clears them for every reader.
void reset_counters(Batch& batch, PerformanceAgent agent, CounterSupport support, PortNumber port,
                    std::function<void(bool cleared)> done);

}  // namespace weft::mad
