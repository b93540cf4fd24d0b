#include "sm/peers/peer_server.hpp"

#include <algorithm>
#include <utility>

namespace weft::sm {
namespace {

constexpr Duration forget_call_after = 10s;
constexpr std::size_t most_remembered_calls = 4096;
constexpr std::ptrdiff_t most_open_calls = 64;
// Compression can add a little to a body that is already dense.
constexpr std::size_t longest_packed_body = longest_peer_body + longest_peer_body / 64;

PeerPacket as_kind(PeerPacket::Kind kind, PeerPacket response) {
  response.kind = kind;
  return response;
}

}  // namespace

Registration PeerServer::serve(Topic topic, PeerHandler handler) {
  auto registration = std::make_shared<const PeerHandler>(std::move(handler));
  handlers_.at(raw(topic)) = registration;
  return registration;
}

PeerPacket PeerServer::answer(const PeerPacket& request, const Caller& caller) {
  using enum PeerPacket::Kind;
  // The caller takes only a response that repeats these.
  const PeerPacket response{.topic = request.topic,
                            .session = request.session,
                            .call = request.call,
                            .offset = request.offset};
  if (request.version != PeerPacket::current_version) return as_kind(other_version, response);
  if (request.kind == open) return this->open(request, caller, response);

  const auto found = std::ranges::find_if(sessions_, [&](const auto& entry) {
    return entry.second.id == request.session || entry.second.offered == request.session;
  });
  if (request.session == 0 || found == sessions_.end()) return as_kind(no_session, response);
  auto& [from, session] = *found;
  if (!caller.may_be(from)) return as_kind(stranger, response);
  if (session.id != request.session) session = {.id = request.session};

  const std::shared_ptr<Call> call = find_call(session, request, caller.now);
  if (!call) return as_kind(refused, response);
  call->used = caller.now;
  if (request.kind == put) this->put(from, request, call);
  return progress_of(*call, request.kind == fetch ? request.offset : 0, response);
}

PeerPacket PeerServer::open(const PeerPacket& request, const Caller& caller, PeerPacket response) {
  const mad::Bytes guids{reinterpret_cast<const std::uint8_t*>(request.data.data()),
                         request.data.size()};
  const auto from = mad::get<Guid>(guids, mad::at_byte(0, 64));
  if (mad::get<Guid>(guids, mad::at_byte(8, 64)) != caller.own_port || !caller.may_be(from)) {
    return as_kind(PeerPacket::Kind::stranger, response);
  }
  Session& session = sessions_[from];
  if (session.offered == 0 || session.challenge != request.session) {
    session.offered = ++last_session_;
    session.challenge = request.session;
  }
  response.data = peer_word(session.offered);
  return as_kind(PeerPacket::Kind::opened, response);
}

std::shared_ptr<PeerServer::Call> PeerServer::find_call(Session& session, const PeerPacket& request,
                                                        Time now) {
  if (now >= session.next_expiry || session.calls.size() >= most_remembered_calls) {
    expire(session, now);
  }
  const auto found = session.calls.find(request.call);
  if (found != session.calls.end()) return found->second;
  if (request.kind != PeerPacket::Kind::put || request.offset != 0 ||
      request.call <= session.last_forgotten) {
    return nullptr;
  }
  const auto is_open = [](const auto& entry) {
    return entry.second->state < Call::State::delivered;
  };
  if (std::ranges::count_if(session.calls, is_open) >= most_open_calls) return nullptr;
  return session.calls[request.call] = std::make_shared<Call>();
}

void PeerServer::expire(Session& session, Time now) {
  session.next_expiry = now + 1s;
  std::size_t excess =
      session.calls.size() >= most_remembered_calls ? most_remembered_calls / 2 : 0;
  for (auto at = session.calls.begin(); at != session.calls.end();) {
    const Call& call = *at->second;
    const bool makes_room = excess > 0 && call.state >= Call::State::delivered;
    if (!makes_room && now - call.used < forget_call_after) {
      ++at;
      continue;
    }
    excess -= makes_room ? 1 : 0;
    session.last_forgotten = std::max(session.last_forgotten, at->first);
    at = session.calls.erase(at);
  }
}

void PeerServer::put(Guid from, const PeerPacket& request, const std::shared_ptr<Call>& call) {
  using enum Call::State;
  if (call->state != receiving || request.offset != call->body.size()) return;
  const Registration handler =
      raw(request.topic) < topic_count ? handlers_.at(raw(request.topic)).lock() : nullptr;
  if (!handler || request.total > longest_packed_body) {
    *call = {.state = handler ? too_large : refused, .used = call->used};
    return;
  }
  call->body += request.data;
  if (call->body.size() < request.total) return;

  std::optional<std::string> body = unpack_peer_body(std::exchange(call->body, {}));
  call->state = body ? serving : refused;
  if (!body) return;
  (*handler)(from, std::move(*body), [weak = std::weak_ptr{call}](const std::string& reply) {
    const std::shared_ptr<Call> waiting = weak.lock();
    if (!waiting || waiting->state != serving) return;
    waiting->state = reply.size() > longest_peer_body ? too_large : replying;
    if (waiting->state == replying) waiting->body = pack_peer_body(reply);
  });
}

PeerPacket PeerServer::progress_of(Call& call, std::size_t offset, PeerPacket response) {
  using Kind = PeerPacket::Kind;
  switch (call.state) {
    case Call::State::receiving: return as_kind(Kind::taken, response);
    case Call::State::serving: return as_kind(Kind::pending, response);
    case Call::State::refused: return as_kind(Kind::refused, response);
    case Call::State::too_large: return as_kind(Kind::too_large, response);
    case Call::State::replying:
    case Call::State::delivered: break;
  }
  const std::size_t total = call.dropped + call.body.size();
  if (offset < call.dropped || offset >= total) return as_kind(Kind::refused, response);
  response.total = static_cast<std::uint32_t>(total);
  response.data = call.body.substr(offset - call.dropped, peer_data_bytes);
  // Pieces are fetched in order, so only the last one can be asked for again.
  if (offset + response.data.size() == total) {
    call.state = Call::State::delivered;
    call.dropped = offset;
    std::string{response.data}.swap(call.body);
  }
  return as_kind(Kind::piece, response);
}

}  // namespace weft::sm
