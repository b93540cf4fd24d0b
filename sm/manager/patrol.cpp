#include "sm/manager/patrol.hpp"

#include <algorithm>

#include "mad/attributes.hpp"

namespace weft::sm {
namespace {

constexpr Duration patrol_step = 500ms;
constexpr Duration longest_rest = 16s;

}  // namespace

Patrol::Patrol(Subnet& subnet, OnSuspects on_suspects)
    : subnet_{subnet},
      on_suspects_{std::move(on_suspects)},
      alarm_{subnet.executor},
      sweep_{subnet.window},
      knocks_{subnet.window},
      last_sweep_{subnet.now()} {
  alarm_.set(patrol_step, [this] { tick(); });
}

void Patrol::tick() {
  alarm_.set(patrol_step, [this] { tick(); });
  const Duration interval = subnet_.config()->subnet.sweep_interval;
  if (interval > Duration{} && subnet_.now() - last_sweep_ >= interval) sweep();
  if (knocks_.pending() > 0) return;

  // A host that is booting has its link up long before it answers, and then sends no trap.
  const Fabric& fabric = *subnet_.fabric();
  auto earlier = std::exchange(rests_, {});
  for (const PortId id : fabric.ports()) {
    const Port& port = fabric[id];
    const bool peer_is_silent = port.is_cabled() && fabric.node_of(port.peer).silent &&
                                !subnet_.survey.agent(fabric.key(port.peer));
    if (port.gap != Gap::silent && port.gap != Gap::nonsense && !peer_is_silent) continue;
    const Rest rest = rests_[fabric.key(id)] = earlier[fabric.key(id)];
    if (subnet_.now() >= rest.until) knock(fabric, id);
  }
}

void Patrol::sweep() {
  if (sweep_.pending() > 0 || subnet_.survey.is_looking()) return;
  last_sweep_ = subnet_.now();
  ++subnet_.activity.light_sweeps;
  const Fabric& fabric = *subnet_.fabric();
  // With no switch to keep a flag, there is no cheaper way.
  if (fabric.switches().empty()) return on_suspects_({.everything = true});

  for (const NodeId id : fabric.switches()) ask_switch(fabric[id]);
  // The node whose GUID was duplicated may have left.
  for (const PortId id : fabric.ports()) {
    if (fabric[id].gap == Gap::duplicate_guid) on_suspects_({.cables = {fabric.key(id)}});
  }
}

void Patrol::ask_switch(const Node& node) {
  const PortKey port0{node.guid(), management_port};
  const auto agent = subnet_.survey.agent(port0);
  if (!agent) return;
  sweep_.ask(mad::smp_get(*agent, mad::Attribute::switch_info),
             [this, port0, top = node.switch_info.settings.linear_top](const mad::Reply& reply) {
               if (reply.ok()) {
                 const SwitchInfo info = mad::decode_switch_info(mad::smp_data(reply.bytes));
                 if (!info.port_state_changed && info.settings.linear_top == top) return;
               }
               on_suspects_({.end_ports = {port0}});
             });
}

void Patrol::knock(const Fabric& fabric, PortId port) {
  const PortKey key = fabric.key(port);
  const auto agent = subnet_.survey.agent(key);
  const bool leads_on = fabric.node_of(port).is_switch() || port == fabric.origin();
  if (!agent || !leads_on || !agent->path.can_extend()) return;
  const bool hides_more = fabric[port].is_cabled() && fabric.node_of(fabric[port].peer).is_switch();
  knocks_.ask(mad::smp_probe(*agent, key.number, subnet_.config()->keys.m_key),
              [this, key, hides_more](const mad::Reply& reply) {
                if (!reply.ok() || !mad::decode_node_info(mad::smp_data(reply.bytes))) return;
                Rest& rest = rests_[key];
                rest.length = std::clamp(2 * rest.length, patrol_step, longest_rest);
                rest.until = subnet_.now() + rest.length;
                // Anything may have happened behind a switch that was silent.
                on_suspects_({.everything = hides_more, .cables = {key}});
              });
}

}  // namespace weft::sm
