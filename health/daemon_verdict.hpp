// Says whether weftd's status shows a problem. `weft status` and the doctor both go by this.
#pragma once

#include <span>
#include <vector>

#include "control/messages.hpp"

namespace weft::health {

// A standby's config that differs from the master's is listed, but harms nothing yet.
inline bool is_only_a_note(const Problem& problem) { return problem.code == "config-not-in-force"; }

// Whether findings of this kind rest on counters that rise only now and then. weftd keeps one until
// they have been quiet for a time, and one look of the doctor's may well miss it.
bool comes_and_goes(const Code& code);

// Whether one of the others already tells of the same fault. weftd, `weft status` and the doctor
// all go by this when they join what they have found to what another has.
bool is_listed(const Problem& problem, std::span<const Problem> others);

// All that makes the status unhealthy, without notes and what is silenced. Empty if it is healthy.
std::vector<Problem> problems_in(const control::Reply& status);

}  // namespace weft::health
