// Choosing beforehand which functions are worth probing. docs/overhead.md gives the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "binary/module.h"
#include "code/fingerprint.h"
#include "plan/probe_plan.h"
#include "plan/static_graph.h"
#include "profile/profile.h"

namespace tracer {

// Each rule is off unless it has a value, or `strength` gives it one.
struct Thinning {
  uint32_t strength = 0;
  std::optional<uint32_t> deepest_level;
  std::optional<uint32_t> constant_instructions;
  std::optional<uint32_t> frequent_calls;
  std::optional<uint32_t> timed_calls;
  std::shared_ptr<const Profile> prior;
  std::vector<BuildFingerprints> old_builds;
};

// The functions that were throttled, or whose probes cost much of the run and more than they did.
std::vector<std::string> FindHotFunctions(const Profile& profile);

bool HasAnyRule(const Thinning& thinning);

// Moves functions from the plan's list to its skipped ones, and sets `every` and `why` for others.
// If there is any rule, `bodies` has one for each function of the plan.
void Thin(const Thinning& thinning, const Module& executable, absl::Span<const BodySummary> bodies,
          ProbePlan& plan);

}  // namespace tracer
