#include "sm/manager/standby_monitor.hpp"

#include <algorithm>

#include "mad/sa_records.hpp"
#include "sm/manager/state_sharing.hpp"
#include "sm/plan/lids.hpp"
#include "sm/plan/partitions.hpp"
#include "sm/sa/server.hpp"

namespace weft::sm {

StandbyMonitor::StandbyMonitor(SmContext& context, ElectionDriver& election, ViewReceiver& views)
    : context_{context},
      election_{election},
      views_{views},
      reader_{context.window, context.discovery},
      queries_{context.window},
      idle_check_{context},
      sweep_alarm_{context.executor},
      sa_alarm_{context.executor},
      sweep_started_{context.now()} {
  check_subnet();
}

std::vector<Problem> StandbyMonitor::problems() const {
  std::vector<Problem> problems = problems_;
  if (idle_check_.problem()) problems.insert(problems.begin(), *idle_check_.problem());
  return problems;
}

Health StandbyMonitor::health() const {
  // Only an SM that may not be master is a standby with no leader.
  if (election_.leader() != nullptr) return idle_check_.health();
  return idle_check_.hosts_are_joined() ? Health::degraded : Health::down;
}

void StandbyMonitor::sweep_soon(Duration delay) {
  must_sweep_ = true;
  if (!is_busy_) look_again(delay);
}

void StandbyMonitor::look_again(Duration delay) {
  if (has_new_view_ && views_.whole_view() != nullptr) {
    delay = std::clamp(next_view_ - context_.now(), Duration{}, delay);
  }
  sweep_alarm_.set(delay, [this] { sweep(); });
}

void StandbyMonitor::on_new_view() {
  has_new_view_ = true;
  if (!is_busy_ && !must_sweep_ && views_.is_following()) look_again(1s);
}

void StandbyMonitor::sweep() {
  // What was seen or copied while the master was still at work may never be put right otherwise.
  const bool is_overdue = health() == Health::starting && context_.now() >= next_own_look_;
  const bool must_sweep = std::exchange(must_sweep_, false) || is_overdue;
  const bool is_following = !must_sweep && views_.is_following();
  // With no secret the copy cannot stand in for a sweep, but it still shows when none is needed.
  const auto version = views_.subnet_version();
  const bool is_unchanged = std::exchange(swept_version_, version) == version && version;
  if (is_unchanged && !must_sweep && !is_following && !idle_check_.is_waiting()) {
    return look_again(10s);
  }
  if (is_following && !(has_new_view_ && views_.lend_topology())) {
    const bool is_current = views_.whole_view() != nullptr;
    if (is_current) idle_check_.on_sweep(election_.leader());
    return look_again(is_current && !idle_check_.is_waiting() ? 10s : 1s);
  }
  is_busy_ = true;
  has_new_view_ = false;
  sweep_started_ = context_.now();
  discovery::Suspects suspects{.everything = !is_following};
  if (is_following) suspects.end_ports = {*context_.discovery.knowledge().draft.origin};
  context_.discovery.sweep(suspects, false, [this, is_following] {
    context_.activity.full_sweeps += is_following ? 0 : 1;
    context_.refresh();
    if (!context_.link_is_up()) return election_.rediscover();
    election_.remote_sms().sync();
    check_subnet();
  });
}

void StandbyMonitor::check_subnet() {
  is_busy_ = true;
  fabric_ = context_.fabric();
  idle_check_.on_sweep(election_.leader());
  ask_sa();
  if (!context_.sharing->master_may_share()) {
    context_.store(&StoredState::leases,
                   plan::renewed(context_.stored().leases, *fabric_, Addresses::as_seen(*fabric_)));
  }

  pkey_tables_ = {};
  const config::Access& access = context_.config()->access;
  auto places = compares_partitions() ? plan::pkey_blocks_to_read(*fabric_, access, {})
                                      : std::vector<BlockPlace>{};
  if (const CopiedView* view = views_.whole_view()) {
    for (const BlockPlace& place : places) {
      const Block* bytes = view->copy.tables.find(*fabric_, place);
      if (bytes == nullptr) continue;
      pkey_tables_.store((*fabric_)[place.device].guid, place.table, place.modifier, *bytes);
    }
  }
  reader_.read(*fabric_, std::move(places), pkey_tables_, [this] {
    std::vector<Problem> problems = partition_problems();
    is_busy_ = false;
    // The master may be in the middle of writing, so a difference has to be seen twice.
    if (std::exchange(last_differences_, problems) != problems && !problems.empty())
      return sweep_soon(1s);
    context_.report_new(problems_, std::move(problems));
    // However large the fabric, sweeping it takes a small share of the time.
    const Duration least = idle_check_.is_waiting() ? 1s : 10s;
    const Duration took = context_.now() - sweep_started_;
    next_own_look_ = context_.now() + std::max<Duration>(50 * took, 3s);
    next_view_ = context_.now() + std::min<Duration>(10 * took, 2s);
    // But a standby shares nothing until it has seen its master's port in service.
    const bool is_behind = idle_check_.is_waiting() && !idle_check_.problem();
    look_again(must_sweep_ ? 1s : std::max(least, (is_behind ? 5 : 50) * took));
  });
}

// A master that shares its partitions compares them itself.
bool StandbyMonitor::compares_partitions() const {
  return context_.config()->access.configured &&
         (!context_.sharing->master_may_share() || context_.peers.trust() == Trust::keys);
}

std::vector<Problem> StandbyMonitor::partition_problems() const {
  const config::Access& access = context_.config()->access;
  const RemoteSm* leader = election_.leader();
  const auto master = leader != nullptr ? fabric_->find_port(leader->info.port) : std::nullopt;
  if (!compares_partitions() || !master || !in_service(*fabric_, fabric_->origin())) return {};
  // Every master gives its own port extra P_Keys, which is no difference between the configs.
  Draft draft{*fabric_};
  draft.origin = fabric_->key(*master);
  const Fabric from_master = draft.build();
  const auto changes = plan::membership_changes(
      from_master, pkey_tables_, plan::plan_partitions(from_master, access, pkey_tables_));
  if (changes.empty()) return {};
  const std::string fault =
      fmt::format("has other partitions than the fabric (with its config, {} {})",
                  changes.front().place, changes.front().fault);
  const std::string cure =
      "Give every SM the same partitions. `weft reload --dry-run` lists the differences.";
  return {at_local_port(*context_.fabric(), {"partitions-differ", "", fault, cure})};
}

// ClassPortInfo shows whether the SA is alive. An SA with the enhanced trust model answers that,
// but drops a GetTable of MCMemberRecords.
void StandbyMonitor::ask_sa() {
  sa_alarm_.set(idle_check_.awaits_sa() ? 250ms : 2s, [this] { ask_sa(); });
  const RemoteSm* master = election_.leader();
  const Port* own = context_.local_port();
  if (master == nullptr || master->lid == no_lid || own == nullptr || queries_.pending() > 0)
    return;
  if (master->info.state != SmState::master) return;
  if (own->number != management_port && own->info.state != PortState::active) return;

  const Lid lid = master->lid;
  const std::uint8_t sl = own->info.settings.sm_sl;
  queries_.ask(mad::sa_query(lid, sl, mad::Method::get, mad::Record{mad::sa_class_info::layout}),
               [this, lid, sl](const mad::Reply& reply) {
                 idle_check_.on_sa(reply.answered);
                 if (!reply.answered || context_.sharing->master_may_share()) return;
                 sa::ask_for_mlids(queries_, lid, sl, [this](const std::map<Gid, Lid>& mlids) {
                   if (!mlids.empty()) context_.store(&StoredState::mlids, mlids);
                 });
               });
}

}  // namespace weft::sm
