// Passes the master's events to the other SMs, so that whichever is the master next has the
// subnet's past. A standby leaves it to the master to report what both of them see.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "base/lifetime.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class EventSharing {
 public:
  static constexpr std::size_t most_events = 1000;

  enum class Role {
    alone,        // it reports what it sees, except what a master has told it already
    follower,     // of a master that shares its events
    taking_over,  // as `alone`, but its events are shared
    master
  };

  explicit EventSharing(SmContext& context);

  void set_role(Role role);
  // The SMs that events are sent to, each with what tells its present run from others.
  void set_receivers(const std::map<Guid, std::uint64_t>& runs);
  // Returns false for an event of this SM that is not to be reported.
  bool on_report(const Finding& event);
  void share(const Finding& event, std::optional<bool> cleared = {});
  // `done` runs when every receiver has every event, or at the deadline.
  void when_sent(Time deadline, const Task& done);

 private:
  struct Entry {
    SharedEvent event;
    Time when;
    Guid via{};
  };
  struct Receiver {
    std::uint64_t run{};
    std::uint64_t next{};  // counts the entries that have ever been added
    bool is_calling{};
  };

  void add(Entry entry);
  void receive(Guid from, const std::string& body);
  void send();
  void send_to(Guid port, Receiver& receiver);
  [[nodiscard]] bool was_told(const Problem& what) const;

  SmContext& context_;
  Role role_{};
  std::deque<Entry> entries_;
  std::uint64_t dropped_{}, own_events_{};
  std::set<std::pair<std::uint64_t, std::uint64_t>> known_;  // the run and number of each entry
  std::map<Guid, Receiver> receivers_;
  std::map<std::pair<PortKey, bool>, Code> told_;    // a master's last word on each port
  std::deque<std::pair<Time, Finding>> unreported_;  // in case the master dies before it tells
  Alarm send_alarm_;
  Registration registration_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
