#include "sm/manager/light_sweep.hpp"

#include <algorithm>

#include "fabric/table_cache.hpp"
#include "mad/attributes.hpp"
#include "mad/port_info.hpp"

namespace weft::sm {
namespace {

constexpr Duration tick_interval = 500ms;
constexpr std::size_t audits_in_a_sweep = 16;

}  // namespace

LightSweep::LightSweep(SmContext& context, OnSuspects on_suspects, OnPKeys on_pkeys)
    : context_{context},
      on_suspects_{std::move(on_suspects)},
      on_pkeys_{std::move(on_pkeys)},
      alarm_{context.executor},
      sweep_{context.window},
      prober_{context, on_suspects_},
      last_sweep_{context.now()} {
  alarm_.set(tick_interval, [this] { tick(); });
}

void LightSweep::tick() {
  alarm_.set(tick_interval, [this] { tick(); });
  const Duration interval = context_.config()->subnet.sweep_interval;
  if (interval > Duration{} && context_.now() - last_sweep_ >= interval) sweep();
}

void LightSweep::sweep() {
  if (sweep_.pending() > 0 || context_.discovery.is_sweeping()) return;
  last_sweep_ = context_.now();
  ++context_.activity.light_sweeps;
  const Fabric& fabric = *context_.fabric();
  // With no switch there is no PortStateChange to read, so only a heavy sweep will do.
  if (fabric.switches().empty()) return on_suspects_({.everything = true});

  for (const NodeId id : fabric.switches()) ask_switch(fabric[id]);
  const auto end_ports = fabric.end_ports();
  for (std::size_t i = 0; i < std::min(audits_in_a_sweep, end_ports.size()); ++i) {
    audit(fabric, end_ports[audits_++ % end_ports.size()]);
  }
  ask_for_names(fabric);
  // The node whose GUID was duplicated may have left.
  for (const PortId id : fabric.ports()) {
    const bool is_spare_plane =
        fabric[id].gap == Gap::other_plane && !fabric.find_port(fabric[id].duplicate);
    if (fabric[id].gap == Gap::duplicate_guid || is_spare_plane)
      on_suspects_({.cables = {fabric.key(id)}});
    if (fabric[id].gap != Gap::unreadable || fabric[id].info.link_is_up()) continue;
    get_once(id, mad::Attribute::port_info,
             [this, key = fabric.key(id)](const Block&) { on_suspects_({.cables = {key}}); });
  }
}

void LightSweep::ask_switch(const Node& node) {
  const PortKey port0{node.guid(), management_port};
  const auto agent = context_.discovery.agent(port0);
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

// Anybody can send a poll, so it only earns the port an early audit.
void LightSweep::look_for_sm(Guid port) {
  constexpr Duration between_looks = 1s;
  const auto id = context_.fabric()->find_port(port);
  if (!id || context_.now() < next_look_for_sm_ || context_.discovery.is_sweeping()) return;
  next_look_for_sm_ = context_.now() + between_looks;
  audit(*context_.fabric(), *id);
}

// PortStateChange does not show the writes of a tool, or of an SM that was master for a moment. Nor
// does it show that an SM has started.
void LightSweep::audit(const Fabric& fabric, PortId end_port) {
  const PortKey key = fabric.key(end_port);
  const PortInfo& known = fabric[end_port].info;
  get_once(end_port, mad::Attribute::port_info, [this, key, known](const Block& data) {
    const PortInfo seen = mad::decode_port_info(data);
    const bool has_new_sm =
        seen.capabilities.has(Capability::is_sm) && !known.capabilities.has(Capability::is_sm);
    if (has_new_sm || seen.settings.lids != known.settings.lids ||
        seen.settings.sm_lid != known.settings.sm_lid) {
      on_suspects_({.end_ports = {key}});
    }
  });
  get_once(end_port, mad::Attribute{raw(Table::pkeys)},
           std::bind_front(on_pkeys_, key, fabric[end_port].guid));
}

// A heavy sweep goes on without a NodeDescription that was lost, but partitions may go by names.
void LightSweep::ask_for_names(const Fabric& fabric) {
  constexpr std::size_t names_in_a_sweep = 8;
  std::vector<PortId> nameless;
  for (const PortId id : fabric.end_ports()) {
    if (fabric.node_of(id).description.empty()) nameless.push_back(id);
  }
  for (std::size_t i = 0; i < std::min(names_in_a_sweep, nameless.size()); ++i) {
    const PortId id = nameless[names_asked_++ % nameless.size()];
    get_once(id, mad::Attribute::node_description, [this, key = fabric.key(id)](const Block& data) {
      if (!mad::decode_description(data).empty()) on_suspects_({.end_ports = {key}});
    });
  }
}

// A later light sweep asks again, and retries to hung hosts would use up the kernel's slots.
void LightSweep::get_once(PortId port, mad::Attribute attribute,
                          std::function<void(const Block&)> on_data) {
  const Fabric& fabric = *context_.fabric();
  const auto agent = context_.discovery.agent(fabric.key(port));
  if (!agent) return;
  const std::uint32_t modifier =
      attribute == mad::Attribute::port_info
          ? mad::port_info_modifier(fabric[port].number, fabric[port].info.capabilities)
          : 0;
  sweep_.ask(mad::single_try(mad::smp_get(*agent, attribute, modifier)),
             [on_data = std::move(on_data)](const mad::Reply& reply) {
               if (reply.ok()) on_data(mad::smp_data(reply.bytes));
             });
}

}  // namespace weft::sm
