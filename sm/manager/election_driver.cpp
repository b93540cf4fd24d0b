#include "sm/manager/election_driver.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weft::sm {
namespace {

Outcome handover_refused(std::string place, std::string fault, std::string cure) {
  return {.refusal =
              Problem{"handover-refused", std::move(place), std::move(fault), std::move(cure)}};
}

Outcome not_the_master(const SmContext& context) {
  return handover_refused(context.local_name(), "is not the master",
                          "Run this on the master's host, which `weft sms` names.");
}

enum class SmInfoAccess { none, without_sm_key, full };

// An adapter passes SMInfo to the SM without checking the M_Key, so the SM has to protect it as the
// port protects its own attributes.
SmInfoAccess check_m_key(const SmContext& context, std::uint64_t offered, bool is_get) {
  const config::Keys& keys = context.config()->keys;
  const Port* port = context.local_port();
  const std::uint64_t m_key = port != nullptr ? port->info.settings.m_key : keys.m_key;
  const unsigned level =
      port != nullptr ? port->info.settings.m_key_protection : keys.m_key_protection;
  if (m_key == 0 || offered == m_key || (offered != 0 && offered == keys.m_key)) {
    return SmInfoAccess::full;
  }
  if (!is_get) return SmInfoAccess::none;
  // A standby that has yet to be given the new key must not take the master for dead.
  if (level == 0 || offered == context.former_m_key()) return SmInfoAccess::full;
  return level == 1 ? SmInfoAccess::without_sm_key : SmInfoAccess::none;
}

}  // namespace

ElectionDriver::ElectionDriver(SmContext& context, Hooks hooks)
    : context_{context},
      hooks_{std::move(hooks)},
      election_{context.now()},
      sms_{context, [this] { decide(); }, hooks_.on_stamp},
      commands_{context.window, mad::Priority::urgent} {}

Election::Inputs ElectionDriver::inputs() const {
  return {.now = context_.now(),
          .config = *context_.config(),
          .remote_sms = sms_.all(),
          .local_port = context_.discovery.local_guid(),
          .link_is_up = context_.link_is_up(),
          .end_ports = context_.fabric()->end_ports().size(),
          .silent_ports = context_.discovery.silent_ports().ports().size()};
}

void ElectionDriver::on_poll_tick() {
  constexpr Duration poll_of_all_interval = 1s;
  if (state() == SmState::standby || state() == SmState::master) {
    sms_.poll(election_.leader());
    if (context_.now() >= next_poll_of_all_) {
      next_poll_of_all_ = context_.now() + poll_of_all_interval;
      sms_.poll_all();
    }
  } else if (state() == SmState::discovering && !is_sweeping()) {
    sms_.poll_all();
  }
  decide();
}

void ElectionDriver::on_local_port(bool set_by_another_sm) {
  run(election_.on_local_port(context_.now(), set_by_another_sm));
  decide();
}

void ElectionDriver::on_reload() {
  election_.on_reload();
  // The same reload may change the priorities of this daemon's other SMs.
  if (state() == SmState::master) sms_.doubt_all();
}

void ElectionDriver::when_sole_master(Task then) {
  when_sole_master_ = std::move(then);
  decide();
}

void ElectionDriver::on_sm_info(const mad::Packet& packet, const mad::Header& header) {
  election_.on_polled(context_.now());
  answer(packet, header);
}

void ElectionDriver::decide() {
  run(election_.decide(inputs()));
  for (const auto& [packet, header] : std::exchange(early_polls_, {})) answer(packet, header);
}

void ElectionDriver::answer(const mad::Packet& packet, const mad::Header& header) {
  constexpr std::size_t most_early_polls = 16;
  const bool is_get = header.method == mad::Method::get;
  const Block data = mad::smp_data(packet.bytes);
  const SmInfo sender = mad::decode_sm_info(data);
  // An answer with no GUID would be thrown away, so it waits for the end of the first sweep.
  if (info().port == Guid{} || (is_get && election_.delays_answer_to(inputs(), sender.port))) {
    if (!is_get) return;
    if (early_polls_.size() == most_early_polls) early_polls_.erase(early_polls_.begin());
    early_polls_.emplace_back(packet, header);
    return;
  }
  const SmInfoAccess access =
      check_m_key(context_, mad::get<std::uint64_t>(packet.bytes, IB_MAD_MKEY_F), is_get);
  if (access == SmInfoAccess::none) return;
  const auto stamp = access == SmInfoAccess::full ? view::stamp_in(data) : std::nullopt;
  if (stamp) hooks_.on_stamp(sender.port, stamp);
  // A starved master may run only between our polls.
  const RemoteSm* master = state() == SmState::standby ? leader() : nullptr;
  if (master != nullptr && master->info.port == sender.port &&
      master->contact == RemoteSm::Contact::silent) {
    sms_.poll(sender.port);
  }
  const auto actions =
      is_get ? Election::Actions{}
             : election_.on_command(inputs(), mad::SmCommand{header.modifier}, sender);
  if (actions) run(*actions);
  SmInfo shown = info();
  if (access != SmInfoAccess::full) shown.key = 0;
  Block body = mad::encode_sm_info(shown);
  if (stamp) {
    view::Stamp own = context_.view_stamp;
    own.is_copying = hooks_.is_copying();
    view::put_stamp(body, own);
  }
  const mad::Mad response =
      mad::smp_response(packet.bytes, actions ? 0 : mad::status::bad_value, body);
  context_.transport.send(packet.from, response, {});
}

