// Reads the registers of NVIDIA's (Mellanox's) devices in band. Nothing here can build a write.
#pragma once

#include <optional>
#include <string>

#include "mad/smp.hpp"

namespace weft::mad {

inline constexpr Class vendor_class{0x0A};

// The MADs in which a register can travel.
enum class Carrier : std::uint8_t {
  vendor_get,  // AccessRegister of the vendor's class, by LID: 220 bytes
  vendor_tlv,  // a Set of the vendor's class that holds a read operation, by LID: 204 bytes
  smp_tlv,     // the same in an SMP, which also crosses links that are not Active: 44 bytes
};

struct RegisterQuery {
  std::uint16_t id{};
  std::uint16_t size{};
  std::array<std::uint8_t, 8> index{};  // its first two words, which select a port and a page
};

struct RegisterReply {
  enum class Outcome : std::uint8_t { read, busy, silent, no_carrier, no_register, refused };

  Outcome outcome{};
  Bytes bytes;  // as much of the register as the carrier holds
};

// The first two carriers need only the agent's LID and node.
Request register_request(const Agent& agent, Carrier carrier, const RegisterQuery& query);
RegisterReply register_reply(const Reply& reply, Carrier carrier, const RegisterQuery& query);

struct Firmware {
  std::string version;  // "27.2012.1010"
  std::string psid;
  std::optional<std::uint32_t> uptime_seconds;
};

// GeneralInfo of the vendor's class, by LID. The decoders take the whole MAD.
Request get_general_info(const Agent& agent);
Firmware decode_general_info(Bytes mad);
bool has_vendor_get(Bytes mad);
// GeneralInfo by SMP comes in parts: 0 is the hardware's and 1 the firmware's.
Request get_general_info_part(const Agent& agent, std::uint32_t part);
Firmware decode_general_info(const Block& hardware, const Block& firmware);
// From the reply to get_vendor_capabilities().
bool has_smp_registers(const Block& capabilities);

// A device's text without its padding, and safe to print. It is cut where the bytes end.
std::string device_text(Bytes bytes, std::size_t at, std::size_t size);

}  // namespace weft::mad
