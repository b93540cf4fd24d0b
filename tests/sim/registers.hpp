// The registers of Mellanox's devices, and the attributes that carry them. Internal to the
// simulator.
#pragma once

#include <optional>

#include "tests/sim/network.hpp"

namespace weft::sim {

inline constexpr std::uint8_t mellanox_class = 0x0A;

// By the device's model and its traits.
RegisterAccess register_access(const Device& device);

// The hardware's part of GeneralInfo and of MGIR is 32 bytes, and the firmware's is 64.
void describe_hardware(const Network& network, const Device& device, Span data);
void describe_firmware(const Device& device, Span data);

// These return the MAD's status, or nothing if there is to be no reply.
std::optional<std::uint16_t> serve_register_tlvs(Network& network, Device& device, Span tlvs);
std::optional<std::uint16_t> serve_mellanox_class(Network& network, Device& device,
                                                  Message& message);
// ConfigSpaceAccess, from after its key. It has only what mstreg reads before a register, and
// only on a Quantum: the chip's id, and the reply to its query of capabilities.
std::uint16_t access_config_space(const Device& device, std::uint32_t modifier, bool is_set,
                                  Span data);

}  // namespace weft::sim
