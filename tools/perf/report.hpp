// Results as text, JSON or CSV.
#pragma once

#include "tools/cli/console.hpp"
#include "tools/perf/matrix.hpp"

namespace weft::perf {

// One pair, at one size or many.
struct Sweep {
  std::vector<Result> results;
  std::vector<Problem> problems;
};

// What stands between these two ports and their link's rate.
std::vector<Problem> limits_of(const Path& path);

void report(const Sweep& sweep, bool csv, Console& console);
void report(const Matrix& matrix, const std::vector<Problem>& problems, bool csv, Console& console);

}  // namespace weft::perf
