#include "mad/fec_counters.hpp"

#include "mad/mellanox.hpp"

namespace weft::mad {
namespace {

Reading sum_of_counters(Bytes data, unsigned at, unsigned count) {
  Reading sum;
  for (unsigned lane = 0; lane < count; ++lane) {
    const auto value = get<std::uint32_t>(data, at_byte(at + 4 * lane, 32));
    sum.value += value;
    sum.saturated |= value == ~std::uint32_t{};
  }
  return sum;
}

FecCounters decode_fec_counters(Bytes data, bool reed_solomon) {
  constexpr unsigned lanes = 12;
  if (!reed_solomon) {
    return {false, sum_of_counters(data, 44, lanes), sum_of_counters(data, 92, lanes)};
  }
  return {true, sum_of_counters(data, 140, 1), sum_of_counters(data, 144, 1),
          sum_of_counters(data, 148, 1)};
}

}  // namespace

bool has_port_info_extended(const PortInfo& port) {
  return port.capabilities.has(Capability{0x2ULL << 32});
}

Request get_port_info_extended(const Agent& agent, PortNumber port) {
  return set_apart(smp_get(agent, Attribute{0x33}, raw(port)));
}

bool uses_reed_solomon(const Block& port_info_extended) {
  const bool has_fec_modes = (port_info_extended[3] & 1) != 0;
  // The codes are 0 for no FEC and 1 for Fire code. All later ones are kinds of Reed-Solomon.
  return has_fec_modes && get<unsigned>(port_info_extended, at_byte(4, 16)) >= 2;
}

void ask_fec_counters(Batch& batch, PerformanceAgent agent, const CounterSupport& support,
                      PortNumber port, bool reed_solomon,
                      std::function<void(std::optional<FecCounters>, bool answered)> done) {
  ask_performance(batch, agent, support.redirection,
                  {.attribute = IB_GSI_PORT_EXT_SPEEDS_COUNTERS, .port = port},
                  [reed_solomon, done = std::move(done)](const Reply& reply) {
                    if (!reply.ok()) return done(std::nullopt, reply.is_final());
                    done(decode_fec_counters(reply.bytes.subspan(IB_PC_DATA_OFFS), reed_solomon),
                         true);
                  });
}

}  // namespace weft::mad
