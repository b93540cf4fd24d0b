#include "sm/manager/sm_context.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "fabric/names.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {

Problem at_local_port(const Fabric& fabric, Problem problem) {
  problem.place = fabric.origin() == no_port ? "the local port" : name_of(fabric, fabric.origin());
  problem.ports = fabric.keys({fabric.origin()});
  return problem;
}

Problem local_link_down(const Fabric& fabric) {
  return at_local_port(fabric, {"no-link", "", "has no link",
                                "Plug its cable in, and check that the other end is switched on."});
}

SmContext::SmContext(mad::Transport& transport, Executor& executor, Hooks hooks,
                     ConfigPointer config, StoredState stored)
    : transport{transport},
      executor{executor},
      window{transport, executor},
      discovery{window},
      peers{transport, window, hooks.incarnation},
      hooks_{std::move(hooks)},
      stored_{std::move(stored)} {
  discovery.leave_silent_ports();
  configure(std::move(config));
}

void SmContext::configure(ConfigPointer config) {
  if (config_ && config_->keys.m_key != 0 && config_->keys.m_key != config->keys.m_key) {
    former_m_key_ = config_->keys.m_key;
  }
  config_ = std::move(config);
  const config::Wire& wire = config_->wire;
  window.set_limits({wire.in_flight, wire.per_target, wire.timeout, wire.retries});
  peers.set_trust(config::trust_of(config_->keys));
  discovery.set_m_key(config_->keys.m_key);
  discovery.set_names(config_->subnet.node_names);
}

TopologyChanges SmContext::refresh() {
  const auto old = std::exchange(fabric_, std::make_shared<const Fabric>(discovery.fabric()));
  TopologyChanges changes = compare_sweeps(*old, *fabric_);
  for (const Finding& event : changes.events) report(event.severity, event.what);
  for (const PortId end : changes.downed_links) {
    if (auto flapping = flapping_links.on_link_down(*old, end, now()))
      report(Severity::warning, *flapping);
  }
  if (on_refresh) on_refresh();
  return changes;
}

void SmContext::note_writes(const Fabric& planned) {
  fabric_.reset();  // first, so that a large fabric is not in memory once more
  Fabric next = planned;
  discovery.knowledge().draft.update(next);
  fabric_ = std::make_shared<const Fabric>(std::move(next));
}

const Port* SmContext::local_port() const {
  return fabric_->origin() == no_port ? nullptr : &(*fabric_)[fabric_->origin()];
}

bool SmContext::link_is_up() const {
  const Port* port = local_port();
  return port != nullptr && (port->number == management_port || port->info.link_is_up());
}

void SmContext::report(Severity severity, Problem what) const {
  if (hooks_.report) hooks_.report({severity, std::move(what)});
}

void SmContext::report_new(std::vector<Problem>& known, std::vector<Problem> problems) const {
  const auto wording = [](const Problem& one) {
    return std::tie(one.place, one.code, one.fault, one.cure);
  };
  std::ranges::sort(known, {}, wording);
  std::vector<Problem> fresh;
  for (const Problem& problem : problems) {
    if (!std::ranges::binary_search(known, wording(problem), {}, wording)) fresh.push_back(problem);
  }
  known = std::move(problems);
  for (Problem& line : plan::collapsed(std::move(fresh), ", which `weft status` lists")) {
    report(Severity::warning, std::move(line));
  }
}

}  // namespace weft::sm
