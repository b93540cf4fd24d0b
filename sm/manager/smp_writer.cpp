#include "sm/manager/smp_writer.hpp"

#include <algorithm>

#include "mad/attributes.hpp"
#include "mad/port_info.hpp"

namespace weft::sm {

using mad::Attribute;

SmpWriter::SmpWriter(mad::Window& window, discovery::Discovery& discovery, DeviceCache& cache,
                     const plan::Plan& plan, History history)
    : discovery_{discovery},
      cache_{cache},
      plan_{plan},
      fabric_{*plan.fabric},
      history_{std::move(history)},
      executor_{window.executor()},
      feed_{window},
      retries_{window},
      alarm_{executor_} {}

void SmpWriter::run(std::vector<plan::Step> steps, std::function<bool(std::size_t)> abandon,
                    Task done) {
  steps_ = std::move(steps);
  std::ranges::reverse(steps_);
  abandon_ = std::move(abandon);
  done_ = std::move(done);
  step_ = {};
  next_step();
}

void SmpWriter::hurry() {
  constexpr Duration grace = 50ms;
  in_hurry_ = true;
  if (!awaits_only_retries_ || alarm_.is_set()) return;
  alarm_.set(grace, [this] { give_up_retries(); });
}

void SmpWriter::give_up_retries() {
  retries_.cancel();
  for (const plan::Fault& fault : std::exchange(being_retried_, {})) {
    const PortId port = *fabric_.find_port(fault.port);
    result_.given_up.insert(fault);
    fail(port, fault.setting, {});
    // Other settings of the same attribute may have been waiting behind it.
    if (!std::holds_alternative<plan::TablePart>(plan::info_of(fault.setting).part)) {
      result_.far_ends.insert(fabric_.key(fabric_.end_port_of(port)));
    }
  }
  end_step();
}

void SmpWriter::next_step() {
  if (step_.forwarding && !above_top_.empty() && (steps_.empty() || !steps_.back().forwarding)) {
    plan::Step& again = steps_.emplace_back(plan::Step{.forwarding = true});
    for (const auto& [place, bytes] : std::exchange(above_top_, {})) {
      again.blocks.push_back({place, bytes});
    }
    tops_are_written_ = true;
  }
  if (step_.forwarding && !holding_back_) {
    std::size_t left = 0;
    for (const plan::Step& step : steps_) left += step.forwarding ? step.size() : 0;
    holding_back_ = abandon_(left);
  }
  while (holding_back_ && !steps_.empty() && steps_.back().forwarding) {
    result_.cut_short = true;
    // A switch whose tables are not yet known may forward anywhere, so it stays cut off.
    for (const BlockWrite& block : steps_.back().blocks) {
      if (cache_.tables.find(fabric_, block.place) == nullptr) {
        blocked_switches_.insert(fabric_[block.place.device].node);
      }
    }
    steps_.pop_back();
  }
  step_ = {};
  if (steps_.empty()) return std::exchange(done_, {})();
  step_ = std::move(steps_.back());
  steps_.pop_back();
  feed_.run(
      step_.size() + step_.checks.size(),
      [this](std::size_t index) { return raw(node_for(index)); },
      [this](std::size_t index) { ask_for(index); }, [this] { end_step(); });
}

void SmpWriter::end_step() {
  alarm_.cancel();
  awaits_only_retries_ = retries_.pending() > 0;
  if (awaits_only_retries_) {
    retries_.then([this] { end_step(); });
    if (in_hurry_) hurry();
  } else if (std::exchange(resets_own_link_, false)) {
    await_own_link(executor_.now() + longest_training);
  } else {
    next_step();
  }
}

// A sweep that found the link down would make this SM give up being the master.
void SmpWriter::await_own_link(Time deadline) {
  constexpr Duration between_reads = 10ms;
  alarm_.set(between_reads, [=, this] {
    const auto agent = agent_of(fabric_.origin());
    if (!agent || executor_.now() >= deadline) return next_step();
    feed_.ask(mad::smp_get(*agent, Attribute::port_info, raw(fabric_[fabric_.origin()].number)),
              [=, this](const mad::Reply& reply) {
                const bool is_up =
                    reply.ok() && mad::decode_port_info(mad::smp_data(reply.bytes)).link_is_up();
                if (!is_up) return await_own_link(deadline);
                alarm_.set({}, [this] { next_step(); });
              });
  });
}

NodeId SmpWriter::node_for(std::size_t index) const {
  if (index < step_.blocks.size()) return fabric_[step_.blocks[index].place.device].node;
  index -= step_.blocks.size();
  if (index < step_.switches.size()) return step_.switches[index].node;
  index -= step_.switches.size();
  if (index < step_.ports.size()) return fabric_[step_.ports[index].port].node;
  return step_.checks[index - step_.ports.size()];
}

void SmpWriter::ask_for(std::size_t index) {
  if (index < step_.blocks.size()) return write(step_.blocks[index]);
  index -= step_.blocks.size();
  if (index < step_.switches.size()) return write(step_.switches[index]);
  index -= step_.switches.size();
  if (index < step_.ports.size()) return write(step_.ports[index]);
  check_switch(step_.checks[index - step_.ports.size()]);
}

void SmpWriter::check_switch(NodeId id) {
  const PortId port0 = fabric_[id].first_port;
  const auto agent = agent_of(port0);
  if (!agent) return;
  feed_.ask(mad::smp_get(*agent, Attribute::switch_info), [=, this](const mad::Reply& reply) {
    const SwitchInfo info =
        reply.ok() ? mad::decode_switch_info(mad::smp_data(reply.bytes)) : SwitchInfo{};
    if (reply.ok() && !info.port_state_changed) return;
    fail(port0, Setting::port_state_change,
         reply.ok() ? WriteFailure{WriteFailure::Kind::overtaken} : WriteFailure::of(reply));
    // A PortStateChange that never clears says nothing, but a restart also clears LinearFDBTop.
    const bool has_its_top =
        reply.ok() && info.settings.linear_top != no_lid &&
        info.settings.linear_top == discovery_.switch_info(fabric_[id].guid()).settings.linear_top;
    if (has_its_top && is_planned_for(port0, Setting::port_state_change)) return check_hosts_on(id);

    blocked_switches_.insert(id);
    result_.far_ends.insert(fabric_.key(port0));
    cache_.invalidate(fabric_[port0].guid);
    for (const PortId port : fabric_.external_ports(id)) {
      const PortId peer = fabric_[port].peer;
      if (peer == no_port || fabric_[peer].info.state == PortState::active) continue;
      if (fabric_[peer].is_end_port()) cache_.invalidate(fabric_[peer].guid);
    }
  });
}

// A host that has restarted since its P_Keys were written has the factory's again.
void SmpWriter::check_hosts_on(NodeId id) {
  for (const PortId port : fabric_.external_ports(id)) {
    const PortId host = fabric_[port].peer;
    if (host == no_port || !fabric_[host].is_end_port()) continue;
    const Block* written = cache_.tables.find(fabric_, {host, Table::pkeys, 0});
    const auto agent = agent_of(host);
    if (known(host).state != PortState::armed || written == nullptr || !agent) continue;
    feed_.ask(mad::smp_get(*agent, Attribute{raw(Table::pkeys)}),
              [this, host, expected = *written](const mad::Reply& reply) {
                const BlockWrite block{{host, Table::pkeys, 0}, expected};
                if (reply.ok() && plan::reply_matches(fabric_, block, mad::smp_data(reply.bytes)))
                  return;
                cache_.invalidate(fabric_[host].guid);
                fail(host, Setting::port_state, {WriteFailure::Kind::overtaken});
              });
  }
}

void SmpWriter::ask(PortId port, std::span<const Setting> settings, const mad::Request& request,
                    mad::ReplyHandler handler) {
  if (mad::decode_header(request.mad)->method == mad::Method::set) ++result_.writes;
  std::vector<plan::Fault> retried;
  for (const Setting setting : settings) {
    if (is_planned_for(port, setting) && !is_paused(port, setting)) {
      being_retried_.insert(retried.emplace_back(plan::Fault{fabric_.key(port), setting}));
    }
  }
  if (retried.empty()) return feed_.ask(request, std::move(handler));
  retries_.ask(request, [this, retried, handler = std::move(handler)](const mad::Reply& reply) {
    for (const plan::Fault& fault : retried) being_retried_.erase(being_retried_.find(fault));
    handler(reply);
  });
}

void SmpWriter::fail(PortId port, Setting setting, WriteFailure failure) {
  result_.failures.emplace(plan::Fault{fabric_.key(port), setting}, failure);
  if (setting == Setting::port_lifetimes) cache_.ignored.failed_lifetimes.insert(fabric_.key(port));
  const plan::Need need = plan::info_of(setting).need;
  const bool is_allowed_for = is_planned_for(port, setting);
  if (need == plan::Need::for_port && !(is_allowed_for && setting == Setting::pkeys)) {
    blocked_ports_.insert(port);
  } else if (need == plan::Need::for_switch && !is_allowed_for) {
    blocked_switches_.insert(fabric_[port].node);
    holding_back_ |= step_.forwarding;
  }
}

bool SmpWriter::is_planned_for(PortId port, Setting setting) const {
  return plan::has_fault(plan_.faults, fabric_, port, setting);
}

bool SmpWriter::is_paused(PortId port, Setting setting) const {
  return plan::has_fault(history_.paused, fabric_, port, setting);
}

bool SmpWriter::has_failed(PortId port, Setting setting) const {
  return !result_.failures.empty() && result_.failures.contains({fabric_.key(port), setting});
}

bool SmpWriter::was_failing(PortId port, std::span<const Setting> settings) const {
  return !history_.failing.empty() && std::ranges::any_of(settings, [&](Setting setting) {
    return plan::has_fault(history_.failing, fabric_, port, setting) && !is_paused(port, setting);
  });
}

std::optional<mad::Agent> SmpWriter::agent_of(PortId port) const {
  return discovery_.agent(fabric_.key(port));
}

}  // namespace weft::sm
