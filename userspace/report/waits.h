// The second ranking: where threads were blocked.
#pragma once

#include <vector>

#include "report/rows.h"

namespace tracer {

struct Wait {
  FunctionId function = 0;
  Time blocked;
};

// Both are of the wanted functions, the longest first.
struct Waits {
  std::vector<Wait> of_working_threads;  // Without those too brief to matter.
  std::vector<Wait> of_idle_threads;
  size_t idle_threads = 0;
};

Waits RankWaits(const ReportRows& report);

}  // namespace tracer
