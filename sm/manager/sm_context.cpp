#include "sm/manager/sm_context.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "fabric/names.hpp"
#include "sm/manager/state_merge.hpp"
#include "sm/manager/state_sharing.hpp"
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
  // The reply is always empty, so that the daemon's handling is no input to a replay.
  neighbour_messages_ = peers.serve(
      Topic::cluster, [this](Guid from, const std::string& message, const Respond& respond) {
        respond({});
        if (hooks_.on_neighbour) hooks_.on_neighbour(from, message);
      });
  configure(std::move(config));
}

void SmContext::configure(ConfigPointer file) {
  if (config_ && config_->keys.m_key != 0 && config_->keys.m_key != file->keys.m_key) {
    former_m_key_ = config_->keys.m_key;
  }
  file_ = ConfigFile{std::move(file)};
  update_config();
}

ConfigPointer SmContext::edited(ConfigPointer config) const {
  if (stored_.partition_edits == config::PartitionEdits{}) return config;
  const auto changed = std::make_shared<config::Config>(*config);
  changed->access = with_edits(config->access, stored_.partition_edits);
  return changed;
}

void SmContext::update_config() {
  unedited_ = with_policy_in_force(file_, stored_);
  has_new_names_ |= config_ && config_->subnet.node_names != unedited_->subnet.node_names;
  config_ = edited(unedited_);
  const config::Wire& wire = config_->wire;
  window.set_limits({wire.in_flight, wire.per_target, wire.timeout, wire.retries});
  peers.set_trust(config::trust_of(config_->keys));
  discovery.set_m_key(config_->keys.m_key);
  discovery.set_names(config_->subnet.node_names);
}

ConfigPointer SmContext::config_after_reload(ConfigPointer file, bool force) const {
  const ConfigFile next{std::move(file)};
  const PolicySections taken =
      sharing != nullptr ? sharing->taken_by_reload(next, force) : PolicySections{}.set();
  return edited(with_policy_in_force(next, stored_, taken));
}

void SmContext::note_change(const void* part) {
  for (const StoredPart& one : stored_parts()) {
    if (one.address(stored_) == part) return store_with_stamp(one);
  }
  save();
}

void SmContext::store_with_stamp(const StoredPart& part) {
  name_writer();
  stamp(stored_, part);
  save();
}

// Not the port GUID, which an SM that has lost its state file would share with its former self.
void SmContext::name_writer() {
  if (stored_.own.writer == 0) stored_.own.writer = hooks_.incarnation;
}

void SmContext::store_with_history(const std::function<void(StoredState&)>& change) {
  name_writer();
  change(stored_);
  ++changes_taken_;
  save();
}

void SmContext::save() {
  if (!hooks_.store) return;
  disk_.on_write();
  hooks_.store(stored_);
}

// There may be room again.
void SmContext::store_again_if_failed() {
  if (disk_.has_failed()) save();
}

void SmContext::when_stored(StoredHandler done) {
  store_again_if_failed();
  if (sharing == nullptr) return when_on_disk(std::move(done));
  struct Both {
    StoredHandler done;
    std::optional<Problem> failure;
    int left = 2;
  };
  const auto one_ended = [both = std::make_shared<Both>(Both{std::move(done)})](
                             const std::optional<Problem>& failure) {
    if (!both->failure) both->failure = failure;
    if (--both->left == 0) both->done(both->failure);
  };
  when_on_disk(one_ended);
  sharing->when_standbys_have_stored(one_ended);
}

TopologyChanges SmContext::refresh() {
  const auto old = std::exchange(fabric_, std::make_shared<const Fabric>(discovery.fabric()));
  TopologyChanges changes = compare_sweeps(*old, *fabric_);
  for (const Finding& event : changes.events) report(event.severity, event.what);
  for (const PortId end : changes.downed_links) {
    if (auto flapping = flapping_links.on_link_down(*old, end, now()))
      report(Severity::warning, *flapping);
  }
  for (const Guid port : changes.gone_or_restarted) {
    const auto was = old->find_port(port);
    if (on_departure && was && !fabric_->find_port(port)) on_departure(port, name_of(*old, *was));
  }
  if (on_refresh) on_refresh();
  return changes;
}

void SmContext::note_writes(const Fabric& planned) {
  fabric_.reset();  // first, so that a large fabric is not in memory once more
  fabric_ = std::make_shared<const Fabric>(discovery.knowledge().draft.updated(planned));
}

const Port* SmContext::local_port() const {
  return fabric_->origin() == no_port ? nullptr : &(*fabric_)[fabric_->origin()];
}

bool SmContext::link_is_up() const {
  const Port* port = local_port();
  return port != nullptr && (port->number == management_port || port->info.link_is_up());
}

void SmContext::report(Severity severity, Problem what) const {
  Finding event{severity, std::move(what)};
  if (sharing != nullptr && !sharing->on_report(event)) return;
  if (hooks_.report) hooks_.report(std::move(event));
}

void SmContext::report_shared(const SharedEvent& event) const {
  if (hooks_.report_shared) hooks_.report_shared(event);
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
