#include "mad/registers.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "mad/mellanox.hpp"

namespace weft::mad {
namespace {

constexpr std::uint16_t vendor_general_info = 0x17;
constexpr std::uint16_t vendor_access_register = 0x51;
constexpr std::uint16_t tlv_access_register = 0xFF52;
constexpr std::size_t vendor_data_at = 32;  // after the vendor key
constexpr std::size_t tlv_headers_size = 20;

// Of the operation TLV, and of the register TLV that follows it.
namespace tlv {
constexpr Field type{0, 5}, words{5, 11}, status{17, 7}, register_id{32, 16}, method{49, 7},
    operation_class{56, 8}, register_type{128, 5}, register_words{133, 11};
constexpr unsigned read = 1;
}  // namespace tlv

std::size_t tlvs_at(Carrier carrier) {
  return carrier == Carrier::smp_tlv ? IB_SMP_DATA_OFFS : vendor_data_at;
}

std::size_t register_at(Carrier carrier) {
  return carrier == Carrier::vendor_get ? vendor_data_at + 4 : tlvs_at(carrier) + tlv_headers_size;
}

std::size_t carried_size(Carrier carrier, const RegisterQuery& query) {
  const std::size_t end =
      carrier == Carrier::smp_tlv ? tlvs_at(carrier) + Block{}.size() : mad_size;
  return std::min<std::size_t>(query.size, end - register_at(carrier));
}

Request vendor_request(const Agent& agent, Method method, std::uint16_t attribute,
                       std::uint32_t modifier = 0) {
  Request request{.to = {.lid = agent.lid, .queue_pair = 1}, .target = raw(agent.node)};
  encode_header({.management_class = vendor_class,
                 .method = method,
                 .attribute = attribute,
                 .modifier = modifier},
                request.mad);
  return set_apart(request);
}

Firmware firmware_of(Bytes hardware, Bytes firmware) {
  const auto word = [&](unsigned at) { return get<std::uint32_t>(firmware, at_byte(at, 32)); };
  Firmware found{.psid = device_text(firmware, 0x10, 16)};
  // Newer devices leave the three bytes of the old version 0.
  if (word(0x24) != 0) {
    found.version = fmt::format("{}.{}.{:04}", word(0x24), word(0x28), word(0x2C));
  } else if (firmware[1] != 0) {
    found.version = fmt::format("{}.{}.{}", firmware[1], firmware[2], firmware[3]);
  }
  if (const auto uptime = get<std::uint32_t>(hardware, at_byte(0x1C, 32)); uptime != 0) {
    found.uptime_seconds = uptime;
  }
  return found;
}

}  // namespace

Request register_request(const Agent& agent, Carrier carrier, const RegisterQuery& query) {
  Request request = carrier == Carrier::vendor_get
                        ? vendor_request(agent, Method::get, vendor_access_register, query.id)
                    : carrier == Carrier::vendor_tlv
                        ? vendor_request(agent, Method::set, tlv_access_register)
                        : set_apart(smp_set(agent, Attribute{tlv_access_register}, 0, {}));
  std::ranges::copy(query.index, &request.mad.at(register_at(carrier)));
  if (carrier == Carrier::vendor_get) return request;

  const MutableBytes tlvs = MutableBytes{request.mad}.subspan(tlvs_at(carrier));
  set(tlvs, tlv::type, 1);
  set(tlvs, tlv::words, 4);
  set(tlvs, tlv::register_id, query.id);
  set(tlvs, tlv::method, tlv::read);
  set(tlvs, tlv::operation_class, carrier == Carrier::smp_tlv ? 0x01 : 0x0A);  // that of the MAD
  set(tlvs, tlv::register_type, 3);
  set(tlvs, tlv::register_words, carried_size(carrier, query) / 4 + 1);
  return request;
}

RegisterReply register_reply(const Reply& reply, Carrier carrier, const RegisterQuery& query) {
  using enum RegisterReply::Outcome;
  constexpr std::uint16_t unknown_register = 20;
  // The window has already asked again after a Busy in the MAD's own status.
  if (!reply.is_final()) return {silent};
  if (reply.status == status::bad_value) return {refused};
  if (reply.status == unknown_register) return {no_register};
  if (!reply.ok()) return {no_carrier};
  if (carrier != Carrier::vendor_get) {
    const Bytes tlvs = reply.bytes.subspan(tlvs_at(carrier));
    const auto tlv_status = get<unsigned>(tlvs, tlv::status);
    if (tlv_status == 1) return {busy};
    if (tlv_status == 4) return {no_register};
    if (tlv_status != 0 || get<std::uint16_t>(tlvs, tlv::register_id) != query.id) return {refused};
  }
  return {read, reply.bytes.subspan(register_at(carrier), carried_size(carrier, query))};
}

Request get_general_info(const Agent& agent) {
  return vendor_request(agent, Method::get, vendor_general_info);
}

Firmware decode_general_info(Bytes mad) {
  return firmware_of(mad.subspan(vendor_data_at), mad.subspan(vendor_data_at + 0x20));
}

bool has_vendor_get(Bytes mad) {
  return (get<std::uint32_t>(mad, at_byte(vendor_data_at + 0x80, 32)) >> 20 & 1) != 0;
}

Request get_general_info_part(const Agent& agent, std::uint32_t part) {
  return set_apart(smp_get(agent, Attribute{0xFF17}, part));
}

Firmware decode_general_info(const Block& hardware, const Block& firmware) {
  return firmware_of(hardware, firmware);
}

bool has_smp_registers(const Block& capabilities) {
  return (get<std::uint32_t>(capabilities, at_byte(0, 32)) >> 10 & 1) != 0;
}

std::string device_text(Bytes bytes, std::size_t at, std::size_t size) {
  if (at >= bytes.size()) return {};
  const Bytes field = bytes.subspan(at, std::min(size, bytes.size() - at));
  // An EEPROM that was never written reads as all ones.
  if (std::ranges::all_of(field, [](std::uint8_t byte) { return byte == 0xFF; })) return {};
  const auto first = std::ranges::find_if(field, [](std::uint8_t byte) { return byte != 0; });
  const std::string text{first, std::find(first, field.end(), 0)};
  return printable(trimmed(text));
}

}  // namespace weft::mad
