// The interface through which the logic sends MADs from one local port. The port's owner passes in
// those that arrive.
#pragma once

#include <cstdint>
#include <optional>
#include <system_error>
#include <vector>

#include "base/time.hpp"
#include "mad/field.hpp"

namespace weft::mad {

inline constexpr std::uint32_t general_services_q_key = 0x8001'0000;  // of QP1

struct GlobalRoute {
  Gid gid;  // the far end's
  std::uint32_t flow_label{};
  std::uint8_t gid_index{};
  std::uint8_t hop_limit{};
  std::uint8_t traffic_class{};
};

// The far end of a packet. A response goes to the very address that its request came from.
struct Address {
  Lid lid = permissive_lid;
  std::uint32_t queue_pair{};  // 0 for subnet management
  std::uint8_t sl{};
  std::uint8_t path_bits{};
  // Without one, the transport finds the default partition in the local table.
  std::optional<std::uint16_t> pkey_index;
  std::optional<GlobalRoute> global;
  // Only a redirected request has these. The transport finds the partition in the local table.
  PKey partition{};
  std::uint32_t q_key = general_services_q_key;
};

struct Packet {
  Address from;
  std::vector<std::uint8_t> bytes;  // longer than a MAD if it came by RMPP
  bool undelivered{};               // our own request, returned by the kernel with only its header
};

class Transport {
 public:
  virtual ~Transport() = default;

  // `patience` is umad_send()'s timeout: the kernel drops a response that comes later. It is zero
  // for anything but a request. A message with the RMPP flag may have any length. Never calls back.
  virtual std::error_code send(const Address& to, Bytes message, Duration patience) = 0;
};

}  // namespace weft::mad
