// Describes the election for `weft status` and `weft sms`: which SMs there are, and why one is
// master.
#pragma once

#include "sm/manager/election_driver.hpp"

namespace weft::sm {

// Fills in the managers and why_master, and adds the problems that concern them.
void describe_election(const SmContext& context, const ElectionDriver& election, Status& status);

// Why an SM that is not the master cannot do what was asked.
Problem why_not_master(const SmContext& context, const ElectionDriver& election);
// This SM first, and then the others.
std::vector<KnownSm> known_sms(const SmContext& context, const ElectionDriver& election);
std::optional<KnownSm> known_master(const SmContext& context, const ElectionDriver& election);

}  // namespace weft::sm
