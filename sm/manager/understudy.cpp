#include "sm/manager/understudy.hpp"

#include "sm/plan/plan.hpp"
#include "sm/sa/service.hpp"

namespace weft::sm {

Understudy::Understudy(Subnet& subnet, Election& election)
    : subnet_{subnet},
      election_{election},
      reader_{subnet.window, subnet.survey},
      queries_{subnet.window},
      look_alarm_{subnet.executor},
      groups_alarm_{subnet.executor},
      look_started_{subnet.now()} {
  study();
  learn_groups();
}

void Understudy::look_soon(Duration delay) {
  if (!busy_) look_alarm_.set(delay, [this] { look(); });
}

void Understudy::look() {
  busy_ = true;
  look_started_ = subnet_.now();
  subnet_.survey.look([this] {
    ++subnet_.activity.full_sweeps;
    subnet_.refresh();
    if (!subnet_.link_is_up()) return election_.rediscover();
    election_.roster().sync();
    study();
  });
}

void Understudy::study() {
  busy_ = true;
  fabric_ = subnet_.fabric();
  subnet_.store(&StoredState::leases,
                plan::renewed(subnet_.stored().leases, *fabric_, Addresses::as_seen(*fabric_)));

  held_ = {};
  const config::Access& access = subnet_.config()->access;
  auto places =
      access.configured ? plan::access_blocks(*fabric_, access, {}) : std::vector<BlockPlace>{};
  reader_.read(*fabric_, std::move(places), held_, [this] {
    std::vector<Problem> problems = partition_problems();
    busy_ = false;
    // The master may be in the middle of writing, so a difference has to be seen twice.
    if (std::exchange(last_found_, problems) != problems && !problems.empty()) return look_soon(1s);
    subnet_.report_new(problems_, std::move(problems));
    // However large the fabric, looking at it takes a small share of the time.
    look_soon(std::max<Duration>(10s, 50 * (subnet_.now() - look_started_)));
  });
}

std::vector<Problem> Understudy::partition_problems() const {
  std::vector<Problem> problems;
  const config::Access& access = subnet_.config()->access;
  const Peer* leader = election_.leader();
  const auto master = leader != nullptr ? fabric_->find_port(leader->info.port) : std::nullopt;
  if (access.configured && master && plan::in_service(*fabric_, fabric_->origin())) {
    // Any master gives its own port more, which is no difference in the configs.
    Draft draft{*fabric_};
    draft.origin = fabric_->key(*master);
    const Fabric theirs = draft.build();
    const auto changes =
        plan::access_changes(theirs, held_, plan::plan_access(theirs, access, held_));
    if (!changes.empty()) {
      problems.push_back(
          {"partitions-differ", subnet_.local_name(),
           fmt::format("has other partitions than the fabric (with its config, {} {})",
                       changes.front().place, changes.front().fault),
           "Give every SM the same partitions. `weft reload --dry-run` lists the differences."});
    }
  }
  return problems;
}

void Understudy::learn_groups() {
  groups_alarm_.set(2s, [this] { learn_groups(); });
  const Peer* master = election_.leader();
  if (master == nullptr || master->lid == no_lid || queries_.pending() > 0) return;
  sa::ask_for_groups(queries_, master->lid, subnet_.local_port()->info.settings.sm_sl,
                     [this](const std::map<Gid, Lid>& mlids) {
                       if (!mlids.empty()) subnet_.store(&StoredState::mlids, mlids);
                     });
}

}  // namespace weft::sm
