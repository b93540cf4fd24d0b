// A MAD on the wire. The simulator reads it by offsets of its own, so that it shares no mistake
// with mad/.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ib/ids.hpp"

namespace weft::sim {

using View = std::span<const std::uint8_t>;
using Span = std::span<std::uint8_t>;

// Big-endian numbers of `size` bytes.
inline std::uint64_t load(View bytes, std::size_t at, std::size_t size) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) value = value << 8 | bytes[at + i];
  return value;
}

template <typename T>
void store(Span bytes, std::size_t at, std::size_t size, T value) {
  auto rest = static_cast<std::uint64_t>(value);
  for (std::size_t i = size; i-- > 0; rest >>= 8) bytes[at + i] = static_cast<std::uint8_t>(rest);
}

inline std::uint16_t load16(View bytes, std::size_t at) {
  return static_cast<std::uint16_t>(load(bytes, at, 2));
}

inline Gid load_gid(View bytes, std::size_t at) {
  return {load(bytes, at, 8), load(bytes, at + 8, 8)};
}

inline void store_gid(Span bytes, std::size_t at, const Gid& gid) {
  store(bytes, at, 8, gid.prefix);
  store(bytes, at + 8, 8, gid.interface_id);
}

namespace classes {
inline constexpr std::uint8_t lid_routed = 0x01, administration = 0x03, performance = 0x04,
                              device_management = 0x06, directed = 0x81;
}

namespace methods {
inline constexpr std::uint8_t get = 0x01, set = 0x02, trap = 0x05, report = 0x06, repress = 0x07,
                              get_table = 0x12, get_multi = 0x14, remove = 0x15, response = 0x80;
}

namespace attributes {
inline constexpr std::uint16_t class_port_info = 0x01, notice = 0x02, description = 0x10,
                               node_info = 0x11, switch_info = 0x12, guid_info = 0x14,
                               port_info = 0x15, pkeys = 0x16, sl_to_vl = 0x17, arbitration = 0x18,
                               linear = 0x19, multicast = 0x1B, sm_info = 0x20, path_record = 0x35,
                               member_record = 0x38, mellanox_general_info = 0xFF17,
                               ar_info = 0xFF20, mellanox_port_info = 0xFF90,
                               port_info_extended = 0x33, mellanox_config_space = 0xFF50,
                               mellanox_register = 0xFF52;
}

namespace statuses {
inline constexpr std::uint16_t busy = 0x01, bad_version = 0x04, bad_method = 0x08,
                               unsupported = 0x0C, bad_field = 0x1C;
}

inline constexpr std::size_t mad_bytes = 256;
inline constexpr std::size_t sa_header_bytes = 56;
inline constexpr std::uint32_t gsi_qkey = 0x8001'0000;

// One MAD, or a whole RMPP message.
struct Message {
  std::vector<std::uint8_t> bytes;

  static Message request(std::uint8_t management_class, std::uint8_t method,
                         std::uint16_t attribute, std::uint32_t modifier = 0);
  // A directed request along these exit ports.
  static Message directed(View path, std::uint8_t method, std::uint16_t attribute,
                          std::uint32_t modifier = 0);

  [[nodiscard]] std::uint8_t management_class() const { return bytes[1]; }
  [[nodiscard]] std::uint8_t version() const { return bytes[2]; }
  [[nodiscard]] std::uint8_t method() const { return bytes[3]; }
  [[nodiscard]] std::uint16_t status() const { return load16(bytes, 4) & 0x7FFF; }
  [[nodiscard]] std::uint64_t transaction() const { return load(bytes, 8, 8); }
  [[nodiscard]] std::uint16_t attribute() const { return load16(bytes, 16); }
  [[nodiscard]] std::uint32_t modifier() const {
    return static_cast<std::uint32_t>(load(bytes, 20, 4));
  }

  [[nodiscard]] bool is_directed() const { return management_class() == classes::directed; }
  [[nodiscard]] bool is_smp() const {
    return is_directed() || management_class() == classes::lid_routed;
  }
  [[nodiscard]] bool is_response() const {
    return (method() & methods::response) != 0 || method() == methods::repress;
  }
  [[nodiscard]] bool is_rmpp() const;

  // The 64 bytes of an SMP's attribute, and an SA's records.
  [[nodiscard]] Span payload() { return Span{bytes}.subspan(64, 64); }
  [[nodiscard]] Span records() { return Span{bytes}.subspan(sa_header_bytes); }

  void set_transaction(std::uint64_t id) { store(bytes, 8, 8, id); }
  // Turns a Get or Set into its response.
  void answer(std::uint16_t status);
};

// Where the data starts in each segment of an RMPP class; nothing for other classes.
std::optional<std::size_t> rmpp_header_bytes(std::uint8_t management_class);

struct GlobalHeader {
  Gid source, destination;
  std::uint32_t flow_label{};
  std::uint8_t hop_limit{}, traffic_class{};
};

struct Datagram {
  Lid source = permissive_lid, destination = permissive_lid;
  std::uint32_t source_qp{}, destination_qp{}, qkey{};
  PKey pkey{0xFFFF};
  std::uint8_t sl{};
  std::optional<GlobalHeader> global;
  Message message;

  // Addresses it to its sender, as the response.
  void turn_round(std::uint16_t status);
};

}  // namespace weft::sim
