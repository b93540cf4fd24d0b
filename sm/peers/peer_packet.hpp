// The layout of the vendor MADs that Weft SMs send each other:
//
//   0 MAD header | 24 RMPP header, unused | 37 OUI | 40 nonce | 52 tag | 68 content | 224 unused
//
// The content is encrypted on the wire. It ends at byte 224, because ibsim damages what follows.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mad/header.hpp"

namespace weft::sm {

enum class Topic : std::uint8_t { state, events, view, command, cluster };
inline constexpr std::size_t topic_count = 5;

inline constexpr std::size_t peer_nonce_at = 40, peer_tag_at = 52;
inline constexpr std::size_t peer_content_at = 68, peer_content_end = 224;
inline constexpr std::size_t peer_data_bytes = 132;  // of a body, in each packet
inline constexpr std::size_t longest_peer_body = 16 << 20;

// The MAD status of the answer to a request that did not prove the right keys or secret.
inline constexpr std::uint16_t peer_status_untrusted = 0x0100;

struct PeerPacket {
  static constexpr std::uint8_t current_version = 1;

  enum class Kind : std::uint8_t {
    // Requests.
    open = 1,  // `session` is the caller's challenge, and `data` holds both ports' GUIDs
    put,       // a piece of the request's body
    fetch,     // asks for the piece of the reply at `offset`
    // Responses.
    opened,      // `data` holds the new session
    taken,       // the piece has been put, and more are expected
    pending,     // the request is being served
    piece,       // of the reply
    no_session,  // the session is not known, as after a restart
    stranger,    // the caller is not, or not yet, known as an SM of this subnet
    refused,
    too_large,
    other_version,
  };

  std::uint8_t version = current_version;
  Kind kind{};
  Topic topic{};
  std::uint64_t session{};
  std::uint32_t call{};
  std::uint32_t total{};  // the length of the whole body
  std::uint32_t offset{};
  std::string data;
};

bool is_peer_mad(mad::Bytes bytes);
mad::Mad encode_peer_packet(mad::Header header, const PeerPacket& packet);
// Nothing if it has no content, which is how a packet that proved nothing is passed on.
std::optional<PeerPacket> decode_peer_packet(mad::Bytes bytes);

// Eight bytes, big-endian.
std::string peer_word(std::uint64_t value);

// A body as it travels: compressed, if it is longer than one packet.
std::string pack_peer_body(std::string_view body);
// Nothing if it is damaged, or longer than the limit.
std::optional<std::string> unpack_peer_body(std::string_view packed);

}  // namespace weft::sm
