#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "plan/planner.h"
#include "probes/uprobes.h"
#include "record/address_spaces.h"
#include "record/function_catalog.h"
#include "record/gap_tally.h"
#include "record/heap_findings.h"
#include "record/linker.h"
#include "record/patched_files.h"
#include "record/throttler.h"
#include "record/warnings.h"

namespace tracer {

// What the parts that arm a recording share. All of it is thread-safe, and outlives them.
struct ArmingServices {
  Programs& programs;
  Uprobes& uprobes;
  Linker& linker;
  FunctionCatalog& catalog;
  Throttler& throttler;
  GapTally& gaps;
  Warnings& warnings;
  AddressSpaces& spaces;
  HeapFindings& heap;
};

// Plans the probes for some new modules once, and has them linked in each process with the same
// code.
class ProbeSets {
 public:
  ProbeSets(const PlanOptions& options, const ArmingServices& services);

  // Before the first plan.
  void Adopt(CodeFacts facts) { facts_ = std::move(facts); }

  struct PatchAccess {
    const HeldThread* thread = nullptr;
    const ModuleBiases& biases;
  };
  struct Armed {
    ModuleSites sites;  // The kernel probes of the functions that were planned in each module.
    bool has_patched = false;
  };
  // Without `access`, or if patching fails, all functions get kernel probes.
  Armed Arm(const ProcessCode& code, const PlanLimits& limits, bool late, const LinkTarget& target,
            const PatchAccess* access);
  // Gives a child the kernel probes that go with the patches that it has. Returns the modules which
  // are armed by that, and adds their sites.
  ModuleSet ArmInherited(const LinkTarget& target, ModuleSites& sites);
  PatchedFiles& patched_files() { return patched_files_; }
  const PatchedFiles& patched_files() const { return patched_files_; }
  // Arm does this itself, except during a trial.
  void TakeInResults();

  // Where the module has breakpoints in one process or another. An address may come twice.
  enum class Throttled { kLeftOut, kIncluded };
  SiteList SitesIn(const Module& module, Throttled throttled) const;
  // Drops the plans that point into these.
  void Forget(const ModuleSet& modules);

  bool empty() const { return plans_made_ == 0; }
  const PatternSet& matched() const { return matched_; }
  const std::set<std::string>& errors() const { return errors_; }

  // OK once a function has been armed.
  absl::Status WhyNothingIsArmed() const { return armed_any_ ? absl::OkStatus() : why_nothing_; }
  void ExplainNothingArmed(absl::Status why) { why_nothing_ = std::move(why); }

 private:
  FunctionId AddToCatalog(const PlannedFunction& function, bool late);
  void AddEvents(const ProbePlan& plan, bool late, ProbeSet& set, Planned& planned);
  PlannedPtr PlanOnce(const ProcessCode& code, const PlanLimits& limits, bool late);
  Planned Plan(const ProcessCode& code, const PlanLimits& limits, bool late);
  std::vector<ModuleStubs> DefineStubs(const ProbePlan& plan, absl::Span<const FunctionId> ids);
  void Link(const Planned& planned, const LinkTarget& target);

  const PlanOptions& options_;
  const ArmingServices with_;

  PatchedFiles patched_files_;
  // With seccomp, the limit on sites, and whether it may patch.
  std::map<std::tuple<ProcessCode, bool, size_t, bool>, PlannedPtr> planned_;
  // By address and account. A module's breakpoints outlast the plan that it shared with another.
  absl::flat_hash_map<const Module*, std::map<std::pair<uint64_t, FunctionId>, DefinedSite>>
      probed_;
  CodeFacts facts_;
  size_t plans_made_ = 0;
  PatternSet matched_;
  std::set<std::string> errors_;  // See ProbePlan.
  absl::Status why_nothing_;
  bool armed_any_ = false;
};

}  // namespace tracer
