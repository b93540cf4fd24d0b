// The simulated cables, and the labels and sensors of a device's box.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ib/ids.hpp"

namespace weft::sim {

struct Port;

// What the EEPROMs at both ends hold.
struct Cable {
  enum class Type : std::uint8_t { active = 1, transceiver = 2, copper = 3 };

  std::string vendor, part, serial, revision = "A1";
  Type type{};
  double metres{};
  bool is_osfp{};  // and so follows CMIS; otherwise QSFP28
};

// A coefficient times ten to the minus magnitude. Firmware shows no errors as 15E-255.
struct ErrorRate {
  std::uint8_t coefficient = 15, magnitude = 255;
};

// What is measured at one end of a cable. It moves with that end.
struct Plug {
  double celsius = 41.5;
  std::array<std::uint16_t, 4> receive_microwatts{1000, 1010, 1020, 1030};
  std::array<std::uint16_t, 4> transmit_microwatts{1200, 1210, 1220, 1230};
  ErrorRate raw, effective;
  double errors_per_second{};  // set_cable_errors() changes it
  std::uint16_t down_code{};   // with the reason, in place of what the firmware would work out
  std::string down_reason;
};

struct Box {
  std::string serial, part, product;  // each is made up if it is empty
  double celsius = 52;
  std::vector<unsigned> fans{6100, 5300, 6200, 5400};  // rpm, from tachometer 1
};

// The newest way to the vendor's registers that the firmware has. It has the older ones too.
enum class RegisterAccess { none, smp, vendor_tlv, vendor_get };
enum class RegisterFault { lacks, refuses, ignores, busy };

// The performance management agent is served at another address.
struct Redirect {
  Port* to{};
  std::uint32_t queue_pair{};
  std::uint32_t qkey = 0x8001'0000;
  PKey pkey{0xFFFF};
  std::uint8_t sl{};
  // ClassPortInfo names the address with no status, and the usual address serves nothing else.
  bool without_status{};
};

}  // namespace weft::sim
