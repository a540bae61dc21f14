#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "plan/argument_rules.h"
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

// Both ends are patterns for USDT probes.
struct SpanRule {
  std::string name;
  std::string start;
  std::string end;
};

struct SnapshotRule {
  std::string pattern;
  uint64_t too_slow_ns = 0;
};

// What the user asked for.
struct PlanOptions {
  Selection selection;
  std::vector<EveryRule> every;  // The last matching pattern wins, and beats a bare number.
  Returns returns = Returns::kAuto;
  Probes probes = Probes::kAuto;
  bool records_all_values = false;
  std::vector<ArgumentRule> arguments;
  std::vector<std::string> usdt;
  std::vector<SpanRule> spans;
  std::vector<SnapshotRule> snapshots;
  bool count_only = false;
  bool counts_paths = false;
  std::vector<std::string> kept;
  std::set<std::string> known_hot;  // By the plainest spelling.
  Thinning thinning;

  bool has_events() const { return !usdt.empty() || !spans.empty(); }
  bool probes_nothing() const { return probes == Probes::kNone && !has_events(); }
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
