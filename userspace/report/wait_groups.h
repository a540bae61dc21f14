// The waits of a run, grouped by what they waited for and where.
#pragma once

#include <vector>

#include "report/rows.h"
#include "report/wait_text.h"

namespace tracer {

struct WaitGroup {
  NamedCause cause;          // Its waker is the one that ended the most waiting time,
  uint64_t by_waker_ns = 0;  // which is this much.
  WaitFigures figures;

  Quality QualityOfCount() const {
    return figures.guessed_ns > 0 ? Quality::kEstimate : Quality::kExact;
  }
};

// The most time first. With patterns, only those that have a matching function on their stack.
std::vector<WaitGroup> RankWaits(const ReportRows& report);

}  // namespace tracer
