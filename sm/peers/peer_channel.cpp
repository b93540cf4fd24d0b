#include "sm/peers/peer_channel.hpp"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace weft::sm {
namespace {

constexpr Duration longest_peer_pause = 100ms;

std::optional<PeerFailure> failure_in(PeerPacket::Kind kind) {
  switch (kind) {
    case PeerPacket::Kind::refused: return PeerFailure::refused;
    case PeerPacket::Kind::too_large: return PeerFailure::too_large;
    case PeerPacket::Kind::other_version: return PeerFailure::unsupported;
    default: return std::nullopt;
  }
}

}  // namespace

PeerChannel::PeerChannel(mad::Transport& transport, mad::Window& window, std::uint64_t incarnation)
    : transport_{transport},
      window_{window},
      batch_{window},
      server_{incarnation},
      last_id_{incarnation} {}

void PeerChannel::on_request(const mad::Packet& packet, mad::Header header) {
  if (header.method != mad::Method::get || packet.bytes.size() < peer_content_end ||
      mad::get<std::uint32_t>(packet.bytes, IB_VEND2_OUI_F) != mad::weft_oui) {
    return;
  }
  // Any user of an SM's host can send from its LID, but only root from QP1. ibsim shows QP0.
  if (packet.from.queue_pair > 1) return;
  const auto may_be = [&](Guid port) {
    const auto place = directory_.locate(port);
    return std::holds_alternative<Lid>(place) && std::get<Lid>(place) == packet.from.lid;
  };
  const std::optional<PeerPacket> request = decode_peer_packet(packet.bytes);
  header.method = mad::Method::get_response;
  header.status = request ? 0 : peer_status_untrusted;
  const PeerPacket response =
      request ? server_.answer(*request, {directory_.own_port(), may_be, window_.executor().now()})
              : PeerPacket{.version = 0};
  transport_.send(packet.from, encode_peer_packet(header, response), {});
}

void PeerChannel::call(Guid port, Topic topic, const std::string& request, PeerReplyHandler done,
                       Duration patience) {
  const std::uint64_t id = ++last_id_;
  const Time now = window_.executor().now();
  const bool fits = request.size() <= longest_peer_body;
  calls_[id] = {.port = port,
                .topic = topic,
                .request = fits ? pack_peer_body(request) : "",
                .done = std::move(done),
                .patience = patience,
                .moved = now};
  window_.executor().at(now, lifetime_.guard([this, id, fits] {
    fits ? step(id) : finish(id, {.failure = PeerFailure::too_large});
  }));
  watch(id, now + patience);
}

void PeerChannel::watch(std::uint64_t id, Time deadline) {
  window_.executor().at(deadline, lifetime_.guard([this, id, deadline] {
    const auto found = calls_.find(id);
    if (found == calls_.end()) return;
    const Call& call = found->second;
    if (call.moved + call.patience > deadline) return watch(id, call.moved + call.patience);
    finish(id, {.failure = call.if_given_up});
  }));
}

// Sends the call's next packet. Each call has one in flight.
void PeerChannel::step(std::uint64_t id) {
  const auto found = calls_.find(id);
  if (found == calls_.end() || found->second.is_in_flight) return;
  Call& call = found->second;
  const auto place = directory_.locate(call.port);
  if (const auto* failure = std::get_if<PeerFailure>(&place)) {
    return *failure == PeerFailure::silent ? step_later(id) : finish(id, {.failure = *failure});
  }
  if (call.session == 0) {
    Link& link = links_[call.port];
    if (link.session == 0) return open(call.port, std::get<Lid>(place));
    call.session = link.session;
    call.number = ++link.last_call;
  }
  PeerPacket packet{.topic = call.topic, .session = call.session, .call = call.number};
  if (call.taken < call.request.size()) {
    packet.kind = PeerPacket::Kind::put;
    packet.total = static_cast<std::uint32_t>(call.request.size());
    packet.offset = static_cast<std::uint32_t>(call.taken);
    packet.data = call.request.substr(call.taken, peer_data_bytes);
  } else {
    packet.kind = PeerPacket::Kind::fetch;
    packet.offset = static_cast<std::uint32_t>(call.reply.size());
  }
  ++call.tries;
  call.is_in_flight = true;
  exchange(std::get<Lid>(place), packet, std::bind_front(&PeerChannel::on_answer, this, id));
}

void PeerChannel::step_later(std::uint64_t id) {
  Duration& pause = calls_.at(id).pause;
  window_.executor().at(window_.executor().now() + pause,
                        lifetime_.guard([this, id] { step(id); }));
  pause = std::min(2 * pause, longest_peer_pause);
}

