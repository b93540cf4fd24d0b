// Finds and words the differences between the configs of a subnet's SMs.
#pragma once

#include "sm/manager/remote_sms.hpp"
#include "sm/manager/sm_context.hpp"
#include "sm/manager/state_messages.hpp"

namespace weft::sm {

// The settings besides the policy that a new master would apply to the subnet. No key is among
// them, not even as a digest.
std::vector<DescribedSetting> takeover_settings(const config::Config& config);

// These are for the master, and `sm` has the place and the ports of the SM that is described.
void add_policy_differences(const SmContext& context, const Problem& sm,
                            const std::vector<DescribedSection>& policy,
                            std::vector<Problem>& differences);
void add_setting_differences(const Problem& sm, const std::vector<DescribedSetting>& its,
                             const std::vector<DescribedSetting>& masters,
                             std::vector<Problem>& differences);

Problem secret_difference(const SmContext& context, const RemoteSm& sm);
Problem no_secret(const SmContext& context);

// For a standby whose master shares nothing: its LMC and prefix against those of the ports.
std::vector<Problem> differences_from_fabric(const SmContext& context);

}  // namespace weft::sm
