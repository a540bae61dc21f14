#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "plan/planner.h"
#include "probes/programs.h"
#include "record/function_catalog.h"
#include "record/gap_tally.h"
#include "record/throttler.h"
#include "record/warnings.h"

namespace tracer {

using ModuleLinks = absl::flat_hash_map<const Module*, std::vector<LinkId>>;
using ModuleSites = absl::flat_hash_map<const Module*, size_t>;

// Plans the probes for a batch of new modules once, and attaches them to each process that has it.
class ProbeSets {
 public:
  // All arguments must outlive it.
  ProbeSets(const PlanOptions& plan_options, const ProgramOptions& program_options,
            Accounts& accounts, ProbeMechanism& uprobes, FunctionCatalog& catalog,
            Throttler& throttler, GapTally& gaps, Warnings& warnings);

  // Adds to `links`, and returns the sites of the functions that were planned in each module.
  const ModuleSites& Arm(const ProcessCode& code, const PlanLimits& limits, bool late,
                         const LinkTarget& target, ModuleLinks& links);

  // Where the module has breakpoints in one process or another. An address may come twice.
  enum class Throttled { kLeftOut, kIncluded };
  SiteList SitesIn(const Module& module, Throttled throttled) const;
  // Drops the plans that point into these.
  void Forget(const ModuleSet& modules);

  bool empty() const { return plans_made_ == 0; }
  const PatternSet& matched() const { return matched_; }

  // OK once a function has been armed.
  absl::Status WhyNothingIsArmed() const { return armed_any_ ? absl::OkStatus() : why_nothing_; }
  void ExplainNothingArmed(absl::Status why) { why_nothing_ = std::move(why); }

 private:
  struct Batch {
    std::vector<SiteList> lists;       // Stack moves, then functions.
    std::vector<FunctionId> accounts;  // One for each list.
    std::vector<SelectedFunction> functions;
    ModuleSites sites;
    bool used = false;
  };

  FunctionId AddToCatalog(const PlannedFunction& function, bool late);
  Batch Make(const ProcessCode& code, const PlanLimits& limits, bool late);
  void Attach(Batch& batch, const LinkTarget& target, ModuleLinks& links);

  const PlanOptions& plan_options_;
  const ProgramOptions& program_options_;
  Accounts& accounts_;
  ProbeMechanism& uprobes_;
  FunctionCatalog& catalog_;
  Throttler& throttler_;
  GapTally& gaps_;
  Warnings& warnings_;

  std::map<std::tuple<ProcessCode, bool, size_t>, Batch> made_;  // With seccomp and site limit.
  // By address and account. A module's breakpoints outlast the plan that it shared with another.
  absl::flat_hash_map<const Module*, std::map<std::pair<uint64_t, FunctionId>, DefinedSite>>
      probed_;
  size_t plans_made_ = 0;
  PatternSet matched_;
  absl::Status why_nothing_;
  bool armed_any_ = false;
};

}  // namespace tracer
