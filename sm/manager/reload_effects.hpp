// What a new config does to hosts besides the writes of its plan: to their multicast groups, to the
// paths that they are given, and to who their master is.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sm/plan/diff.hpp"
#include "sm/sa/server.hpp"

namespace weft::sm {

using MembersByMgid = std::map<Gid, GroupMembers::mapped_type>;

struct SaEffects {
  std::vector<Problem> changes;
  std::size_t reregistrations{};
};

// `sa` still answers by the config `before`. It is null on a standby, which has only the
// `members` that it has found in the switches' tables.
SaEffects effects_on_sa(const sa::Server* sa, const config::Config& before, const plan::Plan& plan,
                        plan::Mood mood, const MembersByMgid& members = {});

// The SM that becomes the master if the local one takes this config; nothing if the master stays.
std::optional<KnownSm> master_after_reload(const std::vector<KnownSm>& managers,
                                           const config::Config& config);
std::vector<Problem> master_moves(const Fabric& fabric, const KnownSm& successor, plan::Mood mood);

}  // namespace weft::sm
