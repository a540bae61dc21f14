#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/planner.h"
#include "plan/unmatched.h"
#include "probes/perf_events.h"
#include "target/modules.h"

namespace tracer {

// Odd, so as not to keep step with timers.
constexpr uint64_t kUsualSamplePeriodNs = 2'003'000;

struct ArmingOptions {
  PlanOptions plan;
  std::optional<uint32_t> max_sites;
  std::vector<std::string> debug_files;
  uint64_t sample_period_ns = kUsualSamplePeriodNs;  // 0 for none.
  std::optional<PerfEvent> sample_event;             // Beside the clock.
};

// Downloads debug files only where `options` may select something.
ModuleCache MakeModuleCache(const ArmingOptions& options);

// The errors of plans, the patterns that matched nothing, and the debug files that belong to
// nothing.
std::vector<Complaint> ComplainOfUnused(const ArmingOptions& options, const PatternSet& matched,
                                        const std::set<std::string>& errors,
                                        const ModuleCache& modules);

}  // namespace tracer
