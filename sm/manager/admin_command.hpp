// An administrator's command to a Manager, as a value, so that it can be recorded and replayed.
#pragma once

#include "sm/manager/manager.hpp"

namespace weft::sm {

struct AdminCommand {
  // The values are stored in records.
  enum class Kind : std::uint8_t {
    start,
    stop,
    sweep,
    rebalance,
    reload,
    preview,
    hand_over,
    drain,
    undrain
  };

  Kind kind{};
  ConfigPointer config;           // reload and preview
  std::optional<Guid> successor;  // hand_over
  PortKey place;                  // drain and undrain
  std::string asker;              // "alice on node02", for the events; empty if no person asked
};

inline void carry_out(Manager& manager, const AdminCommand& command, OutcomeHandler done) {
  using enum AdminCommand::Kind;
  switch (command.kind) {
    case start: return manager.start(std::move(done));
    case stop: return manager.stop([done = std::move(done)] { done({}); });
    case sweep:
    case rebalance: return manager.sweep(command.kind == rebalance, std::move(done));
    case reload: return manager.reload(command.config, std::move(done));
    case preview: return manager.preview(command.config, std::move(done));
    case hand_over: return manager.hand_over(command.successor, std::move(done));
    case drain:
    case undrain: return manager.drain(command.place, command.kind == drain, std::move(done));
  }
}

}  // namespace weft::sm
