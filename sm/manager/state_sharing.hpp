// Makes the Weft SMs of a subnet act as one. It follows the election, decides when state and events
// are exchanged, and tells the parts that keep the policy what has been learned.
#pragma once

#include "sm/manager/event_sharing.hpp"
#include "sm/manager/partition_trust.hpp"
#include "sm/manager/sm_differences.hpp"

namespace weft::sm {

class StateSharing {
 public:
  struct Hooks {
    Task on_change;  // of the stored state or of config(), by another SM; or of what a plan may
                     // trust
    Task on_master_shares_nothing;
  };

  StateSharing(SmContext& context, ElectionDriver& election, Hooks hooks);

  void start();
  void on_master();
  void on_not_master();
  void on_poll_tick();
  void on_pause(Duration pause);
  // Follows each round of the master.
  void on_planned(bool withholds_partitions);
  // Before a master hands over for good.
  void on_stopping() { is_stopping_ = true; }
  // Gives the other SMs a moment to take the last changes and events.
  void flush(Task done);

  // A new master first takes what the other SMs know. Returns false if `then` will run after that.
  bool catch_up(Task then);
  // The fabric may have been another master's.
  [[nodiscard]] bool has_inherited() const {
    return election_.has_met_master() || trust_.was_away();
  }
  // The partitions in effect are those that the last master went by, so none need be withheld.
  [[nodiscard]] bool knows_partitions() const { return trust_.is_trusted(); }

  // Follows SmContext::configure(). Returns a handler that adds what came of the policy to the
  // outcome, once that is decided and stored, and then calls `done`.
  OutcomeHandler on_reload(bool force, OutcomeHandler done);
  // The sections that a reload of this file would put in force.
  [[nodiscard]] PolicySections taken_by_reload(const ConfigFile& file, bool force) const;
  [[nodiscard]] PolicySections edits_in(const ConfigFile& file) const {
    return policy_.edits_in(file);
  }

  void when_standbys_have_stored(StoredHandler done);
  bool on_report(const Finding& event);
  void share_event(const Finding& event, std::optional<bool> cleared);

  // For a standby: the master shares its state, or may yet turn out to.
  [[nodiscard]] bool master_may_share() const;
  [[nodiscard]] std::vector<Problem> differences() const;

 private:
  [[nodiscard]] bool is_master() const { return election_.state() == SmState::master; }
  [[nodiscard]] const SmSummary* masters_summary() const;
  [[nodiscard]] SmSummary summary() const;
  [[nodiscard]] StateExchange::Merges merges() const;
  [[nodiscard]] DifferenceFinder::Role finder_role() const;
  [[nodiscard]] Duration longest_catch_up() const;

  void on_caught_up();
  void on_message(const RemoteSm& sm, const StateExchange::Received& received);
  bool apply(const RemoteSm& sm, const StateExchange::Received& received);
  void follow(const RemoteSm& master, const SmSummary& summary);
  void check_master();
  void conclude_as_standby();
  void decide_own_request();
  void decide_requests();
  void on_partitions_edited();
  PolicySections note_policy_in_force();
  void update_events();
  void report_differences();

  SmContext& context_;
  ElectionDriver& election_;
  Hooks hooks_;
  PolicyKeeper policy_;
  EventSharing events_;
  StateExchange exchange_;
  PolicyArbiter arbiter_;
  PartitionTrust trust_;
  DifferenceFinder differences_;

  std::array<Digest, config::policy_sections.size()> in_force_{};  // as last applied
  Time next_exchange_{};
  Guid followed_{};  // the last master that this SM had all the state of
  Time followed_at_{};
  std::uint64_t role_{};  // counts the changes of state
  bool was_master_{}, defers_{}, has_caught_up_{}, has_planned_{}, is_stopping_{};
  bool has_master_role_{}, master_shares_nothing_{};
  Lifetime lifetime_;
};

}  // namespace weft::sm
