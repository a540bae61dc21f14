// The second ranking: where threads were blocked.
#pragma once

#include <vector>

#include "report/rows.h"

namespace tracer {

struct BlockedFunction {
  FunctionId function = 0;
  Time blocked;
};

// Both are of the wanted functions, the longest first.
struct BlockedFunctions {
  std::vector<BlockedFunction> of_working_threads;  // Without those too brief to matter.
  std::vector<BlockedFunction> of_idle_threads;
  size_t idle_threads = 0;
};

BlockedFunctions RankBlockedFunctions(const ReportRows& report);

}  // namespace tracer
