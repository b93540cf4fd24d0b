// What a new config does to hosts besides the writes of its plan: to their multicast groups, to the
// paths that they are given, and to who their master is.
#pragma once

#include <optional>
#include <vector>

#include "sm/plan/diff.hpp"
#include "sm/sa/server.hpp"

namespace weft::sm {

struct SaEffects {
  std::vector<Problem> changes;
  std::size_t reregistrations{};
};

// `sa` still answers by the config `before`. It is null on a standby, which knows no members.
SaEffects effects_on_sa(const sa::Server* sa, const config::Config& before, const plan::Plan& plan,
                        plan::Mood mood);

// The SM that becomes the master if the local one takes this config; nothing if the master stays.
std::optional<KnownSm> master_after_reload(const std::vector<KnownSm>& managers,
                                           const config::Config& config);
std::vector<Problem> master_moves(const Fabric& fabric, const KnownSm& successor, plan::Mood mood);

}  // namespace weft::sm
