// The part of a plan that is about patches.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "patch/patch_chooser.h"
#include "plan/planner.h"

namespace tracer {

class PatchPlanner {
 public:
  // All arguments must outlive it.
  PatchPlanner(const ProcessCode& code, const PlanOptions& options, CodeFacts& facts);

  // Gives the function its patches and the entry that goes with them, or says why it can have none.
  absl::Status AddPatches(const FunctionBody& body, absl::Span<const ExitSite> exits,
                          PlannedFunction& function);

  // Functions may share code. These are the indexes of those whose patches would cover another's,
  // or an instruction with a kernel probe.
  static std::vector<size_t> FindClashes(const ProbePlan& plan);

  // Last. Fills in the plan's own patches, and leaves only the return sites that fit beside them.
  void Gather(ProbePlan& plan);

 private:
  PatchRules RulesFor(const Module& module, const std::set<uint64_t>& probed);
  const std::set<uint64_t>& AlwaysProbedIn(const Module& module);
  void AddAfterCalls(const Module& module, const std::set<uint64_t>& probed,
                     const std::vector<Hook>& hooks, std::map<uint64_t, Patch>& patches);

  CodeFacts& facts_;
  std::optional<std::string> why_none_;
  const bool may_unwind_from_fault_;
  absl::flat_hash_map<const Module*, std::optional<std::string>> why_none_in_;
};

}  // namespace tracer
