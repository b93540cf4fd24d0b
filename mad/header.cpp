// Every packet passes through here several times, so this uses libibumad's struct, which is far
// quicker than libibmad's access to single fields.
#include "mad/header.hpp"

#include <cstddef>
#include <cstring>

#include <endian.h>
#include <infiniband/umad_types.h>

namespace weft::mad {
namespace {

constexpr std::uint8_t base_version = 1;
constexpr std::uint16_t direction_bit = 0x8000;

static_assert(sizeof(umad_hdr) == header_size);

}  // namespace

std::optional<Header> decode_header(Bytes bytes) {
  if (bytes.size() < header_size || bytes[0] != base_version) return std::nullopt;
  umad_hdr wire;
  std::memcpy(&wire, bytes.data(), header_size);
  Header header{.management_class = Class{wire.mgmt_class},
                .class_version = wire.class_version,
                .method = Method{wire.method},
                .status = be16toh(wire.status),
                .transaction = be64toh(wire.tid),
                .attribute = be16toh(wire.attr_id),
                .modifier = be32toh(wire.attr_mod)};
  if (header.management_class == Class::directed) header.status &= ~direction_bit;
  return header;
}

void encode_header(const Header& header, MutableBytes bytes) {
  const bool returning = header.management_class == Class::directed && header.is_response();
  umad_hdr wire;
  std::memcpy(&wire, bytes.data(), header_size);
  wire.base_version = base_version;
  wire.mgmt_class = raw(header.management_class);
  wire.class_version = header.class_version;
  wire.method = raw(header.method);
  wire.status = htobe16(header.status | (returning ? direction_bit : 0));
  wire.tid = htobe64(header.transaction);
  wire.attr_id = htobe16(header.attribute);
  wire.attr_mod = htobe32(header.modifier);
  std::memcpy(bytes.data(), &wire, header_size);
}

void set_transaction(Mad& mad, std::uint64_t transaction) {
  const std::uint64_t wire = htobe64(transaction);
  std::memcpy(&mad[offsetof(umad_hdr, tid)], &wire, sizeof(wire));
}

}  // namespace weft::mad
