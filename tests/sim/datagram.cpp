#include "tests/sim/datagram.hpp"

#include <algorithm>

namespace weft::sim {

Message Message::request(std::uint8_t management_class, std::uint8_t method,
                         std::uint16_t attribute, std::uint32_t modifier) {
  Message message{std::vector<std::uint8_t>(mad_bytes)};
  message.bytes[0] = 1;
  message.bytes[1] = management_class;
  message.bytes[2] = management_class == classes::administration ? 2 : 1;
  message.bytes[3] = method;
  store(message.bytes, 16, 2, attribute);
  store(message.bytes, 20, 4, modifier);
  return message;
}

Message Message::directed(View path, std::uint8_t method, std::uint16_t attribute,
                          std::uint32_t modifier) {
  Message message = request(classes::directed, method, attribute, modifier);
  message.bytes[7] = static_cast<std::uint8_t>(path.size());
  store(message.bytes, 32, 4, 0xFFFF'FFFF);
  std::ranges::copy(path, message.bytes.begin() + 129);
  return message;
}

bool Message::is_rmpp() const {
  return rmpp_header_bytes(management_class()) && (bytes[26] & 1) != 0;
}

void Message::answer(std::uint16_t status) {
  bytes[3] = methods::get | methods::response;
  store(bytes, 4, 2, is_directed() ? status | 0x8000 : status);
}

std::optional<std::size_t> rmpp_header_bytes(std::uint8_t management_class) {
  if (management_class == classes::administration) return sa_header_bytes;
  if (management_class == classes::device_management) return 64;
  if (management_class >= 0x30 && management_class <= 0x4F) return 40;
  return std::nullopt;
}

void Datagram::turn_round(std::uint16_t status) {
  std::swap(source, destination);
  std::swap(source_qp, destination_qp);
  if (global) std::swap(global->source, global->destination);
  message.answer(status);
}

}  // namespace weft::sim
