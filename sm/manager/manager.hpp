// The SM of one local port, with its election, traps, sweeps and SA. It does no I/O and has no
// thread: it is handed a transport and an executor, and is told of each packet. It may be destroyed
// at any time, on the executor's loop.
#pragma once

#include <memory>

#include "base/executor.hpp"
#include "mad/transport.hpp"
#include "partitions/order.hpp"
#include "sm/manager/bad_links.hpp"
#include "sm/manager/drain_order.hpp"
#include "sm/manager/hooks.hpp"
#include "sm/sa/server.hpp"

namespace weft::sm {

class Manager {
 public:
  // The config has this port's overrides applied.
  Manager(mad::Transport& transport, Executor& executor, Hooks hooks, ConfigPointer config,
          StoredState stored);
  ~Manager();

  // Joins the election. `settled` runs once: when the first bring-up has ended, or with a refusal
  // when this SM stands by or its link is down. The manager goes on in either case.
  void start(OutcomeHandler settled);
  // In place of start(): only watches the subnet. It joins no election, and sends no Set.
  void monitor(OutcomeHandler swept);
  // Hands over if it is the master and a standby exists. The fabric is left running. It waits
  // a moment for a standby that is only just starting, unless `at_once`.
  void stop(Task stopped, bool at_once = false);

  void on_packet(const mad::Packet& packet);

  // The state that Hooks::store was given in its `count`th call is on disk, or could not be
  // written.
  void on_stored(std::uint64_t count, const std::optional<Problem>& failure);

  // Runs a heavy sweep.
  void sweep(bool rebalance, OutcomeHandler done);
  // With `force`, its policy is put in force even if another SM's edit has superseded it.
  void reload(ConfigPointer config, OutcomeHandler done, bool force = false);
  // Says what this config would change, and sends no Set. A dry run calls it without start().
  void preview(const ConfigPointer& config, OutcomeHandler done, bool force = false);
  // What this master's last new config did, or else its takeover, once that is written.
  void report_last_change(OutcomeHandler done);
  // Hands over to the SM on this port, or else to the best standby, on another host if it can.
  void hand_over(std::optional<Guid> to, OutcomeHandler done);
  // A standby shows priority 0 while it stands aside, as the old master does after a handover.
  void stand_aside(bool aside);
  // Ends when the switches' tables show it and it is stored, or else refuses and drains nothing.
  void drain(DrainOrder order, std::string asker, OutcomeHandler done);
  // Says in the events who asked for this, if anyone did and this is the master.
  void note_request(std::string_view what, const std::string& asker);
  // Before a reload or its dry run: the priorities that it gives the other SMs of this daemon.
  void expect_priorities(std::map<Guid, std::uint8_t> priorities);
  // These two are CommandRelay's.
  void pass_on(Guid to, std::string command, OutcomeHandler done);
  void answer(std::uint64_t ticket, std::string reply);
  // Ends when the P_Key tables are written and the edit is stored. Its problems are only its own.
  void edit_partition(const partitions::Order& order, const std::string& asker,
                      OutcomeHandler done);
  // By GUID, LID, name or hostlist; with no words, those of all absent ports.
  void forget_leases(const std::vector<std::string>& words, bool dry_run, const std::string& asker,
                     OutcomeHandler done);
  // The time since 1970. It dates when a port was last seen, and decides nothing.
  void set_clock(std::uint64_t seconds);
  // An event about the subnet that the daemon has found itself, for the other SMs' histories.
  void share_event(const Finding& event, std::optional<bool> cleared);

  // Passes a message about a switchless cluster to the SM on this port.
  void tell_neighbour(Guid port, const std::string& message, OutcomeHandler done);
  void on_bad_link(const BadLink& link);
  // Takes an encoded watch::Memory, if this is the master.
  void store_watched(const std::string& memory);
  [[nodiscard]] const watch::Memory& watched() const;
  // Whether this is a standby that is given the master's state.
  [[nodiscard]] bool follows_master() const;

  [[nodiscard]] Status status() const;
  // Empty unless this is the master.
  [[nodiscard]] std::vector<LeaseState> leases() const;
  [[nodiscard]] const config::PartitionEdits& partition_edits() const;
  // The partitions in force, without those edits.
  [[nodiscard]] const config::Access& unedited_access() const;
  [[nodiscard]] bool withholds_partitions() const;
  // As in status(), but at no cost.
  [[nodiscard]] std::shared_ptr<const Fabric> fabric() const;
  // Why a monitor carries out no command that changes the subnet. Nothing for an SM.
  [[nodiscard]] std::optional<Problem> refusal_as_monitor() const;
  // Whether a round is under way, so that work which can wait should.
  [[nodiscard]] bool is_busy() const;
  // Null unless this is the master and the subnet has been programmed.
  [[nodiscard]] std::shared_ptr<const sa::Snapshot> snapshot() const;
  [[nodiscard]] const sa::Server* sa_server() const;

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::sm
