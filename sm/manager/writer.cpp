#include "sm/manager/writer.hpp"

#include <algorithm>

#include "fabric/names.hpp"
#include "mad/attributes.hpp"
#include "mad/port_info.hpp"

namespace weft::sm {

using mad::Attribute;

Writer::Writer(mad::Window& window, Records records, const plan::Plan& plan, Excused excused)
    : records_{records},
      plan_{plan},
      fabric_{*plan.fabric},
      excused_{std::move(excused)},
      feed_{window} {}

void Writer::run(std::vector<plan::Step> steps, std::function<bool(std::size_t)> give_way,
                 Task done) {
  steps_ = std::move(steps);
  std::ranges::reverse(steps_);
  give_way_ = std::move(give_way);
  done_ = std::move(done);
  step_ = {};
  next_step();
}

void Writer::next_step() {
  if (step_.forwarding && !holding_back_) {
    std::size_t left = 0;
    for (const plan::Step& step : steps_) left += step.forwarding ? step.size() : 0;
    holding_back_ = give_way_(left);
  }
  while (holding_back_ && !steps_.empty() && steps_.back().forwarding) {
    result_.cut_short = true;
    // A switch whose tables are not yet known may forward anywhere, so it stays cut off.
    for (const BlockWrite& block : steps_.back().blocks) {
      if (records_.held.find(fabric_, block.place) == nullptr) unfit_.insert(block.place.device);
    }
    steps_.pop_back();
  }
  step_ = {};
  if (steps_.empty()) return std::exchange(done_, {})();
  step_ = std::move(steps_.back());
  steps_.pop_back();
  feed_.run(
      step_.size() + step_.checks.size(), [this](std::size_t index) { ask_for(index); },
      [this] { next_step(); });
}

void Writer::ask_for(std::size_t index) {
  if (index < step_.blocks.size()) return write(step_.blocks[index]);
  index -= step_.blocks.size();
  if (index < step_.switches.size()) return write(step_.switches[index]);
  index -= step_.switches.size();
  if (index < step_.ports.size()) return write(step_.ports[index]);
  check(step_.checks[index - step_.ports.size()]);
}

void Writer::check(NodeId id) {
  const PortId port0 = fabric_[id].first_port;
  const auto agent = records_.survey.agent(fabric_.key(port0));
  if (!agent) return;
  feed_.ask(mad::smp_get(*agent, Attribute::switch_info), [=, this](const mad::Reply& reply) {
    if (reply.ok() && !mad::decode_switch_info(mad::smp_data(reply.bytes)).port_state_changed)
      return;
    if (excused_.restless.contains(fabric_.key(port0))) return;
    unfit_.insert(port0);
    fail(port0, "switch settings", reply);
    records_.held.forget(fabric_[port0].guid);
    for (const PortId port : fabric_.external_ports(id)) {
      const PortId peer = fabric_[port].peer;
      if (peer == no_port || fabric_[peer].info.state == PortState::active) continue;
      if (fabric_[peer].is_end_port()) records_.held.forget(fabric_[peer].guid);
    }
  });
}

void Writer::write(const BlockWrite& block) {
  const BlockPlace place = block.place;
  const Guid device = fabric_[place.device].guid;
  const auto on_reply = [this, &block, device](const mad::Reply& reply) {
    const BlockPlace place = block.place;
    if (reply.ok()) return records_.held.store(device, place.table, place.modifier, block.bytes);
    // What was read from input 0 stands for the whole output (sm/plan/qos.cpp), and is now in
    // doubt.
    if (place.table == Table::sl_to_vl)
      records_.held.forget(device, place.table, place.modifier & 0xFF);
    if (reply.answered && step_.forwarding) result_.refusing_routes.insert(place.device);
    fail(place.device, fmt::format("{} table", place.table), reply);
    // The port works without its aliases.
    if (place.table != Table::guids) unfit_.insert(place.device);
  };
  const auto agent = records_.survey.agent(fabric_.key(place.device));
  // One silence is enough: the rest would only wait for the same timeout.
  if (!agent || (result_.failures.contains(place.device) && step_.forwarding)) return on_reply({});

  records_.held.forget(device, place.table, place.modifier);
  ++result_.writes;
  feed_.ask(mad::smp_set(*agent, Attribute{raw(place.table)}, place.modifier, block.bytes),
            on_reply);
}

void Writer::write(const plan::SwitchWrite& change) {
  const PortId port0 = fabric_[change.node].first_port;
  const Guid node = fabric_[change.node].guid();
  const auto on_reply = [this, &change, port0, node](const mad::Reply& reply) {
    if (!reply.ok()) {
      if (reply.answered) result_.refusing_routes.insert(port0);
      unfit_.insert(port0);
      return fail(port0, "switch settings", reply);
    }
    const SwitchInfo info = mad::decode_switch_info(mad::smp_data(reply.bytes));
    records_.survey.switch_info(node) = info;
    changed_view_ = true;
    records_.stubborn.switches.erase(node);
    if (info.settings != change.settings)
      records_.stubborn.switches[node] = {change.settings, info.settings};
  };
  const auto agent = records_.survey.agent(fabric_.key(port0));
  if (!agent) return on_reply({});

  const Block data =
      mad::encode_switch_info(records_.survey.switch_info(node), change.settings, false);
  ++result_.writes;
  feed_.ask(mad::smp_set(*agent, Attribute::switch_info, 0, data), on_reply);
}

bool Writer::may_rise(const plan::PortWrite& change) const {
  const auto is_fit = [&](PortId port) {
    return !unfit_.contains(port) && !unfit_.contains(fabric_.end_port_of(port));
  };
  const auto state = [&](PortId port) {
    return records_.survey.port_info(fabric_.key(port)).state;
  };
  const PortId peer = fabric_[change.port].peer;
  if (!is_fit(change.port) || raw(state(change.port)) + 1 != raw(change.state)) return false;
  return peer == no_port || (is_fit(peer) && raw(state(peer)) + 1 >= raw(change.state));
}

void Writer::write(const plan::PortWrite& change) {
  if (change.state != PortState::unknown && !may_rise(change)) {
    result_.cut_short |= records_.survey.port_info(fabric_.key(change.port)).state < change.state;
    return;
  }
  const PortKey key = fabric_.key(change.port);
  const auto agent = records_.survey.agent(key);
  if (!agent) {
    unfit_.insert(change.port);
    return fail(change.port, "port settings", {});
  }
  const PortInfo& info = records_.survey.port_info(key);
  const PortSettings& wanted = plan_.ports->settings[raw(change.port)];
  const Block data =
      mad::encode_port_info(info, wanted, {.state = change.state, .reregister = change.reregister});
  const std::uint32_t modifier = mad::port_info_modifier(key.number, info.capabilities);
  ++result_.writes;
  feed_.ask(mad::smp_set(*agent, Attribute::port_info, modifier, data),
            [this, &change, &wanted, key](const mad::Reply& reply) {
              if (!reply.ok()) {
                const auto agent = records_.survey.agent(key);
                if (reply.answered && agent) return judge_refusal(change, *agent, reply.status);
                unfit_.insert(change.port);
                return fail(change.port, "port settings", reply);
              }
              note_port_info(change.port, reply);
              if (change.reregister) result_.reregistered.push_back(fabric_[change.port].guid);
              records_.stubborn.ports.erase(key);
              const PortSettings& shown = records_.survey.port_info(key).settings;
              if (plan::differs_materially(wanted, shown))
                records_.stubborn.ports[key] = {wanted, shown};
            });
}

// A port refuses the state that it is in already, which a retry or traffic may have brought about.
void Writer::judge_refusal(const plan::PortWrite& change, const mad::Agent& agent,
                           std::uint16_t status) {
  const Port& port = fabric_[change.port];
  const std::uint32_t modifier = mad::port_info_modifier(port.number, port.info.capabilities);
  feed_.ask(mad::smp_get(agent, Attribute::port_info, modifier),
            [this, &change, status](const mad::Reply& reply) {
              if (reply.ok() && change.state != PortState::unknown &&
                  mad::decode_port_info(mad::smp_data(reply.bytes)).state >= change.state) {
                // A port that has only just gone Active registers without being asked.
                if (change.reregister) result_.reregistered.push_back(fabric_[change.port].guid);
                return note_port_info(change.port, reply);
              }
              if (const PortId peer = fabric_[change.port].peer;
                  peer != no_port && change.state != PortState::unknown) {
                result_.far_ends.insert(fabric_.key(fabric_.end_port_of(peer)));
              }
              unfit_.insert(change.port);
              fail(change.port, "port settings", {.answered = true, .status = status});
            });
}

void Writer::note_port_info(PortId port, const mad::Reply& reply) {
  PortInfo& known = records_.survey.port_info(fabric_.key(port));
  const auto of_switch =
      fabric_[port].is_end_port() ? std::nullopt : std::optional{known.capabilities};
  const PortInfo info = mad::decode_port_info(mad::smp_data(reply.bytes), of_switch);
  // A link that fell meanwhile is for the next look to find, along with all that follows from it.
  if (info.state < known.state && fabric_[port].number != management_port) {
    unfit_.insert(port);
    return fail(port, "port settings", reply);
  }
  known = info;
  changed_view_ = true;
}

void Writer::fail(PortId port, std::string_view what, const mad::Reply& reply) {
  const PortId device = fabric_.end_port_of(port);
  if (step_.forwarding && !excused_.hopeless.contains(fabric_.key(device))) holding_back_ = true;
  Problem problem{.code = "write-unanswered",
                  .place = name_of(fabric_, port),
                  .fault = fmt::format("did not answer a write of its {}", what),
                  .cure = "If this goes on, check the cables on the way, and the M_Key."};
  if (reply.ok()) {
    problem.code = "write-overtaken";
    problem.fault = "had a link go down while it was being set up";
    problem.cure = "If this goes on, look for a bad cable with `weft doctor`.";
  } else if (reply.answered) {
    problem.code = "write-refused";
    problem.fault = fmt::format("refused its {} (status {:#06x})", what, reply.status);
    problem.cure = "If this goes on, report it with a record from `weftd --record FILE`.";
  }
  result_.failures.emplace(device, std::move(problem));
}

}  // namespace weft::sm
