#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/planner.h"
#include "plan/unmatched.h"
#include "target/modules.h"

namespace tracer {

struct ArmingOptions {
  PlanOptions plan;
  std::optional<uint32_t> max_sites;
  std::vector<std::string> debug_files;
  uint64_t sample_period_ns = 2'003'000;  // Odd, so as not to keep step with timers. 0 for none.
};

// Downloads debug files only where `options` may select something.
ModuleCache MakeModuleCache(const ArmingOptions& options);

// The patterns that matched nothing, and the debug files that belong to nothing.
std::vector<Complaint> ComplainOfUnused(const ArmingOptions& options, const PatternSet& matched,
                                        const ModuleCache& modules);

}  // namespace tracer
