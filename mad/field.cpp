#include "mad/field.hpp"

#include <algorithm>

namespace weft::mad {
namespace {

bool fits(std::size_t size, Field field) { return field.offset + field.width <= size * 8; }

// The part of a field that lies in one byte.
struct Piece {
  unsigned byte, shift, width, mask;
};

Piece piece_at(unsigned bit, unsigned end) {
  const unsigned width = std::min(8 - bit % 8, end - bit);
  return {.byte = bit / 8, .shift = 8 - bit % 8 - width, .width = width, .mask = (1U << width) - 1};
}

}  // namespace

std::uint64_t read_bits(Bytes bytes, Field field) {
  if (!fits(bytes.size(), field)) return 0;
  std::uint64_t value = 0;
  for (unsigned bit = field.offset, end = bit + field.width; bit < end;) {
    const Piece piece = piece_at(bit, end);
    value = value << piece.width | (bytes[piece.byte] >> piece.shift & piece.mask);
    bit += piece.width;
  }
  return value;
}

void write_bits(MutableBytes bytes, Field field, std::uint64_t value) {
  if (!fits(bytes.size(), field)) return;
  for (unsigned bit = field.offset, end = bit + field.width; bit < end;) {
    const Piece piece = piece_at(bit, end);
    bit += piece.width;
    const auto bits = static_cast<unsigned>(value >> (end - bit)) & piece.mask;
    const unsigned kept = bytes[piece.byte] & ~(piece.mask << piece.shift);
    bytes[piece.byte] = static_cast<std::uint8_t>(kept | bits << piece.shift);
  }
}

std::uint64_t read_bits(Bytes bytes, MAD_FIELDS field, bool wide) {
  auto* unchanged = const_cast<std::uint8_t*>(bytes.data());  // libibmad has no const
  return wide ? mad_get_field64(unchanged, 0, field) : mad_get_field(unchanged, 0, field);
}

void write_bits(MutableBytes bytes, MAD_FIELDS field, bool wide, std::uint64_t value) {
  if (wide) {
    mad_set_field64(bytes.data(), 0, field, value);
  } else {
    mad_set_field(bytes.data(), 0, field, static_cast<std::uint32_t>(value));
  }
}

Gid get_gid(Bytes bytes, unsigned byte) {
  return {read_bits(bytes, at_byte(byte, 64)), read_bits(bytes, at_byte(byte + 8, 64))};
}

void set_gid(MutableBytes bytes, unsigned byte, const Gid& gid) {
  write_bits(bytes, at_byte(byte, 64), gid.prefix);
  write_bits(bytes, at_byte(byte + 8, 64), gid.interface_id);
}

}  // namespace weft::mad
