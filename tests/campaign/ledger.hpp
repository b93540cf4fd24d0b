// What the administrator has asked for, what was acknowledged, and which SM must know of it by now.
// It follows docs/shared-state.md, and reads nothing of an SM but its state in the election.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/scenario/rig/sm.hpp"

namespace weft::campaign {

// A change that was not acknowledged may or may not have been made, and of two that were made apart
// either may win. So a subject, such as one cable's drain, has a set of possible values.
class Ledger {
 public:
  using Values = std::set<unsigned>;
  using Subjects = std::map<std::string, Values>;
  using Id = std::size_t;

  Ledger(sim::Network& network, const std::deque<scenario::Sm>& sms);

  // This holds on every SM, in place of all earlier changes.
  void declare(const Subjects& subjects);
  Id begin(std::size_t sm, Subjects subjects);
  void acknowledge(Id id);
  // It has been made by now, or else never will be.
  void abandon(Id id) { changes_[id].ended = ++events_; }
  // It was refused, and has left no trace.
  void cancel(Id id) { changes_[id].subjects.clear(); }

  // The values that no acknowledged change which this SM must know of has replaced. With no SM, all
  // that the subject has ever had.
  [[nodiscard]] Values possible(std::optional<std::size_t> sm, const std::string& subject) const;

  // Notes which SMs are in touch. It must run after every fault, and several times a second.
  void look();
  // It has been the master or the standby of another, with a clear path, for long enough to share.
  [[nodiscard]] bool is_in_touch(std::size_t sm) const;
  [[nodiscard]] bool are_all_in_touch() const;
  // It has exchanged everything with another SM since this change began.
  [[nodiscard]] bool has_shared_since(Id id) const;

 private:
  // By SM: the event up to which all that it knew has been passed on.
  using Heard = std::vector<std::uint64_t>;

  struct Change {
    std::size_t sm{};
    Subjects subjects;
    Heard known;  // to that SM when it began
    std::uint64_t ended = UINT64_MAX;
    bool is_acknowledged{};
  };

  struct Touch {
    Time since;
    Heard to_share;  // what the two knew then
    bool has_shared{};
  };

  static bool covers(const Heard& heard, const Change& change);
  [[nodiscard]] Heard heard_by(std::size_t sm) const;
  [[nodiscard]] bool has_clear_path(std::size_t master, std::size_t standby) const;

  sim::Network& network_;
  const std::deque<scenario::Sm>& sms_;
  std::vector<Change> changes_;
  std::vector<Heard> heard_;
  std::map<std::pair<std::size_t, std::size_t>, Touch> touches_;  // by master and standby
  std::uint64_t events_{};
};

}  // namespace weft::campaign
