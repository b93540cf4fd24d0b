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

// An administrator's command that another SM has passed on.
struct PassedCommand {
  std::uint64_t ticket{};  // for Manager::answer()
  std::string sender;      // the name of that SM
  std::string command;     // untrusted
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
  std::function<void(PassedCommand)> take_command;
};

// "alice on node02", or empty if no person asked.
inline Problem with_asker(Problem event, const std::string& asker) {
  if (!asker.empty()) event.fault += " (asked by " + asker + ")";
  return event;
}

using ConfigPointer = std::shared_ptr<const config::Config>;
using OutcomeHandler = std::function<void(const Outcome&)>;

}  // namespace weft::sm
