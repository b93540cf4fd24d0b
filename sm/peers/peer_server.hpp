// The answering half of the channel between Weft SMs. It serves each call at most once: a session
// is never issued twice, not even after a restart, and a call's number is used once in a session.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>

#include "base/time.hpp"
#include "sm/peers/peer_packet.hpp"

namespace weft::sm {

// May be called later, or never.
using Respond = std::function<void(std::string body)>;
using PeerHandler = std::function<void(Guid from, std::string request, Respond respond)>;
// A topic is served for as long as this lives.
using Registration = std::shared_ptr<const PeerHandler>;

class PeerServer {
 public:
  struct Caller {
    Guid own_port{};
    std::function<bool(Guid)> may_be;  // whether the packet can have come from this SM
    Time now;
  };

  // `incarnation` differs between all runs of all SMs.
  explicit PeerServer(std::uint64_t incarnation) : last_session_{incarnation} {}

  [[nodiscard]] Registration serve(Topic topic, PeerHandler handler);
  PeerPacket answer(const PeerPacket& request, const Caller& caller);

 private:
  struct Call {
    enum class State { receiving, serving, replying, delivered, refused, too_large };

    State state{};
    std::string body;       // packed: the request so far, and later the reply
    std::size_t dropped{};  // from the front of a reply that has been delivered
    Time used;
  };

  struct Session {
    std::uint64_t id{};
    // The next session. It replaces this one only when it is used, which a replay cannot do.
    std::uint64_t offered{}, challenge{};
    std::map<std::uint32_t, std::shared_ptr<Call>> calls;
    std::uint32_t last_forgotten{};
    Time next_expiry;
  };

  PeerPacket open(const PeerPacket& request, const Caller& caller, PeerPacket response);
  static std::shared_ptr<Call> find_call(Session& session, const PeerPacket& request, Time now);
  static void expire(Session& session, Time now);
  void put(Guid from, const PeerPacket& request, const std::shared_ptr<Call>& call);
  static PeerPacket progress_of(Call& call, std::size_t offset, PeerPacket response);

  std::uint64_t last_session_;
  std::map<Guid, Session> sessions_;
  std::array<std::weak_ptr<const PeerHandler>, topic_count> handlers_;
};

}  // namespace weft::sm
