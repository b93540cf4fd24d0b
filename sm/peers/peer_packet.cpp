#include "sm/peers/peer_packet.hpp"

#include <algorithm>

#include <zlib.h>

namespace weft::sm {
namespace {

namespace peer_field {
constexpr mad::Field version = mad::at_byte(68, 8), kind = mad::at_byte(69, 8);
constexpr mad::Field topic = mad::at_byte(70, 8), length = mad::at_byte(71, 8);
constexpr mad::Field session = mad::at_byte(72, 64), call = mad::at_byte(80, 32);
constexpr mad::Field total = mad::at_byte(84, 32), offset = mad::at_byte(88, 32);
}  // namespace peer_field

constexpr std::size_t peer_data_at = peer_content_end - peer_data_bytes;

// A packed body starts with four bytes: its unpacked length if it is compressed, and else zero.
constexpr mad::Field unpacked_length = mad::at_byte(0, 32);
constexpr std::size_t pack_header_bytes = 4;

mad::MutableBytes writable(std::string& text) {
  return {reinterpret_cast<std::uint8_t*>(text.data()), text.size()};
}

mad::Bytes readable(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

}  // namespace

bool is_peer_mad(mad::Bytes bytes) {
  return bytes.size() > 1 && mad::Class{bytes[1]} == mad::Class::weft;
}

mad::Mad encode_peer_packet(mad::Header header, const PeerPacket& packet) {
  mad::Mad bytes{};
  header.management_class = mad::Class::weft;
  mad::encode_header(header, bytes);
  mad::set(bytes, IB_VEND2_OUI_F, mad::weft_oui);
  mad::set(bytes, peer_field::version, packet.version);
  mad::set(bytes, peer_field::kind, packet.kind);
  mad::set(bytes, peer_field::topic, packet.topic);
  mad::set(bytes, peer_field::session, packet.session);
  mad::set(bytes, peer_field::call, packet.call);
  mad::set(bytes, peer_field::total, packet.total);
  mad::set(bytes, peer_field::offset, packet.offset);
  const std::size_t length = std::min(packet.data.size(), peer_data_bytes);
  mad::set(bytes, peer_field::length, length);
  std::copy_n(packet.data.begin(), length, bytes.begin() + peer_data_at);
  return bytes;
}

std::optional<PeerPacket> decode_peer_packet(mad::Bytes bytes) {
  if (bytes.size() < peer_content_end) return std::nullopt;
  const auto length = mad::get<std::size_t>(bytes, peer_field::length);
  const mad::Bytes data = bytes.subspan(peer_data_at, std::min(length, peer_data_bytes));
  PeerPacket packet{.version = mad::get<std::uint8_t>(bytes, peer_field::version),
                    .kind = mad::get<PeerPacket::Kind>(bytes, peer_field::kind),
                    .topic = mad::get<Topic>(bytes, peer_field::topic),
                    .session = mad::get<std::uint64_t>(bytes, peer_field::session),
                    .call = mad::get<std::uint32_t>(bytes, peer_field::call),
                    .total = mad::get<std::uint32_t>(bytes, peer_field::total),
                    .offset = mad::get<std::uint32_t>(bytes, peer_field::offset),
                    .data = {data.begin(), data.end()}};
  if (packet.version == 0) return std::nullopt;
  return packet;
}

std::string peer_word(std::uint64_t value) {
  std::string word(sizeof value, '\0');
  mad::set(writable(word), mad::at_byte(0, 64), value);
  return word;
}

std::string pack_peer_body(std::string_view body) {
  std::string packed(pack_header_bytes, '\0');
  if (pack_header_bytes + body.size() <= peer_data_bytes) return packed.append(body);
  uLongf length = compressBound(body.size());
  packed.resize(pack_header_bytes + length);
  mad::set(writable(packed), unpacked_length, body.size());
  compress2(writable(packed).data() + pack_header_bytes, &length, readable(body).data(),
            body.size(), Z_BEST_SPEED);
  packed.resize(pack_header_bytes + length);
  packed.shrink_to_fit();
  return packed;
}

std::optional<std::string> unpack_peer_body(std::string_view packed) {
  // Deflate cannot do better, so a short body cannot make us allocate much.
  constexpr std::size_t best_ratio = 1032;
  if (packed.size() < pack_header_bytes) return std::nullopt;
  auto length = mad::get<uLongf>(readable(packed), unpacked_length);
  packed.remove_prefix(pack_header_bytes);
  if (length == 0) return std::string{packed};
  if (length > longest_peer_body || length > best_ratio * packed.size()) return std::nullopt;
  std::string body(length, '\0');
  const int result =
      uncompress(writable(body).data(), &length, readable(packed).data(), packed.size());
  if (result != Z_OK || length != body.size()) return std::nullopt;
  return body;
}

}  // namespace weft::sm
