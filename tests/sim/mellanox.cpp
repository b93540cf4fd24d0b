// Mellanox's own attributes: FDR10, registers, and whether a switch routes adaptively.
#include <algorithm>

#include "tests/sim/agent.hpp"
#include "tests/sim/registers.hpp"

namespace weft::sim {

void access_mellanox_port_info(Access& access) {
  Port* port = access.select_port(access.modifier);
  if (port == nullptr) return;
  const bool is_supported = port->best_mode.speed >= Speed::fdr10;
  const bool is_wanted = (access.data[11] & 1) != 0;
  if (access.is_set && access.require(access.data[3] == 1, "StateChangeEnable is not 1") &&
      access.require(is_supported || !is_wanted, "FDR10 is not supported")) {
    access.assign(port->fdr10_disabled, !is_wanted);
  }
  std::ranges::fill(access.data, 0);
  access.data[7] = is_supported ? 1 : 0;
  access.data[11] = is_supported && !port->fdr10_disabled ? 1 : 0;
  access.data[15] = port->mode.speed == Speed::fdr10 ? 1 : 0;
}

void get_mellanox_general_info(Access& access) {
  constexpr std::uint32_t hardware = 0, firmware = 1, capabilities = 4;
  const Device& device = access.device;
  std::ranges::fill(access.data, 0);
  if (access.modifier == hardware) {
    describe_hardware(access.network, device, access.data);
  } else if (access.modifier == firmware) {
    describe_firmware(device, access.data);
  } else if (access.modifier == capabilities) {
    store(access.data, 0, 4,
          (device.traits.adaptive_routing ? 1U << 2 : 0) |
              (register_access(device) != RegisterAccess::none ? 1U << 10 : 0));
  } else {
    access.status = statuses::unsupported;
  }
}

void access_mellanox_config_space(Access& access) {
  access.status =
      access_config_space(access.device, access.modifier, access.is_set, access.data.subspan(8));
}

void access_mellanox_register(Access& access) {
  access.require(register_access(access.device) != RegisterAccess::none,
                 "the device does not claim to have registers");
  const auto status = serve_register_tlvs(access.network, access.device, access.data);
  access.status = status.value_or(0);
  if (!status) access.refuse("the device ignores the register", Verdict::quirk_dropped);
}

void get_ar_info(Access& access) {
  access.require(access.device.traits.adaptive_routing, "the device does not claim to have ARInfo");
  std::ranges::fill(access.data, 0);
  access.data[3] = access.device.routes_adaptively ? 1 : 0;
}

}  // namespace weft::sim
