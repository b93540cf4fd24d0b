#include "sm/peers/peer_seal.hpp"

#include <algorithm>

#include <nettle/chacha-poly1305.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>

#include "sm/peers/peer_packet.hpp"

namespace weft::sm {
namespace {

constexpr std::size_t sealed_bytes = peer_content_end - peer_content_at;

// The method is authenticated too, so that no request can be passed off as a response.
chacha_poly1305_ctx cipher_for(mad::Bytes key, mad::Bytes message) {
  constexpr std::size_t method_at = 3;
  chacha_poly1305_ctx cipher{};
  chacha_poly1305_set_key(&cipher, key.data());
  chacha_poly1305_set_nonce(&cipher, &message[peer_nonce_at]);
  chacha_poly1305_update(&cipher, 1, &message[method_at]);
  return cipher;
}

std::string key_material(const config::Keys& keys) {
  // An SM_Key of 0 accepts the default of 1.
  const std::string polled =
      peer_word(keys.m_key) + peer_word(std::max<std::uint64_t>(keys.sm_key, 1));
  // No poll shows the SA_Key, and without a secret a packet would let anyone test guesses at it.
  if (keys.secret.empty()) return "keys " + polled;
  return "secret " + polled + peer_word(keys.sa_key) + keys.secret;
}

}  // namespace

PeerSeal::PeerSeal(mad::Transport& wire, const config::Keys& keys, Nonce nonce)
    : wire_{wire}, nonce_{nonce} {
  set_keys(keys);
}

void PeerSeal::set_keys(const config::Keys& keys) {
  constexpr std::string_view purpose = "weft-peer-channel";
  const std::string material = key_material(keys);
  hmac_sha256_ctx hash{};
  hmac_sha256_set_key(&hash, material.size(),
                      reinterpret_cast<const std::uint8_t*>(material.data()));
  hmac_sha256_update(&hash, purpose.size(), reinterpret_cast<const std::uint8_t*>(purpose.data()));
  hmac_sha256_digest(&hash, key_.size(), key_.data());
}

std::error_code PeerSeal::send(const mad::Address& to, mad::Bytes message, Duration patience) {
  // A refusal has no content. Sealing it would give a stranger a sample to guess the secret from.
  if (!is_peer_mad(message) || !decode_peer_packet(message)) {
    return wire_.send(to, message, patience);
  }
  mad::Mad sealed{};
  std::copy_n(message.begin(), peer_content_end, sealed.begin());
  mad::set(sealed, mad::at_byte(peer_nonce_at, 32), nonce_.high);
  mad::set(sealed, mad::at_byte(peer_nonce_at + 4, 64), ++nonce_.low);
  chacha_poly1305_ctx cipher = cipher_for(key_, sealed);
  std::uint8_t* content = &sealed[peer_content_at];
  chacha_poly1305_encrypt(&cipher, sealed_bytes, content, content);
  chacha_poly1305_digest(&cipher, CHACHA_POLY1305_DIGEST_SIZE, &sealed[peer_tag_at]);
  return wire_.send(to, sealed, patience);
}

mad::Packet PeerSeal::opened(mad::Packet packet) const {
  if (!is_peer_mad(packet.bytes) || packet.bytes.size() < peer_content_end) return packet;
  chacha_poly1305_ctx cipher = cipher_for(key_, packet.bytes);
  std::uint8_t* content = &packet.bytes[peer_content_at];
  chacha_poly1305_decrypt(&cipher, sealed_bytes, content, content);
  std::array<std::uint8_t, CHACHA_POLY1305_DIGEST_SIZE> tag{};
  chacha_poly1305_digest(&cipher, tag.size(), tag.data());
  if (memeql_sec(tag.data(), &packet.bytes[peer_tag_at], tag.size()) == 0) {
    std::fill_n(content, sealed_bytes, 0);
  }
  std::fill(&packet.bytes[peer_nonce_at], content, 0);
  return packet;
}

}  // namespace weft::sm
