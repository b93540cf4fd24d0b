#include "sm/manager/monitor_role.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "discovery/master_work.hpp"
#include "discovery/why_master.hpp"
#include "fabric/names.hpp"
#include "mad/attributes.hpp"
#include "mad/port_info.hpp"
#include "sm/manager/election_status.hpp"

namespace weft::sm {
namespace {

constexpr Duration monitor_tick = 1s;
constexpr std::size_t most_ports_in_a_light_sweep = 2000;
constexpr std::size_t most_unsettled_ports = 64;
// Only a heavy sweep sees a new name, or two cables that were swapped between two light sweeps.
constexpr int light_sweeps_to_a_heavy_one = 60;
constexpr unsigned polls_missed_by_a_silent_sm = 3;

// The external ports of a switch have no addresses, and one with no link has no mode.
bool has_port_changed(const PortInfo& known, const PortInfo& seen, bool is_end_port) {
  if (seen.state != known.state || seen.physical_state != known.physical_state) return true;
  if (seen.link_is_up() && seen.mode != known.mode) return true;
  return is_end_port &&
         (seen.settings.lids != known.settings.lids ||
          seen.settings.sm_lid != known.settings.sm_lid ||
          seen.capabilities.has(Capability::is_sm) != known.capabilities.has(Capability::is_sm));
}

}  // namespace

MonitorRole::MonitorRole(SmContext& context)
    : context_{context},
      tick_{context.executor},
      next_sweep_{context.executor},
      reads_{context.window},
      polls_{context.window},
      prober_{context, std::bind_front(&MonitorRole::suspect, this)},
      last_light_sweep_{context.now()} {
  context_.flapping_links.only_report();
  tick_.set(monitor_tick, [this] { tick(); });
}

void MonitorRole::sweep(OutcomeHandler done) {
  waiters_.push_back(std::move(done));
  suspect({.everything = true});
}

void MonitorRole::suspect(const discovery::Suspects& suspects) {
  suspects_.merge(suspects);
  // The wait gathers what one light sweep finds.
  if (!is_sweeping_ && !next_sweep_.is_set()) next_sweep_.set(50ms, [this] { run_sweep(); });
}

void MonitorRole::run_sweep() {
  is_sweeping_ = true;
  current_waiters_ = std::exchange(waiters_, {});
  const bool is_heavy = suspects_.everything;
  context_.discovery.sweep(
      std::exchange(suspects_, {}), false, [this, is_heavy, began = context_.now()] {
        const Duration took = context_.activity.last_round = context_.now() - began;
        if (is_heavy) {
          ++context_.activity.full_sweeps;
          const Duration usual =
              light_sweeps_to_a_heavy_one * context_.config()->subnet.sweep_interval;
          next_heavy_sweep_ = context_.now() + std::max(usual, 200 * took);
        }
        end_sweep();
      });
}

void MonitorRole::end_sweep() {
  // What is being read is compared with the fabric that this one replaces.
  reads_.cancel();
  is_reading_ = false;
  context_.refresh();
  const Fabric& fabric = *context_.fabric();
  joins_hosts_ = discovery::links_join_hosts(fabric);
  unsettled_.clear();
  for (const PortId end : fabric.cables()) {
    if (unsettled_.size() < most_unsettled_ports && !link_is_active(fabric, end)) {
      unsettled_.insert(unsettled_.end(), {end, fabric[end].peer});
    }
  }
  read_sms();
  polls_.then([this] {
    has_swept_ = true;
    is_sweeping_ = false;
    if (!suspects_.empty()) suspect({});
    const Outcome outcome{.took = context_.activity.last_round};
    // A waiter may destroy this object.
    for (const OutcomeHandler& waiter : std::exchange(current_waiters_, {})) waiter(outcome);
  });
}

void MonitorRole::tick() {
  const Duration interval = context_.config()->subnet.sweep_interval;
  tick_.set(interval > Duration{} ? std::min(interval, monitor_tick) : monitor_tick,
            [this] { tick(); });
  if (is_sweeping_ || is_reading_ || next_sweep_.is_set()) return;
  const auto fabric = context_.fabric();
  if (fabric->origin() == no_port) return suspect({.everything = true});
  if (interval > Duration{} && context_.now() - last_light_sweep_ >= interval) return light_sweep();
  is_reading_ = true;
  reads_.run(
      unsettled_.size() + 1,
      [this](std::size_t i) {
        const Fabric& now = *context_.fabric();
        read_port(now, i < unsettled_.size() ? unsettled_[i] : now.origin());
      },
      [this] { is_reading_ = false; });
}

void MonitorRole::light_sweep() {
  const Fabric& fabric = *context_.fabric();
  last_light_sweep_ = context_.now();
  ++context_.activity.light_sweeps;
  if (fabric.switches().empty() || context_.now() >= next_heavy_sweep_) {
    return suspect({.everything = true});
  }
  if (polls_.pending() == 0) read_sms();
  const std::size_t switches = fabric.switches().size();
  is_reading_ = true;
  reads_.run(
      switches + std::min(fabric.ports().size(), most_ports_in_a_light_sweep),
      [this, switches](std::size_t i) {
        const Fabric& now = *context_.fabric();
        if (i < switches) return read_switch(now, NodeId{static_cast<std::uint32_t>(i)});
        read_port(now, PortId{static_cast<std::uint32_t>(next_port_++ % now.ports().size())});
      },
      [this] { is_reading_ = false; });
}

void MonitorRole::read_switch(const Fabric& fabric, NodeId node) {
  const PortKey port0 = fabric.key(fabric[node].first_port);
  const auto agent = context_.discovery.agent(port0);
  if (!agent) return;
  reads_.ask(
      mad::smp_get(*agent, mad::Attribute::switch_info), [this, port0](const mad::Reply& reply) {
        if (reply.ok() && !mad::decode_switch_info(mad::smp_data(reply.bytes)).port_state_changed) {
          return;
        }
        suspect({.end_ports = {port0}});
      });
}

void MonitorRole::read_port(const Fabric& fabric, PortId id) {
  const Port& port = fabric[id];
  const bool is_external = !port.is_end_port();
  if ((is_external && !fabric.is_switch(port.node)) || fabric.node_of(id).silent) return;
  const auto agent = context_.discovery.agent(fabric.key(id));
  if (!agent) return;
  const std::uint32_t modifier = mad::port_info_modifier(port.number, port.info.capabilities);
  // The reads are cancelled before the fabric is replaced.
  const auto compare = [this, &fabric, id, is_external](const mad::Reply& reply) {
    if (!reply.ok()) return;
    const PortInfo& known = fabric[id].info;
    const PortInfo seen = mad::decode_port_info(
        mad::smp_data(reply.bytes), is_external ? std::optional{known.capabilities} : std::nullopt);
    if (!has_port_changed(known, seen, !is_external)) return;
    discovery::Suspects suspects{.everything = id == fabric.origin(),
                                 .end_ports = {fabric.key(fabric.end_port_of(id))}};
    if (const PortId peer = fabric[id].peer; peer != no_port && seen.link_is_up()) {
      suspects.end_ports.insert(fabric.key(fabric.end_port_of(peer)));
    }
    suspect(suspects);
  };
  reads_.ask(mad::single_try(mad::smp_get(*agent, mad::Attribute::port_info, modifier)), compare);
}

// This is the Get of any diagnostic tool, which tells an SM nothing of who asks.
void MonitorRole::read_sms() {
  const Fabric& fabric = *context_.fabric();
  polls_.cancel();
  const auto before = std::exchange(sms_, {});
  for (const PortId id : fabric.end_ports()) {
    if (!fabric[id].info.capabilities.has(Capability::is_sm)) continue;
    const Guid guid = fabric[id].guid;
    KnownSm& sm = sms_[guid] = before.contains(guid) ? before.at(guid) : KnownSm{.guid = guid};
    sm.lid = fabric[id].info.settings.lids.base;
    sm.name = name_of(fabric, id);
    const auto agent = context_.discovery.agent(fabric.key(id));
    if (!agent) continue;
    mad::Request request = mad::smp_get(*agent, mad::Attribute::sm_info);
    request.passes_through = true;
    polls_.ask(request, [this, &sm, key = fabric.key(id)](const mad::Reply& reply) {
      if (reply.ok()) {
        const SmInfo info = mad::decode_sm_info(mad::smp_data(reply.bytes));
        sm.priority = info.priority;
        sm.state = info.state;
        sm.answers = true;
        missed_polls_.erase(sm.guid);
        return;
      }
      // It may have ended, or only be busy with its routes.
      if (++missed_polls_[sm.guid] == 1) suspect({.end_ports = {key}});
      if (missed_polls_[sm.guid] < polls_missed_by_a_silent_sm) return;
      sm.answers = false;
      sm.state = SmState::not_active;
    });
  }
  std::erase_if(missed_polls_, [&](const auto& entry) { return !sms_.contains(entry.first); });
}

void MonitorRole::describe(Status& status) const {
  status.monitor = true;
  status.state = SmState::not_active;
  status.problems = context_.flapping_links.problems(context_.now());
  status.managers.clear();
  for (const auto& [guid, sm] : sms_) status.managers.push_back(sm);
  status.why_master = discovery::why_master(status.managers);
  const bool has_master = std::ranges::count(status.managers, SmState::master, &KnownSm::state) > 0;
  if (!has_swept_) {
    status.health = Health::starting;
  } else if (!context_.link_is_up()) {
    status.problems.push_back(local_link_down(*status.fabric));
    status.health = Health::waiting;
  } else if (!joins_hosts_) {
    status.health = Health::down;
  } else {
    status.health = has_master && status.problems.empty() ? Health::up : Health::degraded;
  }
}

Problem MonitorRole::refusal() const {
  std::string cure = "Use the tools of the subnet's manager.";
  for (const auto& [guid, sm] : sms_) {
    if (sm.state == SmState::master) cure = fmt::format("The master is on {}.", sm.name);
  }
  return at_local_port(*context_.fabric(),
                       {"not-master", "", "only monitors its subnet, and changes nothing", cure});
}

}  // namespace weft::sm
