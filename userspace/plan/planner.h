#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "plan/code_facts.h"
#include "plan/out_of_reach.h"
#include "plan/probe_plan.h"
#include "plan/selection.h"
#include "plan/thinning.h"

namespace tracer {

enum class Returns { kAuto, kRetSites, kUretprobes };

enum class Probes { kAuto, kKernel, kPatch, kNone };

struct EveryRule {
  std::string pattern;  // Empty for all functions.
  uint32_t every = 1;
};

// What the user asked for.
struct PlanOptions {
  Selection selection;
  std::vector<EveryRule> every;  // The last matching pattern wins, and beats a bare number.
  Returns returns = Returns::kAuto;
  Probes probes = Probes::kAuto;
  bool needs_arguments = false;
  bool count_only = false;
  bool counts_paths = false;
  std::vector<std::string> kept;
  std::set<std::string> known_hot;  // By the plainest spelling.
  Thinning thinning;
};

// What the kernel and the process allow.
struct PlanLimits {
  bool has_session_links = false;
  bool has_seccomp_filter = false;
  bool system_wide = false;
  bool may_patch = false;
  size_t max_functions = 0;
  size_t max_sites = 0;
  std::string why_max_sites;  // Completes the reason of a function that does not fit.
};

// For the new modules. The second uses and adds to what earlier plans have found.
ProbePlan PlanProbes(const ProcessCode& code, const PlanOptions& options, const PlanLimits& limits);
ProbePlan PlanProbes(const ProcessCode& code, const PlanOptions& options, const PlanLimits& limits,
                     CodeFacts& facts);

// The error to give for a plan that probes nothing.
absl::Status ExplainEmptyPlan(const ProbePlan& plan, const Module& executable);

}  // namespace tracer
