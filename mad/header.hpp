// Encodes and decodes the common header, the first 24 bytes of every management datagram (MAD).
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "mad/field.hpp"

namespace weft::mad {

inline constexpr std::size_t header_size = 24;
inline constexpr std::size_t mad_size = 256;

using Mad = std::array<std::uint8_t, mad_size>;

enum class Class : std::uint8_t {
  lid_routed = 0x01,
  administration = 0x03,
  performance = 0x04,
  device_management = 0x06,
  ping = 0x32,
  weft = 0x33,  // between Weft SMs, under `weft_oui`
  directed = 0x81,
};

// From the locally administered range, so it is no vendor's.
inline constexpr std::uint32_t weft_oui = 0x025746;

enum class Method : std::uint8_t {
  get = 0x01,
  set = 0x02,
  trap = 0x05,
  report = 0x06,
  trap_repress = 0x07,
  get_table = 0x12,
  get_multi = 0x14,
  remove = 0x15,
  get_response = 0x81,
  report_response = 0x86,
  get_table_response = 0x92,
  get_multi_response = 0x94,
};

// The statuses that all classes share. The high byte is each class's own.
namespace status {
inline constexpr std::uint16_t busy = 0x01;
inline constexpr std::uint16_t redirect = 0x02;
inline constexpr std::uint16_t bad_version = 0x04;
inline constexpr std::uint16_t bad_method = 0x08;
inline constexpr std::uint16_t bad_attribute = 0x0C;
inline constexpr std::uint16_t bad_value = 0x1C;
}  // namespace status

struct Header {
  Class management_class{};
  std::uint8_t class_version = 1;
  Method method{};
  std::uint16_t status{};  // without a directed packet's direction bit
  std::uint64_t transaction{};
  std::uint16_t attribute{};
  std::uint32_t modifier{};

  [[nodiscard]] bool is_response() const { return (raw(method) & 0x80) != 0; }
  [[nodiscard]] bool is_smp() const {
    return management_class == Class::directed || management_class == Class::lid_routed;
  }
};

// Nothing if the bytes are too few, or of an unknown base version.
std::optional<Header> decode_header(Bytes bytes);
// Leaves the hop pointer and count alone, and sets the direction bit of a directed response.
void encode_header(const Header& header, MutableBytes bytes);
void set_transaction(Mad& mad, std::uint64_t transaction);

}  // namespace weft::mad