void PeerChannel::open(Guid port, Lid lid) {
  if (std::exchange(links_[port].is_opening, true)) return;
  exchange(lid,
           {.kind = PeerPacket::Kind::open,
            .session = ++last_id_,
            .data = peer_word(raw(directory_.own_port())) + peer_word(raw(port))},
           std::bind_front(&PeerChannel::on_opened, this, port));
}

void PeerChannel::on_opened(Guid port, const Answer& answer) {
  const bool is_open = answer.packet && answer.packet->kind == PeerPacket::Kind::opened;
  links_.erase(port);
  if (is_open) {
    for (const char byte : answer.packet->data) {
      links_[port].session = links_[port].session << 8 | static_cast<std::uint8_t>(byte);
    }
  }
  std::vector<std::uint64_t> waiting;
  for (const auto& [id, call] : calls_) {
    if (call.port == port && call.session == 0) waiting.push_back(id);
  }
  // From the loop, since a caller that hears of a failure may destroy the channel.
  for (const std::uint64_t id : waiting) {
    window_.executor().at(window_.executor().now(), lifetime_.guard([this, id, answer, is_open] {
      const auto found = calls_.find(id);
      if (found == calls_.end() || found->second.session != 0) return;
      if (answer.failure) return finish(id, {.failure = answer.failure});
      if (is_open) return step(id);
      found->second.if_given_up = answer.packet ? PeerFailure::refused : PeerFailure::silent;
      step_later(id);
    }));
  }
}

void PeerChannel::on_answer(std::uint64_t id, const Answer& answer) {
  using enum PeerPacket::Kind;
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  Call& call = found->second;
  call.is_in_flight = false;
  if (answer.failure) return finish(id, {.failure = answer.failure});
  const PeerPacket::Kind kind = answer.packet ? answer.packet->kind : stranger;
  if (kind == no_session) {
    if (links_[call.port].session == call.session) links_.erase(call.port);
    // Otherwise the SM may have served an earlier try before it restarted.
    if (call.tries > 1 || answer.was_retried) return finish(id, {.failure = PeerFailure::silent});
    call.session = call.tries = 0;
    return step_later(id);
  }
  if (kind != taken && kind != pending && kind != piece) return step_later(id);
  if (call.taken < call.request.size()) {
    call.taken += peer_data_bytes;
    call.moved = window_.executor().now();
  }
  if (kind == piece) return take_piece(id, *answer.packet);
  call.taken < call.request.size() ? step(id) : step_later(id);
}

void PeerChannel::take_piece(std::uint64_t id, const PeerPacket& piece) {
  Call& call = calls_.at(id);
  if (piece.total > 2 * longest_peer_body) return finish(id, {.failure = PeerFailure::too_large});
  call.reply += piece.data;
  call.moved = window_.executor().now();
  if (call.reply.size() < piece.total && piece.data.size() == peer_data_bytes) return step(id);
  std::optional<std::string> body = unpack_peer_body(call.reply);
  finish(id, body ? PeerReply{std::move(*body)} : PeerReply{.failure = PeerFailure::refused});
}

void PeerChannel::exchange(Lid lid, const PeerPacket& packet,
                           std::function<void(const Answer&)> then) {
  // Each topic has its own queue, so that a long transfer does not hold up a command.
  constexpr std::uint64_t peer_targets = std::uint64_t{raw(mad::Class::weft)} << 32;
  const mad::Request request{
      .to = {.lid = lid, .queue_pair = 1, .sl = directory_.sl()},
      .mad = encode_peer_packet({.method = mad::Method::get}, packet),
      .target = peer_targets | std::uint64_t{raw(packet.topic)} << 16 | raw(lid)};
  batch_.ask(request, [this, then = std::move(then), sent = window_.executor().now(),
                       echo = std::tuple{packet.topic, packet.session, packet.call, packet.offset}](
                          const mad::Reply& reply) {
    if (!reply.is_final()) return then({});
    auto response = reply.ok() ? decode_peer_packet(reply.bytes) : std::nullopt;
    if (!response) {
      const bool has_channel = reply.ok() || reply.status == peer_status_untrusted;
      return then({.failure = has_channel ? PeerFailure::untrusted : PeerFailure::unsupported});
    }
    // A response to some other request is a replay.
    if (std::tuple{response->topic, response->session, response->call, response->offset} != echo)
      return then({});
    const auto failure = failure_in(response->kind);
    then({std::move(response), failure,
          window_.executor().now() - sent >= window_.limits().timeout});
  });
}

void PeerChannel::finish(std::uint64_t id, PeerReply reply) {
  const auto entry = calls_.extract(id);
  if (entry && entry.mapped().done) entry.mapped().done(std::move(reply));
}

}  // namespace weft::sm
