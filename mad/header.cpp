#include "mad/header.hpp"

namespace weft::mad {
namespace {

constexpr std::uint8_t base_version = 1;
constexpr std::uint16_t direction_bit = 0x8000;
// libibmad splits the method from its response bit.
constexpr Field whole_method = at_byte(3, 8);

}  // namespace

std::optional<Header> decode_header(Bytes bytes) {
  if (bytes.size() < header_size || bytes[0] != base_version) return std::nullopt;
  Header header{.management_class = get<Class>(bytes, IB_MAD_MGMTCLASS_F),
                .class_version = get<std::uint8_t>(bytes, IB_MAD_CLASSVER_F),
                .method = get<Method>(bytes, whole_method),
                .status = get<std::uint16_t>(bytes, IB_MAD_STATUS_F),
                .transaction = get<std::uint64_t>(bytes, IB_MAD_TRID_F),
                .attribute = get<std::uint16_t>(bytes, IB_MAD_ATTRID_F),
                .modifier = get<std::uint32_t>(bytes, IB_MAD_ATTRMOD_F)};
  if (header.management_class == Class::directed) header.status &= ~direction_bit;
  return header;
}

void encode_header(const Header& header, MutableBytes bytes) {
  const bool returning = header.management_class == Class::directed && header.is_response();
  bytes[0] = base_version;
  set(bytes, IB_MAD_MGMTCLASS_F, header.management_class);
  set(bytes, IB_MAD_CLASSVER_F, header.class_version);
  set(bytes, whole_method, header.method);
  set(bytes, IB_MAD_STATUS_F, header.status | (returning ? direction_bit : 0));
  set(bytes, IB_MAD_TRID_F, header.transaction);
  set(bytes, IB_MAD_ATTRID_F, header.attribute);
  set(bytes, IB_MAD_ATTRMOD_F, header.modifier);
}

}  // namespace weft::mad
