// Requests and replies between the Weft SMs of one subnet, in band. They travel as LID-routed
// vendor MADs, so both ports must be Active. The channel compresses a body, cuts it into packets,
// retries those, and delivers it at most once. A PeerSeal below it proves who may take part.
#pragma once

#include <variant>

#include "base/lifetime.hpp"
#include "config/trust.hpp"
#include "mad/window.hpp"
#include "sm/peers/peer_server.hpp"

namespace weft::sm {

using config::Trust;

enum class PeerFailure {
  silent,       // the request may have been served all the same
  unsupported,  // it is another kind of SM, an older weftd, or no longer runs
  untrusted,    // its keys or its secret differ from ours
  refused,      // it does not serve the topic at present, or does not know us as an SM
  too_large,
};

struct PeerReply {
  std::string body;
  std::optional<PeerFailure> failure;
};

using PeerReplyHandler = std::function<void(PeerReply)>;

// The SMs that the election accepts.
struct PeerDirectory {
  std::function<Guid()> own_port;
  // `silent` means that it may soon be known.
  std::function<std::variant<Lid, PeerFailure>(Guid)> locate;
  // The SL on which ports reach the SM. The QoS tables may drop any other.
  std::function<std::uint8_t()> sl = [] { return std::uint8_t{}; };
};

class PeerChannel {
 public:
  // `incarnation` differs between all runs of all SMs.
  PeerChannel(mad::Transport& transport, mad::Window& window, std::uint64_t incarnation);

  void set_directory(PeerDirectory directory) { directory_ = std::move(directory); }
  void set_trust(Trust trust) { trust_ = trust; }
  [[nodiscard]] Trust trust() const { return trust_; }

  // Replaces any earlier handler of the topic.
  [[nodiscard]] Registration serve(Topic topic, PeerHandler handler) {
    return server_.serve(topic, std::move(handler));
  }
  // `done` runs once, never inside this call, and not at all if the channel is destroyed first. The
  // call fails when no part of either body has moved for `patience`.
  void call(Guid port, Topic topic, const std::string& request, PeerReplyHandler done,
            Duration patience = 5s);

  void on_request(const mad::Packet& packet, mad::Header header);

 private:
  struct Link {
    std::uint64_t session{};
    std::uint32_t last_call{};
    bool is_opening{};
  };

  struct Call {
    Guid port{};
    Topic topic{};
    std::string request, reply;  // both packed
    PeerReplyHandler done;
    Duration patience{};
    Time moved;
    std::uint64_t session{};
    std::uint32_t number{};
    std::size_t taken{};  // of the request
    unsigned tries{};
    bool is_in_flight{};
    Duration pause = 1ms;
    PeerFailure if_given_up = PeerFailure::silent;
  };

  // What came of one packet. It has neither if it was lost.
  struct Answer {
    std::optional<PeerPacket> packet;
    std::optional<PeerFailure> failure;
    bool was_retried{};
  };

  void watch(std::uint64_t id, Time deadline);
  void step(std::uint64_t id);
  void step_later(std::uint64_t id);
  void open(Guid port, Lid lid);
  void on_opened(Guid port, const Answer& answer);
  void on_answer(std::uint64_t id, const Answer& answer);
  void take_piece(std::uint64_t id, const PeerPacket& piece);
  void exchange(Lid lid, const PeerPacket& packet, std::function<void(const Answer&)> then);
  void finish(std::uint64_t id, PeerReply reply);

  mad::Transport& transport_;
  mad::Window& window_;
  mad::Batch batch_;
  PeerServer server_;
  PeerDirectory directory_;
  Trust trust_{};
  std::uint64_t last_id_;  // of calls and challenges
  std::map<Guid, Link> links_;
  std::map<std::uint64_t, Call> calls_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
