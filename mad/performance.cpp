#include "mad/performance.hpp"

#include <algorithm>

namespace weft::mad {
namespace {

struct CounterLayout {
  MAD_FIELDS narrow;  // in PortCounters
  unsigned narrow_bits;
  MAD_FIELDS wide;  // in PortCountersExtended
};

constexpr std::array<CounterLayout, counter_count> counter_layouts{{
    {IB_PC_ERR_SYM_F, 16, IB_PC_EXT_ERR_SYM_F},
    {IB_PC_LINK_RECOVERS_F, 8, IB_PC_EXT_LINK_RECOVERS_F},
    {IB_PC_LINK_DOWNED_F, 8, IB_PC_EXT_LINK_DOWNED_F},
    {IB_PC_ERR_RCV_F, 16, IB_PC_EXT_ERR_RCV_F},
    {IB_PC_ERR_PHYSRCV_F, 16, IB_PC_EXT_ERR_PHYSRCV_F},
    {IB_PC_ERR_SWITCH_REL_F, 16, IB_PC_EXT_ERR_SWITCH_REL_F},
    {IB_PC_XMT_DISCARDS_F, 16, IB_PC_EXT_XMT_DISCARDS_F},
    {IB_PC_ERR_XMTCONSTR_F, 8, IB_PC_EXT_ERR_XMTCONSTR_F},
    {IB_PC_ERR_RCVCONSTR_F, 8, IB_PC_EXT_ERR_RCVCONSTR_F},
    {IB_PC_ERR_LOCALINTEG_F, 4, IB_PC_EXT_ERR_LOCALINTEG_F},
    {IB_PC_ERR_EXCESS_OVR_F, 4, IB_PC_EXT_ERR_EXCESS_OVR_F},
    {IB_PC_VL15_DROPPED_F, 16, IB_PC_EXT_VL15_DROPPED_F},
    {IB_PC_XMT_WAIT_F, 32, IB_PC_EXT_XMT_WAIT_F},
    {IB_PC_XMT_BYTES_F, 32, IB_PC_EXT_XMT_BYTES_F},
    {IB_PC_RCV_BYTES_F, 32, IB_PC_EXT_RCV_BYTES_F},
    {IB_PC_XMT_PKTS_F, 32, IB_PC_EXT_XMT_PKTS_F},
    {IB_PC_RCV_PKTS_F, 32, IB_PC_EXT_RCV_PKTS_F},
}};

constexpr std::uint64_t most_counted = ~std::uint64_t{};

Request performance_request(PerformanceAgent agent, Method method, std::uint16_t attribute) {
  Request request{.to = {.lid = agent.lid, .queue_pair = 1}, .target = raw(agent.node)};
  encode_header({.management_class = Class::performance, .method = method, .attribute = attribute},
                request.mad);
  return request;
}

MutableBytes counter_data(Request& request) {
  return MutableBytes{request.mad}.subspan(IB_PC_DATA_OFFS);
}

Request counter_request(PerformanceAgent agent, Method method, bool wide, PortNumber port) {
  Request request =
      performance_request(agent, method, wide ? IB_GSI_PORT_COUNTERS_EXT : IB_GSI_PORT_COUNTERS);
  set(counter_data(request), IB_PC_PORT_SELECT_F, port);
  return request;
}

Reading reading_of(Counter counter, std::uint64_t value, std::uint64_t most) {
  const bool in_words = counter == Counter::transmit_bytes || counter == Counter::receive_bytes;
  return {.value = in_words ? std::min(value, most_counted / 4) * 4 : value,
          .saturated = value == most};
}

bool is_wide(Counter counter, CounterSupport support) {
  return counter > Counter::transmit_wait ? support.wide_traffic : support.wide_errors;
}

// Takes from one of the two attributes the counters that are best read there.
void decode_counters(Bytes mad, bool wide, CounterSupport support, PortCounters& counters) {
  const Bytes data = mad.subspan(IB_PC_DATA_OFFS);
  for (const CounterName& named : counter_names()) {
    const Counter counter = named.counter;
    if (is_wide(counter, support) != wide) continue;
    if (counter == Counter::transmit_wait && !support.transmit_wait) continue;
    const CounterLayout& layout = counter_layouts[raw(counter)];
    counters[counter] =
        wide ? reading_of(counter, get<std::uint64_t>(data, layout.wide), most_counted)
             : reading_of(counter, get<std::uint32_t>(data, layout.narrow),
                          (std::uint64_t{1} << layout.narrow_bits) - 1);
  }
}

}  // namespace

const std::array<CounterName, counter_count>& counter_names() {
  using enum Counter;
  static constexpr std::array<CounterName, counter_count> names{{
      {symbol_errors, "symbol_errors", "SymbolErrorCounter"},
      {link_recoveries, "link_recoveries", "LinkErrorRecoveryCounter"},
      {link_downed, "link_downed", "LinkDownedCounter"},
      {receive_errors, "receive_errors", "PortRcvErrors"},
      {remote_physical_errors, "remote_physical_errors", "PortRcvRemotePhysicalErrors"},
      {switch_relay_errors, "switch_relay_errors", "PortRcvSwitchRelayErrors"},
      {transmit_discards, "transmit_discards", "PortXmitDiscards"},
      {transmit_constraint_errors, "transmit_constraint_errors", "PortXmitConstraintErrors"},
      {receive_constraint_errors, "receive_constraint_errors", "PortRcvConstraintErrors"},
      {link_integrity_errors, "link_integrity_errors", "LocalLinkIntegrityErrors"},
      {buffer_overruns, "buffer_overruns", "ExcessiveBufferOverrunErrors"},
      {vl15_dropped, "vl15_dropped", "VL15Dropped"},
      {transmit_wait, "transmit_wait", "PortXmitWait"},
      {transmit_bytes, "transmit_bytes", "PortXmitData"},
      {receive_bytes, "receive_bytes", "PortRcvData"},
      {transmit_packets, "transmit_packets", "PortXmitPkts"},
      {receive_packets, "receive_packets", "PortRcvPkts"},
  }};
  return names;
}

// Counters stick at their maximum and never wrap, so one that fell was cleared.
Growth growth(Reading before, Reading after) {
  const bool reset = after.value < before.value;
  return {.amount = reset ? after.value : after.value - before.value,
          .reset = reset,
          .saturated = after.saturated};
}

void ask_counter_support(Batch& batch, PerformanceAgent agent,
                         std::function<void(std::optional<CounterSupport>)> done) {
  batch.ask(performance_request(agent, Method::get, CLASS_PORT_INFO),
            [done = std::move(done)](const Reply& reply) {
              if (!reply.answered) return done(std::nullopt);
              // ClassPortInfo is optional in this class, and PortCounters is not.
              if (!reply.ok()) return done(CounterSupport{});
              const Bytes data = reply.bytes.subspan(IB_PC_DATA_OFFS);
              const auto mask = get<std::uint16_t>(data, IB_CPI_CAPMASK_F);
              const auto mask2 = get<std::uint32_t>(data, IB_CPI_CAPMASK2_F);
              const bool wide = (mask & 0x600) != 0;
              done(CounterSupport{.wide_traffic = wide,
                                  .wide_errors = wide && (mask2 & 0x2) != 0,
                                  .transmit_wait = (mask & 0x1000) != 0});
            });
}

void ask_counters(Batch& batch, PerformanceAgent agent, CounterSupport support, PortNumber port,
                  std::function<void(const std::optional<PortCounters>&)> done) {
  auto finish = [support, done = std::move(done)](const Reply& reply, bool wide,
                                                  PortCounters counters) {
    if (!reply.ok()) return done(std::nullopt);
    decode_counters(reply.bytes, wide, support, counters);
    done(counters);
  };
  batch.ask(counter_request(agent, Method::get, support.wide_traffic, port),
            [=, &batch, finish = std::move(finish)](const Reply& first) {
              if (!first.ok() || support.wide_traffic == support.wide_errors) {
                return finish(first, support.wide_traffic, {});
              }
              PortCounters traffic;
              decode_counters(first.bytes, true, support, traffic);
              batch.ask(counter_request(agent, Method::get, false, port),
                        [traffic, finish](const Reply& second) { finish(second, false, traffic); });
            });
}

void reset_counters(Batch& batch, PerformanceAgent agent, CounterSupport support, PortNumber port,
                    std::function<void(bool)> done) {
  Request narrow = counter_request(agent, Method::set, false, port);
  set(counter_data(narrow), IB_PC_COUNTER_SELECT_F, 0xFFFF);
  set(counter_data(narrow), IB_PC_COUNTER_SELECT2_F, support.transmit_wait ? 1 : 0);
  batch.ask(narrow, [=, &batch, done = std::move(done)](const Reply& first) {
    if (!first.ok() || !support.wide_traffic) return done(first.ok());
    Request wide = counter_request(agent, Method::set, true, port);
    set(counter_data(wide), IB_PC_EXT_COUNTER_SELECT_F, 0xFF);
    if (support.wide_errors) {
      set(counter_data(wide), IB_PC_EXT_COUNTER_SELECT2_F, support.transmit_wait ? 0x1FFF : 0x0FFF);
    }
    batch.ask(wide, [done](const Reply& second) { done(second.ok()); });
  });
}

}  // namespace weft::mad
