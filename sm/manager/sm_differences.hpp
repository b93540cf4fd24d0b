// Finds, words and reports the differences between the configs of a subnet's SMs.
#pragma once

#include "sm/manager/policy_arbiter.hpp"

namespace weft::sm {

class DifferenceFinder {
 public:
  // A master compares all files. A standby whose master shares nothing compares its own with the
  // ports, and any other standby finds only that it lacks its master's secret.
  enum class Role { none, standby, beside_other_sm, master };

  DifferenceFinder(SmContext& context, const ElectionDriver& election,
                   const StateExchange& exchange, const PolicyKeeper& policy,
                   const PolicyArbiter& arbiter);

  void on_reload();
  // Those besides the policy that a new master would apply to the subnet. No key is among them,
  // not even as a digest.
  [[nodiscard]] const std::vector<DescribedSetting>& own_settings() const { return settings_; }

  [[nodiscard]] std::vector<Problem> find(Role role) const;
  // Logs those that are new.
  void report(Role role);
  void note_reported(std::vector<Problem> by_master) { reported_ = std::move(by_master); }

 private:
  SmContext& context_;
  const ElectionDriver& election_;
  const StateExchange& exchange_;
  const PolicyKeeper& policy_;
  const PolicyArbiter& arbiter_;
  std::vector<DescribedSetting> settings_;
  std::vector<Problem> reported_;
  bool has_warned_of_secret_{};
};

}  // namespace weft::sm
