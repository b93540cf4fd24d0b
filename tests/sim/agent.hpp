// A simulated device's subnet management agent (SMA). Internal to the simulator.
#pragma once

#include <bit>

#include "tests/sim/network.hpp"

namespace weft::sim {

void receive_smp(Network& network, const Port& sender, Port& entry, Datagram& datagram);

// One Get or Set as it is carried out. Afterwards `data` holds the attribute as it then is.
struct Access {
  Network& network;
  Device& device;
  Port& entry;
  std::uint32_t modifier;
  bool is_set;
  bool has_key;
  Span data;
  Write record;
  std::uint16_t status{};

  // The sender's first mistake takes precedence over every other reason.
  void refuse(std::string reason, Verdict verdict = Verdict::refused);
  // Refuses unless the condition holds, and returns it.
  bool require(bool condition, const char* otherwise);
  // A switch's port of this number, or the port of entry. Null, and refused, if there is none.
  Port* select_port(std::uint32_t number);

  template <typename T>
  void assign(T& field, const T& value) {
    record.changed = record.changed || field != value;
    field = value;
  }
};

// How long the agent is busy with the request. It counts the quirks that the request meets.
Duration service_time_of(const Access& access);
// What the device's quirks make of the request. Fields that it ignores are taken out of the data.
Verdict apply_quirks(Access& access);

inline unsigned vl_code(std::uint8_t count) {
  return count == 15 ? 5 : std::bit_width(unsigned{count});
}

void access_port_info(Access& access);
void access_mellanox_port_info(Access& access);
void get_mellanox_general_info(Access& access);
void access_mellanox_config_space(Access& access);
void access_mellanox_register(Access& access);
void get_ar_info(Access& access);

void access_switch_info(Access& access);
void access_linear_table(Access& access);
void access_multicast_table(Access& access);
void access_pkeys(Access& access);
void access_sl_to_vl(Access& access);
void access_arbitration(Access& access);
void access_guids(Access& access);

}  // namespace weft::sim
