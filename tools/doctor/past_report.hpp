// weft doctor --since: what went wrong during a time that has passed, from the history alone.
#pragma once

#include <span>

#include "health/silences.hpp"
#include "tools/past/past.hpp"

namespace weft::doctor {

// False if there was a warning or an error. Throws Error if the history has nothing of that time.
bool report_past(const PastFlags& when, const std::string& socket, const FabricSource& source,
                 std::span<const health::Silence> silences, Console& console);

// A counter's total has no date. This adds one to the findings about totals, if the history has it.
void date_old_errors(std::vector<Finding>& findings, const FabricSource& source);

}  // namespace weft::doctor
