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

Request performance_request(PerformanceAgent agent, const std::optional<Redirection>& redirection,
                            PerformanceQuery query) {
  Request request{.to = {.lid = agent.lid, .queue_pair = 1}, .target = raw(agent.node)};
  if (redirection) {
    request.to = {.lid = redirection->lid,
                  .queue_pair = redirection->queue_pair,
                  .sl = redirection->sl,
                  .partition = redirection->partition,
                  .q_key = redirection->q_key};
  }
  encode_header({.management_class = Class::performance,
                 .method = query.method,
                 .attribute = query.attribute},
                request.mad);
  const MutableBytes data = MutableBytes{request.mad}.subspan(IB_PC_DATA_OFFS);
  set(data, IB_PC_PORT_SELECT_F, query.port);
  if (query.method == Method::set) {
    const bool wide = query.attribute == IB_GSI_PORT_COUNTERS_EXT;
    set(data, wide ? IB_PC_EXT_COUNTER_SELECT_F : IB_PC_COUNTER_SELECT_F, query.select);
    set(data, wide ? IB_PC_EXT_COUNTER_SELECT2_F : IB_PC_COUNTER_SELECT2_F, query.select2);
  }
  return request;
}

// From a MAD that holds a ClassPortInfo. A field that is 0 stays as it is without redirection.
Redirection redirection_in(Bytes mad, PerformanceAgent agent) {
  const Bytes data = mad.subspan(IB_PC_DATA_OFFS);
  const auto lid = get<Lid>(data, IB_CPI_REDIRECT_LID_F);
  const auto queue_pair = get<std::uint32_t>(data, IB_CPI_REDIRECT_QP_F);
  const auto q_key = get<std::uint32_t>(data, IB_CPI_REDIRECT_QKEY_F);
  return {.lid = is_unicast(lid) ? lid : agent.lid,
          .partition = partition_of(get<PKey>(data, IB_CPI_REDIRECT_PKEY_F)),
          .queue_pair = std::max(queue_pair, 1U),
          .q_key = q_key != 0 ? q_key : general_services_q_key,
          .sl = get<std::uint8_t>(data, IB_CPI_REDIRECT_SL_F)};
}

// The handler also gets the address that gave the reply. Two agents may name each other, so only a
// few redirections are followed.
template <typename Handler>
void ask_redirected(Batch& batch, PerformanceAgent agent, std::optional<Redirection> redirection,
                    PerformanceQuery query, Handler handler, unsigned hops_left = 3) {
  batch.ask(performance_request(agent, redirection, query),
            [=, &batch, handler = std::move(handler)](const Reply& reply) {
              if (reply.answered && (reply.status & status::redirect) != 0 && hops_left > 0) {
                const auto next = redirection_in(reply.bytes, agent);
                if (next != redirection) {
                  return ask_redirected(batch, agent, next, query, handler, hops_left - 1);
                }
              }
              handler(reply, redirection);
            });
}

PerformanceQuery counter_query(bool wide, PortNumber port) {
  const std::uint16_t attribute = wide ? IB_GSI_PORT_COUNTERS_EXT : IB_GSI_PORT_COUNTERS;
  return {.attribute = attribute, .port = port};
}

CounterSupport decode_support(const Reply& reply, const std::optional<Redirection>& redirection) {
  // ClassPortInfo is optional in this class, and PortCounters is not.
  if (!reply.ok()) return {.redirection = redirection};
  const Bytes data = reply.bytes.subspan(IB_PC_DATA_OFFS);
  const auto mask = get<std::uint16_t>(data, IB_CPI_CAPMASK_F);
  const auto mask2 = get<std::uint32_t>(data, IB_CPI_CAPMASK2_F);
  const bool wide = (mask & 0x600) != 0;
  return {.wide_traffic = wide,
          .wide_errors = wide && (mask2 & 0x2) != 0,
          .transmit_wait = (mask & 0x1000) != 0,
          .reed_solomon = (mask & 0x4000) != 0,
          .redirection = redirection};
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

void ask_performance(Batch& batch, PerformanceAgent agent, std::optional<Redirection> redirection,
                     PerformanceQuery query, ReplyHandler handler) {
  ask_redirected(batch, agent, redirection, query,
                 [handler = std::move(handler)](const Reply& reply, auto) { handler(reply); });
}

void ask_counter_support(Batch& batch, PerformanceAgent agent,
                         std::function<void(std::optional<CounterSupport>)> done) {
  static constexpr PerformanceQuery query{.attribute = CLASS_PORT_INFO};
  ask_redirected(batch, agent, std::nullopt, query,
                 [&batch, agent, done = std::move(done)](const Reply& reply, auto answered_at) {
                   if (!reply.answered) return done(std::nullopt);
                   const CounterSupport support = decode_support(reply, answered_at);
                   if (answered_at || !reply.ok()) return done(support);
                   const Redirection named = redirection_in(reply.bytes, agent);
                   if (named.lid == agent.lid && named.queue_pair == 1) return done(support);
                   // An address without the status may be left over, so it is used only if it
                   // answers.
                   ask_redirected(batch, agent, named, query,
                                  [support, done](const Reply& other, auto at) {
                                    done(other.ok() ? decode_support(other, at) : support);
                                  });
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
  ask_redirected(batch, agent, support.redirection, counter_query(support.wide_traffic, port),
                 [=, &batch, finish = std::move(finish)](const Reply& first, auto answered_at) {
                   if (!first.ok() || support.wide_traffic == support.wide_errors) {
                     return finish(first, support.wide_traffic, {});
                   }
                   PortCounters traffic;
                   decode_counters(first.bytes, true, support, traffic);
                   ask_redirected(batch, agent, answered_at, counter_query(false, port),
                                  [traffic, finish](const Reply& second, auto) {
                                    finish(second, false, traffic);
                                  });
                 });
}

void reset_counters(Batch& batch, PerformanceAgent agent, CounterSupport support, PortNumber port,
                    std::function<void(bool)> done) {
  const PerformanceQuery narrow{Method::set, IB_GSI_PORT_COUNTERS, port, 0xFFFF,
                                support.transmit_wait};
  PerformanceQuery wide{Method::set, IB_GSI_PORT_COUNTERS_EXT, port, 0xFF};
  if (support.wide_errors) wide.select2 = support.transmit_wait ? 0x1FFF : 0x0FFF;
  ask_performance(batch, agent, support.redirection, narrow,
                  [=, &batch, done = std::move(done)](const Reply& first) {
                    if (!first.ok() || !support.wide_traffic) return done(first.ok());
                    ask_performance(batch, agent, support.redirection, wide,
                                    [done](const Reply& second) { done(second.ok()); });
                  });
}

}  // namespace weft::mad
