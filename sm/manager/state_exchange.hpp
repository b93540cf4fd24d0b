// Keeps the stored state of the subnet's Weft SMs the same. Once a second the master and each other
// SM compare digests of their summaries, in one packet each way. When those differ they exchange
// the summaries, and then the parts that either lacks. Either side takes a part that is newer than
// its own, and the master merges those that were changed on both.
#pragma once

#include <list>
#include <set>

#include "base/lifetime.hpp"
#include "sm/manager/election_driver.hpp"
#include "sm/manager/state_messages.hpp"

namespace weft::sm {

class StateExchange {
 public:
  struct Peer {
    std::optional<SmSummary> summary;  // nothing unless it shares state with us
    Digest digest{};
    Digest knows_ours{};
    bool is_current{};  // the summary is the one that it last named
    Time heard;
    std::optional<PeerFailure> failure;  // of the last call
    unsigned failures{};                 // of that kind, in a row, while it answered its polls
    Time first_failed;
    bool is_calling{};
  };

  struct Received {
    std::vector<const StoredPart*> changed;
    std::vector<const StoredPart*> conflicts;  // both had changed these, and differently
  };

  enum class Merges { no, ours_first, theirs_first };

  struct Hooks {
    std::function<SmSummary()> summary;  // without the versions
    std::function<Merges()> merges;
    std::function<void(const RemoteSm&, const Received&)> on_message;
    Task on_failure;
  };

  StateExchange(SmContext& context, ElectionDriver& election, Hooks hooks);

  // Forgets the SMs that have gone.
  void tidy();
  void call(Guid port);
  void call_all();

  // `done` runs when each SM that answers has stored our state, or cannot.
  void when_stored(Duration limit, StoredHandler done);
  // `done` runs when we have the state of each SM that answers. It may run before this returns.
  void when_caught_up(Duration limit, Task done);

  [[nodiscard]] const std::map<Guid, Peer>& peers() const { return peers_; }
  [[nodiscard]] const Peer* find(Guid port) const;
  [[nodiscard]] std::set<Guid> standbys_in_touch() const;
  // A Weft SM that answers polls, on a link that carries LID-routed packets.
  [[nodiscard]] bool can_call(const RemoteSm& sm) const;
  [[nodiscard]] bool has_all_of(const Peer& peer) const;

 private:
  struct Waiter {
    std::uint64_t id{};
    std::optional<PartVersions> to_store;  // nothing while catching up
    std::set<Guid> left;
    std::optional<Problem> failure;
    StoredHandler done;
  };

  [[nodiscard]] bool shares(const StoredPart& part) const;
  [[nodiscard]] SmSummary own_summary() const;
  [[nodiscard]] StateMessage message_for(const Peer& peer) const;
  void serve(Guid from, const std::string& body, const Respond& respond);
  void send(Guid port, unsigned turn);
  void on_reply(Guid port, unsigned turn, std::uint64_t last_waiter, const PeerReply& reply);
  void on_failure(Guid port, PeerFailure failure, std::uint64_t last_waiter);
  void take(Guid port, StateMessage& message);
  void wait(Waiter waiter, Duration limit);
  void release(Guid port, Waiter& waiter, std::optional<Problem> failure);
  [[nodiscard]] std::optional<Problem> why_not_stored(Guid port, std::string_view why) const;
  void finish(std::uint64_t id);

  SmContext& context_;
  ElectionDriver& election_;
  Hooks hooks_;
  std::map<Guid, Peer> peers_;
  std::list<Waiter> waiters_;
  std::uint64_t last_waiter_{};
  // The last summary that was sent, since it rarely changes and its digest is costly.
  mutable std::optional<SmSummary> digested_;
  mutable Digest digest_{};
  Registration registration_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
