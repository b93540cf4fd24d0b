// Makes the Weft SMs of a subnet act as one. It follows the election, and from that decides when
// state and events are exchanged, when an edit to the policy takes effect, and whether a new master
// may trust the policy that it has.
#pragma once

#include "sm/manager/event_sharing.hpp"
#include "sm/manager/policy_keeper.hpp"
#include "sm/manager/state_exchange.hpp"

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
  [[nodiscard]] bool has_inherited() const { return election_.has_met_master() || was_away_; }
  // The partitions in effect are those that the last master went by, so none need be withheld.
  [[nodiscard]] bool knows_partitions() const;

  // Follows SmContext::configure(). Returns a handler that adds what came of the policy to the
  // outcome, once that is decided and stored, and then calls `done`.
  OutcomeHandler on_reload(bool force, OutcomeHandler done);
  // The sections that a reload of this file would put in force.
  [[nodiscard]] PolicySections taken_by_reload(const ConfigFile& file, bool force) const;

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
  [[nodiscard]] std::vector<KnownFile> known_files() const;
  [[nodiscard]] std::optional<PolicySections> agreed_sections() const;
  [[nodiscard]] std::vector<Problem> own_differences() const;

  void on_caught_up();
  void on_message(const RemoteSm& sm, const StateExchange::Received& received);
  bool apply(const RemoteSm& sm, const StateExchange::Received& received);
  void report_conflict(const RemoteSm& sm, const StoredPart& part);
  void follow(const RemoteSm& master, const SmSummary& summary);
  void check_master();
  void conclude_as_standby();
  PolicySections decide_own_request();
  void decide_requests();
  void update_events();
  void report_differences();
  void finish_reload(Outcome outcome, PolicySections before, const OutcomeHandler& done);

  SmContext& context_;
  ElectionDriver& election_;
  Hooks hooks_;
  PolicyKeeper policy_;
  EventSharing events_;
  StateExchange exchange_;

  std::vector<DescribedSetting> settings_;
  std::array<Digest, config::policy_sections.size()> in_force_{};  // as last applied
  std::map<Guid, std::uint64_t> decided_;                          // each SM's last request
  std::vector<Problem> reported_;
  Time next_exchange_{};
  std::uint64_t role_{};  // counts the changes of state
  bool was_master_{}, defers_{}, has_caught_up_{}, has_planned_{}, is_stopping_{};
  bool master_shares_nothing_{}, has_warned_of_secret_{};

  // What a new master needs in order to trust its stored partitions.
  std::optional<Time> in_step_;  // when they were last known to be the latest
  Lid last_master_{};            // as of that time
  bool is_fresh_{};
  bool was_away_{};        // another SM has been the master since this one last ran
  bool is_unconfirmed_{};  // they came from a file, after a master that shared nothing
  Guid rival_{};           // a second master, whose state has yet to be merged
  Lifetime lifetime_;
};

}  // namespace weft::sm
