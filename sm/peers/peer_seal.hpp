// Encrypts and authenticates the packets between Weft SMs, with ChaCha20-Poly1305. The key is
// derived from `keys.secret` and the fabric's keys, so SMs that differ in any of them notice.
//
// It sits between the wire and the manager, and outside the recorder, so that a record replays
// without the secret. Replays are refused further in, by sessions and call numbers.
#pragma once

#include <array>

#include "config/config.hpp"
#include "mad/transport.hpp"

namespace weft::sm {

class PeerSeal final : public mad::Transport {
 public:
  // `nonce` must be random, as all SMs of a subnet and all their runs share one key.
  struct Nonce {
    std::uint32_t high{};
    std::uint64_t low{};
  };

  PeerSeal(mad::Transport& wire, const config::Keys& keys, Nonce nonce);

  void set_keys(const config::Keys& keys);
  std::error_code send(const mad::Address& to, mad::Bytes message, Duration patience) override;
  // Decrypts a packet of another SM. If it proves nothing, its content is erased.
  [[nodiscard]] mad::Packet opened(mad::Packet packet) const;

 private:
  mad::Transport& wire_;
  std::array<std::uint8_t, 32> key_{};
  Nonce nonce_;
};

}  // namespace weft::sm
