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
    undrain,
    edit_partition,
    forget_leases,
    preview_forgetting,
    set_clock,
    pass_on,
    answer,
    stand_aside,
    stand_by,
    tell_neighbour,
    share_event,
    monitor,
    bad_link,
    store_watched,
    last_change
  };

  Kind kind{};
  ConfigPointer config;             // reload and preview
  std::optional<Guid> successor;    // hand_over, pass_on and tell_neighbour
  PortKey place;                    // drain and undrain
  std::string asker;                // "alice on node02", for the events; empty if no person asked
  partitions::Order partition;      // edit_partition
  std::vector<std::string> leases;  // forget_leases and preview_forgetting
  std::uint64_t wall_seconds{};     // set_clock
  std::string message;              // pass_on, answer, tell_neighbour and store_watched
  bool force{};                     // reload, preview and stop
  Finding event;                    // share_event
  std::optional<bool> cleared;      // share_event
  DrainOrder drain_order;           // drain and undrain; with no places, it is for `place`
  std::uint64_t ticket{};           // answer
  // reload and preview: the priorities that the same config gives this daemon's ports.
  std::map<Guid, std::uint8_t> local_priorities;
  BadLink link;
};

inline void carry_out(Manager& manager, const AdminCommand& command, OutcomeHandler done) {
  using enum AdminCommand::Kind;
  if (command.config) manager.expect_priorities(command.local_priorities);
  if (command.kind == hand_over) manager.note_request("a handover", command.asker);
  if (command.kind == sweep) manager.note_request("a heavy sweep", command.asker);
  if (command.kind == rebalance) manager.note_request("new routes", command.asker);
  const bool changes_nothing =
      command.kind == stop || command.kind == sweep || command.kind == reload;
  if (auto refusal = manager.refusal_as_monitor(); refusal && !changes_nothing) {
    return done({.refusal = std::move(refusal)});
  }
  switch (command.kind) {
    case monitor: return manager.monitor(std::move(done));
    case bad_link: manager.on_bad_link(command.link); return done({});
    case store_watched: manager.store_watched(command.message); return done({});
    case start: return manager.start(std::move(done));
    case stop: return manager.stop([done = std::move(done)] { done({}); }, command.force);
    case edit_partition:
      return manager.edit_partition(command.partition, command.asker, std::move(done));
    case forget_leases:
    case preview_forgetting:
      return manager.forget_leases(command.leases, command.kind == preview_forgetting,
                                   command.asker, std::move(done));
    case set_clock: manager.set_clock(command.wall_seconds); return done({});
    case sweep:
    case rebalance: return manager.sweep(command.kind == rebalance, std::move(done));
    case reload: return manager.reload(command.config, std::move(done), command.force);
    case share_event: manager.share_event(command.event, command.cleared); return done({});
    case preview: return manager.preview(command.config, std::move(done), command.force);
    case last_change: return manager.report_last_change(std::move(done));
    case hand_over: return manager.hand_over(command.successor, std::move(done));
    case tell_neighbour:
      return manager.tell_neighbour(command.successor.value_or(Guid{}), command.message,
                                    std::move(done));
    case drain:
    case undrain: {
      DrainOrder order = command.drain_order;
      if (order.places.empty()) order.places = {command.place};
      order.undrains = command.kind == undrain;
      return manager.drain(std::move(order), command.asker, std::move(done));
    }
    case pass_on:
      return manager.pass_on(command.successor.value_or(Guid{}), command.message, std::move(done));
    case answer: manager.answer(command.ticket, command.message); return done({});
    case stand_aside:
    case stand_by: manager.stand_aside(command.kind == stand_aside); return done({});
  }
}

}  // namespace weft::sm
