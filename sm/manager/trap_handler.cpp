#include "sm/manager/trap_handler.hpp"

#include <utility>

#include "fabric/names.hpp"

namespace weft::sm {
namespace {

using mad::TrapNumber;

// The link error or key violation that a trap tells of.
std::optional<Problem> error_in(const mad::Notice& notice, const Fabric& fabric,
                                const Addresses& addresses, PortId issuer) {
  const auto bad_link = [&](Code code, std::string fault) {
    const PortId named = fabric.port(fabric[issuer].node, notice.port);
    const PortId port = named == no_port ? issuer : named;
    const std::string cure = "Check it with `weft counters`; reseat or replace the cable.";
    return Problem{code, cable_name(fabric, port), std::move(fault), cure, {fabric.key(port)}};
  };
  const auto bad_key = [&](Code code, std::string_view key, std::string cure) {
    const PortId sender = addresses.owner(notice.subject);
    const std::string fault = fmt::format(
        "dropped a packet with a wrong {} from {}", key,
        sender == no_port ? fmt::format("LID {}", notice.subject) : name_of(fabric, sender));
    return Problem{code, name_of(fabric, issuer), fault, std::move(cure), {fabric.key(issuer)}};
  };
  switch (notice.number) {
    case TrapNumber::link_integrity: return bad_link("link-errors", "has too many physical errors");
    case TrapNumber::buffer_overrun:
      return bad_link("link-overruns", "keeps overrunning its buffers");
    case TrapNumber::flow_control:
      return bad_link("link-flow-control", "has stopped getting flow control");
    case TrapNumber::bad_m_key:
      return bad_key("bad-m-key", "M_Key", "Give the key to the tools on that host.");
    case TrapNumber::bad_pkey:
    case TrapNumber::bad_pkey_at_switch:
      return bad_key("bad-pkey", "P_Key",
                     "See which partitions they share with `weft partitions`.");
    case TrapNumber::bad_q_key: return bad_key("bad-q-key", "Q_Key", "");
    default: return std::nullopt;
  }
}

}  // namespace

void TrapHandler::on_trap(const mad::Packet& packet) {
  ++context_.activity.traps;
  const plan::Plan* plan = state_manager_.plan();
  const Fabric& fabric = plan != nullptr ? *plan->fabric : *context_.fabric();
  mad::Address source = packet.from;
  // Our own port's traps come from LID 0.
  if (!is_unicast(source.lid) && context_.local_port() != nullptr) {
    source.lid = context_.local_port()->info.settings.lids.base;
  }
  const PortId issuer = plan != nullptr ? plan->addresses->owner(source.lid) : no_port;
  const bool is_known = issuer != no_port;
  if (is_unicast(source.lid)) {
    const auto agent = is_known ? context_.discovery.agent(fabric.key(issuer)) : std::nullopt;
    const std::uint64_t m_key = agent ? agent->m_key : context_.config()->keys.m_key;
    context_.transport.send(source, mad::trap_repress(packet.bytes, m_key), {});
  }

  History& history = histories_[is_known ? (*plan->addresses)[issuer].base : no_lid];
  count_trap(history, fabric, issuer);
  const Block data = mad::smp_data(packet.bytes);
  const mad::Notice notice = mad::decode_notice(data);
  const bool may_concern_sm = notice.generic && notice.number == TrapNumber::local_change;
  const bool needs_sweep =
      may_concern_sm || (notice.generic && (notice.number == TrapNumber::link_state ||
                                            notice.number == TrapNumber::system_guid));
  Duration delay = history.is_storm ? 1s : link_change_delay;
  if (needs_sweep && !may_concern_sm && !history.is_storm) delay = wait_for_link_changes();
  if (needs_sweep && is_known) {
    state_manager_.request({.suspects = {.end_ports = {fabric.key(issuer)}}}, delay);
  } else if (may_concern_sm) {
    // No switch's PortStateChange shows that an unknown host has started an SM.
    state_manager_.request({.suspects = {.everything = true}}, delay);
  }
  if (history.is_storm) return;

  if (needs_sweep && !is_known) light_sweep_.sweep();
  if (may_concern_sm) sms_.poll_all();
  if (notice.generic && is_known && history.logged.insert(notice.number).second) {
    if (auto error = error_in(notice, fabric, *plan->addresses, issuer)) {
      context_.report(Severity::warning, std::move(*error));
    }
  }
  if (sa::Server* sa = state_manager_.sa_server()) sa->on_trap(data, source.lid);
}

// A round costs much the same however many links it mends, so those that keep changing share one.
Duration TrapHandler::wait_for_link_changes() {
  constexpr int quick_rounds = 10;
  constexpr Duration spacing = 250ms;
  const Time now = context_.now();
  if (now >= round_due_) {
    rounds_paid_at_ = std::max(rounds_paid_at_, now) + spacing;
    round_due_ = std::max(now + link_change_delay, rounds_paid_at_ - quick_rounds * spacing);
  }
  return round_due_ - now;
}

void TrapHandler::count_trap(History& history, const Fabric& fabric, PortId issuer) {
  constexpr unsigned storm_size = 20;
  constexpr Duration storm_period = 5s;
  const Duration age = context_.now() - history.since;
  if (age >= storm_period) {
    const bool goes_on = history.traps > storm_size && age < 2 * storm_period;
    history = {.since = context_.now(), .is_storm = goes_on};
  }
  if (++history.traps <= storm_size || std::exchange(history.is_storm, true)) return;
  context_.report(Severity::warning,
                  {"trap-storm", issuer == no_port ? "an unknown port" : name_of(fabric, issuer),
                   "is sending a storm of traps, which are now acted on once a second",
                   "Look for a bad cable on it with `weft doctor`.",
                   issuer == no_port ? std::vector<PortKey>{} : std::vector{fabric.key(issuer)}});
}

// An SM that asks for a handover with trap 144 waits for TrapRepress, even if it has been handed
// the subnet meanwhile. Other traps are left to be repeated, so that they reach the master.
void on_trap_while_not_master(SmContext& context, const mad::Packet& packet) {
  const mad::Notice notice = mad::decode_notice(mad::smp_data(packet.bytes));
  if (notice.number != TrapNumber::local_change || !is_unicast(packet.from.lid)) return;
  context.transport.send(packet.from, mad::trap_repress(packet.bytes, context.config()->keys.m_key),
                         {});
}

}  // namespace weft::sm
