// The part of a sweep that reads NodeDescription, SwitchInfo and PortInfo.
#include <utility>

#include "discovery/sweep.hpp"
#include "mad/port_info.hpp"

namespace weft::discovery {

using mad::Attribute;

void Sweep::read(PortKey end_port) {
  record(end_port).is_read = true;
  if (end_port.number != management_port) {
    read_port(end_port);
    return read_description(end_port);
  }
  const mad::Agent agent = *known_.agent(end_port);
  batch_.ask(mad::smp_get(agent, Attribute::switch_info), [=, this](const mad::Reply& reply) {
    if (!reply.ok()) return on_no_answer(end_port);
    draft_[end_port.node].switch_info = mad::decode_switch_info(mad::smp_data(reply.bytes));
    // Port 0 goes first: its capabilities say how to ask about the others.
    read_port(end_port, [=, this] {
      read_switch_ports(end_port.node, false);
      read_description(end_port);
    });
  });
}

// It comes last, as nothing waits for it. A node works as well without a name, so a missing one is
// no failure.
void Sweep::read_description(PortKey end_port) {
  const auto agent = known_.agent(end_port);
  if (!agent) return;
  batch_.ask(mad::smp_get(*agent, Attribute::node_description), [=, this](const mad::Reply& reply) {
    if (!reply.ok()) return;
    draft_[end_port.node].description = mad::decode_description(mad::smp_data(reply.bytes));
  });
}

void Sweep::check_switch(PortKey port0) {
  const auto on_reply = [=, this](const mad::Reply& reply) {
    if (!reply.ok()) return on_no_answer(port0);
    if (!known_.paths.contains(port0)) return;
    const SwitchInfo info = mad::decode_switch_info(mad::smp_data(reply.bytes));
    SwitchInfo& known = draft_[port0.node].switch_info;
    if (info.port_state_changed || info.settings.linear_top != known.settings.linear_top) {
      return read(port0);
    }
    known = info;
    read_port(port0);
  };
  batch_.ask(mad::smp_get(*known_.agent(port0), Attribute::switch_info), on_reply);
}

// PortStateChange is cleared before the ports are read, so that no change can fall between the two.
void Sweep::read_switch_ports(Guid node, bool skip_init) {
  const auto read_ports = [=, this, asked = window_.executor().now()] {
    // Retries of the clear may still wait at the switch. These reads are served after them.
    const bool was_retried = window_.executor().now() - asked >= window_.limits().timeout;
    // The uplinks are usually in one half, so a scout finds one soon by taking the halves in turn.
    // Switches start at different ports, or all leaves would probe the same spine at once.
    const unsigned count = draft_[node].info.port_count;
    const unsigned first = switches_read_++;
    for (unsigned step = 0; step < count; ++step) {
      const unsigned index = first + step / 2 + step % 2 * ((count + 1) / 2);
      const PortKey key{node, static_cast<PortNumber>(index % count + 1)};
      const bool about_to_be_armed = draft_[key].peer && draft_[key].info.state == PortState::init;
      if (!skip_init || !about_to_be_armed || was_retried) read_port(key);
    }
  };
  const SwitchInfo& info = draft_[node].switch_info;
  const auto agent = known_.agent({node, management_port});
  if (!agent || !acknowledge_ || !info.port_state_changed) return read_ports();

  const Block cleared = mad::encode_switch_info(info, info.settings, true);
  mad::Request request = mad::smp_set(*agent, Attribute::switch_info, 0, cleared);
  request.once = known_.stuck_flags.contains(node);
  batch_.ask(request, [=, this](const mad::Reply& reply) {
    if (reply.ok()) {
      draft_[node].switch_info.port_state_changed = false;
      known_.stuck_flags.erase(node);
    } else if (reply.dropped) {
      known_.stuck_flags.insert(node);
    }
    read_ports();
  });
}

void Sweep::read_port(PortKey port, Task then) {
  const auto agent = known_.agent(port);
  if (!agent || draft_.find(port) == nullptr) return;
  const PortKey end_port = known_.end_port_of(port);
  Capabilities assumed = draft_[end_port].info.capabilities;
  // The switch at the other end tells us something about an adapter that we have yet to read.
  const auto peer = draft_[port].peer;
  const PortInfo* far =
      port == end_port && peer && draft_[peer->node].is_switch() ? &draft_[*peer].info : nullptr;
  if (far != nullptr && far->mode.speed >= Speed::fdr)
    assumed.bits |= raw(Capability::extended_speeds);
  const bool may_hide_speed = port.number != management_port &&
                              (far == nullptr || far->supported.best().speed >= Speed::fdr);
  const std::uint32_t modifier = mad::port_info_modifier(port.number, assumed);
  mad::Request request = mad::smp_get(*agent, Attribute::port_info, modifier);
  request.once = known_.unreadable.contains(port);
  batch_.ask(
      request, [=, this, once = request.once, then = std::move(then)](const mad::Reply& reply) {
        // A switch that does not give one port's PortInfo stays in the topology.
        if (!reply.ok() && port != end_port && (reply.is_final() || reply.dropped || once)) {
          const bool may_be_lost = reply.dropped && !std::exchange(record(port).was_dropped, true);
          return may_be_lost ? read_port(port) : on_unreadable(port, assumed);
        }
        if (!reply.ok()) return on_no_answer(end_port);
        known_.unreadable.erase(port);
        const auto of_switch = port == end_port ? std::nullopt : std::optional{assumed};
        const PortInfo info = mad::decode_port_info(mad::smp_data(reply.bytes), of_switch);
        // Without the modifier's extended speeds bit, a faster port may report QDR.
        if (may_hide_speed && mad::port_info_modifier(port.number, info.capabilities) > modifier) {
          draft_[port].info.capabilities = info.capabilities;
          return read_port(port, then);
        }
        on_port_info(port, info);
        if (is_scouting_ && record(port).to_probe) scout_behind(port);
        if (then) then();
      });
}

// A link in service stays so for as long as its other end says that it is. Any other is left out,
// since a port cannot be set up without being read.
void Sweep::on_unreadable(PortKey key, Capabilities capabilities) {
  known_.unreadable.insert(key);
  const auto peer = draft_[key].peer;
  if (peer && draft_[key].info.state == PortState::active &&
      draft_[*peer].info.state == PortState::active) {
    if (std::exchange(record(key).kept_active, true)) return;
    record(*peer).to_check = true;
    return revisit(*peer);
  }
  on_port_info(key, {.state = PortState::down, .capabilities = capabilities});
  if (peer) return on_gap(key, Gap::unreadable);

  // It matters only if there is a cable.
  const auto agent = known_.agent(key);
  if (!agent || !agent->path.can_extend()) return;
  const mad::Request request = mad::smp_probe(*agent, key.number, known_.m_key);
  batch_.ask(mad::single_try(request, window_.limits().timeout / 4),
             [=, this](const mad::Reply& reply) {
               if (reply.answered) draft_[key].gap = Gap::unreadable;
             });
}

// Both ends of a link restart from Init, so a far end that seems further on may have been read
// before the link went down. Active is proof of that. Armed is not, since an SM arms one end at a
// time, so it counts only when a probe has just crossed the link.
bool Sweep::far_end_is_stale(PortKey port, PortState if_at_least) {
  const Draft::DraftPort& near = draft_[port];
  return near.info.state == PortState::init && near.peer &&
         draft_[*near.peer].info.state >= if_at_least;
}

void Sweep::on_port_info(PortKey key, const PortInfo& info) {
  Draft::DraftPort& port = draft_[key];
  const bool changed = port.info.state != info.state;
  const bool went_back = info.state < port.info.state;
  // A master gives the switches its SM LID before it writes a route.
  check_has_failed_ |= is_check_ && key.number == management_port &&
                       info.settings.sm_lid != port.info.settings.sm_lid;
  port.info = info;
  if (key.number == management_port) return;
  if (changed) known_.silent_ports.forget(key);
  // One port whose state has gone back may be the only sign that its node has restarted.
  if (went_back && !record(known_.end_port_of(key)).is_read) suspect(key);
  if (far_end_is_stale(key, PortState::active) &&
      !std::exchange(record(*port.peer).was_stale, true)) {
    suspect(*port.peer);
  }

  if (!info.link_is_up()) {
    port.gap = Gap::none;
    record(key).confirmed = false;
    if (const auto peer = port.peer) {
      draft_.disconnect(key);
      record(*peer).confirmed = false;
      suspect(*peer);
    }
  } else if (forwards_smps(key) && !record(key).confirmed) {
    // Only an SM takes a link out of Init, so a link beyond it still has the peer that we knew.
    const bool maybe_bounced = info.state == PortState::init && (changed || !init_is_fresh_);
    const bool unsure = port.peer ? maybe_bounced : changed || port.gap == Gap::none;
    if (unsure) record(key).to_probe = true;
  }
}

// A timeout does not prove that a node is gone. The directed route may be at fault, so try one
// other.
void Sweep::on_no_answer(PortKey end_port) {
  constexpr unsigned paths_to_try = 2;
  if (known_.paths.erase(end_port) == 0) return;
  check_has_failed_ |= is_check_ && end_port.number == management_port;
  record(end_port).is_read = false;
  if (end_port == draft_.origin) {
    draft_.origin.reset();
    return;
  }
  if (++record(end_port).failures >= paths_to_try) {
    known_.silent.insert(end_port);
    return;
  }
  record(end_port).to_read = true;
  record(record(end_port).reached_by).untrusted = true;
  for (const Draft::DraftPort& port : draft_[end_port.node].ports) {
    if (!port.peer) continue;
    record(*port.peer).to_check = true;
    revisit(*port.peer);
  }
}

}  // namespace weft::discovery
