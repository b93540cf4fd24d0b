// Decides which link speeds and widths each port should have enabled. A change takes effect only
// when the link next trains, so it is no part of a Plan and nothing else waits for it.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "config/config.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"
#include "sm/plan/wording.hpp"

namespace weft::plan {

// A port should have all that it supports enabled, with these exceptions.
struct LinkRule {
  LinkModes disable;
  LinkModes keep;  // as found, unless it is to be disabled

  bool operator==(const LinkRule&) const = default;
  [[nodiscard]] LinkModes wanted(const PortInfo& port) const;
  [[nodiscard]] bool is_met_by(const PortInfo& port) const;
  [[nodiscard]] bool wants_fdr10(bool enabled) const;
};

// The fabric and the config must outlive it.
class LinkRules {
 public:
  LinkRules(const Fabric& fabric, const config::Links& config);

  // The same for both ends of a cable. It never leaves them without a speed and a width in common.
  [[nodiscard]] LinkRule of(PortId port) const;
  // A port with a cable, or one that links.limits names: a bad cable may not train until then.
  [[nodiscard]] bool applies_to(PortId port) const;
  // Whether the link might run at FDR10, now or under its rule, and the rule affects that.
  [[nodiscard]] bool depends_on_fdr10(PortId port) const;

  // Limits that name no port. It may be switched off, or in another subnet.
  [[nodiscard]] const std::vector<Problem>& unmatched() const { return unmatched_; }
  // Settings in the config that cannot be applied.
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  [[nodiscard]] LinkRule as_configured(PortId port) const;
  void take_limits();
  void check_cable(PortId end);

  const Fabric& fabric_;
  const config::Links& config_;
  std::map<PortId, LinkModes> limited_;  // what links.limits disables
  std::map<PortId, LinkRule> adjusted_;  // where the configured rule cannot be followed
  std::vector<Problem> unmatched_, problems_;
};

// For a dry run or a reload.
struct LinkChanges {
  std::size_t writes{};
  std::vector<Problem> changes, problems;
};

LinkChanges link_changes(const Fabric& fabric, const config::Links& config,
                         const std::set<PortId>& fdr10_changes, Mood mood = Mood::would);

}  // namespace weft::plan
