// Edits files, restarts SMs and gives them commands, and enters each in the ledger.
#pragma once

#include <functional>
#include <list>

#include "tests/campaign/orders.hpp"

namespace weft::campaign {

class Administrator {
 public:
  struct Hooks {
    std::function<void(const std::string&)> trace;
    std::function<void(scenario::Sm&)> before_start;
  };

  // Without `edits_partitions`, the chores are only drains, reloads and restarts.
  Administrator(sim::Network& network, sim::Dice& dice, std::deque<scenario::Sm>& sms,
                Orders& orders, bool edits_partitions, Hooks hooks);

  void start(scenario::Sm& sm);
  // Begins some chore, and does not wait for its end.
  void begin_chore();
  // Edits every file and then reloads or restarts each SM, or edits and restarts only the master.
  // Nothing acknowledges such an edit, so it counts only if all SMs are in touch before and after.
  void roll_out_edit();
  // As Ledger::look().
  void look();
  // Empty unless an SM that still runs has yet to answer a command, or to restart.
  [[nodiscard]] std::string why_waiting() const;

 private:
  // What may yet put the policy of an SM's file in force, short of `weft reload --force`.
  enum class Awaits { nothing, reload, any_reading };

  struct Host {
    unsigned file{};  // an index of Orders::files
    Awaits awaits{};
    bool has_copies{};  // other SMs have the same file
    unsigned run{};
    bool is_restarting{};
  };

  // A command awaits its reply. A file that has been read awaits the master's decision.
  struct Pending {
    std::size_t sm{};
    unsigned run{};
    Ledger::Id id{};
    std::optional<unsigned> file_read;
    std::string words;
  };

  enum class Verdict { done, refused, unknown };
  using Judge = std::function<Verdict(const sm::Outcome&)>;

  [[nodiscard]] bool takes_commands(std::size_t sm) const;
  std::optional<std::size_t> pick_sm(bool prefers_master);
  sm::OutcomeHandler command(std::size_t sm, std::string words, Ledger::Subjects subjects,
                             Judge judge);
  void note_reading(std::size_t sm, bool may_take_effect);
  unsigned new_file();
  void put_file(std::size_t sm, unsigned file, bool has_copies);
  void restart(std::size_t sm);
  void reload(std::size_t sm, bool force);
  void edit_and_apply(std::size_t sm);
  void drain(std::size_t sm);
  void edit_partition(std::size_t sm);
  bool wait_until(const std::function<bool()>& holds);

  sim::Network& network_;
  sim::Dice& dice_;
  std::deque<scenario::Sm>& sms_;
  Orders& orders_;
  Ledger& ledger_;
  bool edits_partitions_;
  Hooks hooks_;
  std::vector<Host> hosts_;
  std::list<Pending> pending_;
  // Chores keep to a few, so that they often undo each other.
  std::vector<const sim::Port*> members_, places_;
};

// The storage partition with these members. No two versions are the same.
config::Access access_of(const Orders::File& file, unsigned version);

}  // namespace weft::campaign
