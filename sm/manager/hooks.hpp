// The callbacks through which a Manager reports events and stores its state.
#pragma once

#include <functional>
#include <memory>

#include "config/config.hpp"
#include "ib/problem.hpp"
#include "sm/manager/status.hpp"
#include "sm/manager/stored_state.hpp"

namespace weft::sm {

// An event of a master, on its way to the other SMs.
struct SharedEvent {
  std::uint64_t run{}, number{};  // together these tell it from all others
  Guid port{};                    // of the SM that reported it
  std::string from;               // that port's name
  std::uint64_t age_ms{};         // as the SMs' clocks may differ
  Severity severity{};
  Problem what;
  std::optional<bool> cleared;  // as in control::PastEvent
};

struct Hooks {
  EventSink report;
  // Called only when it has changed. Manager::on_stored() is to be told, later, how that went.
  std::function<void(const StoredState&)> store;
  std::uint64_t incarnation{};  // random, so that no message of an earlier run is taken
  // Gets what another SM has passed to its Manager::tell_neighbour(). It may be empty.
  std::function<void(Guid from, const std::string& message)> on_neighbour;
  // Another SM's event, for the history alone. After a restart it may be given again.
  std::function<void(const SharedEvent&)> report_shared;
};

using ConfigPointer = std::shared_ptr<const config::Config>;
using OutcomeHandler = std::function<void(const Outcome&)>;

}  // namespace weft::sm
