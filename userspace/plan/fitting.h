#pragma once

#include "plan/planner.h"

namespace tracer {

// Skips the functions that lie beyond the limits, and returns the sites left. It prefers `main` and
// named functions, then large ones, which tend to take the time.
size_t KeepWhatFits(const PlanLimits& limits, ProbePlan& plan);

}  // namespace tracer