void ElectionDriver::hand_over(std::optional<Guid> to, const OutcomeHandler& done) {
  constexpr Duration longest_wait = 1500ms;
  if (state() != SmState::master) return done(not_the_master(context_));
  // A standby may have started or died since it was last polled.
  sms_.doubt_all();
  await_standby(to, context_.now() + longest_wait, done);
}

void ElectionDriver::await_standby(std::optional<Guid> to, Time deadline,
                                   const OutcomeHandler& done) {
  // This is long enough for the trap 144 of an SM that has just started to begin a round.
  constexpr Duration between_tries = 10ms;
  const auto try_once = [=, this] {
    // A starved master is often in its check after a pause.
    if (state() == SmState::master && !may_write() && context_.now() < deadline) {
      return await_standby(to, deadline, done);
    }
    if (!may_write()) return done(not_the_master(context_));
    const bool awaits_copy = std::ranges::any_of(sms_.all(), [&](const auto& entry) {
      const RemoteSm& sm = entry.second;
      return to.value_or(entry.first) == entry.first && sm.says(SmState::standby) &&
             sm.is_copying();
    });
    if (awaits_copy && context_.now() < deadline) {
      sms_.poll_all();
      return await_standby(to, deadline, done);
    }
    if (const auto actions = election_.hand_over(inputs(), to)) {
      handover_done_ = done;
      return run(*actions);
    }
    if (election_.may_find_standby(inputs()) && context_.now() < deadline) {
      sms_.poll_all();
      return await_standby(to, deadline, done);
    }
    const RemoteSm* sm = to ? find_sm(sms_.all(), *to) : best_sm(sms_.all(), SmState::standby);
    done(handover_refused(
        sm != nullptr ? sm->name : context_.local_name(),
        to ? "has no standby to hand over to there" : "has no standby to hand over to",
        "Start weftd on another host, and check with `weft sms` that it stands by."));
  };
  context_.executor.at(context_.now() + between_tries, lifetime_.guard(try_once));
}

void ElectionDriver::run(const Election::Actions& actions) {
  for (const Election::Action& action : actions) {
    std::visit([this](const auto& it) { carry_out(it); }, action);
  }
}

void ElectionDriver::carry_out(Finding finding) {
  if (finding.what.place.empty()) finding.what = at_local_port(*context_.fabric(), finding.what);
  context_.report(finding.severity, std::move(finding.what));
}

void ElectionDriver::carry_out(Election::Sweep sweep) {
  when_sole_master_ = {};
  hooks_.on_not_master();
  const bool checks = hooks_.on_sweep();
  const discovery::Suspects all{
      .everything = !checks, .for_election = sweep.waits_for_silent_ports, .check = checks};
  context_.discovery.sweep(all, false, [this, checks] {
    election_.on_sweep_done(context_.now());
    for (const auto& [packet, header] : std::exchange(early_polls_, {})) {
      on_sm_info(packet, header);
    }
    context_.activity.full_sweeps += checks ? 0 : 1;
    context_.refresh();
    sms_.sync();
    sms_.doubt_all();
    if (!context_.link_is_up()) hooks_.on_not_master();
    decide();
  });
}

void ElectionDriver::carry_out(Election::Enter enter) {
  when_sole_master_ = {};
  context_.discovery.cancel();
  if (enter.state != SmState::master) return hooks_.on_not_master();
  const auto now = static_cast<std::uint64_t>(context_.now().time_since_epoch().count());
  context_.view_stamp = {.epoch = std::max(now, context_.view_stamp.epoch + 1)};
  // Of two SMs that claim the subnet at once, at least one now hears of the other before it writes.
  sms_.doubt_all();
  hooks_.on_master(enter.sweep_is_fresh);
}

void ElectionDriver::carry_out(const Election::SetSmInfo& set) {
  const RemoteSm& to = sms_.all().at(set.to);
  Block data = mad::encode_sm_info(set.info);
  if (to.stamp) view::put_stamp(data, context_.view_stamp);
  mad::Request request = mad::smp_set(to.agent, mad::Attribute::sm_info, raw(set.command), data);
  request.passes_through = true;
  commands_.ask(request, [this, command = set.command, name = to.name](const mad::Reply& reply) {
    if (command != mad::SmCommand::handover) return;
    run(election_.on_handover_reply(context_.now(), reply.ok()));
    const OutcomeHandler done = std::exchange(handover_done_, {});
    if (!done) return;
    if (reply.ok()) return done({});
    done(handover_refused(name, reply.answered ? "refused the handover" : "did not answer",
                          "Look at its log. This SM goes on as master if there is no other."));
  });
}

void ElectionDriver::carry_out(Election::SendTrap144 trap) {
  const Port* port = context_.local_port();
  if (port == nullptr) return;
  const Block notice = mad::encode_priority_notice(port->info.settings.lids.base,
                                                   (*context_.fabric())[port->node].info.kind,
                                                   port->info.capabilities);
  // The top bits keep its transaction id apart from the window's.
  context_.transport.send({.lid = trap.master}, mad::smp_trap(~traps_sent_++, notice), {});
}

void ElectionDriver::carry_out(Election::Proceed) {
  if (when_sole_master_) std::exchange(when_sole_master_, {})();
}

}  // namespace weft::sm
