// What --arg, --snapshot-over, --usdt and --span name is *watched*: no rule thins it out, and the
// user is warned if the governor takes calls from it. What they name without a wildcard is kept.
#pragma once

#include <map>
#include <string>

#include "plan/planner.h"

namespace tracer {

// "START..END"
absl::StatusOr<SpanRule> ParseSpanRule(const std::string& text);
// "GLOB=TIME"
absl::StatusOr<SnapshotRule> ParseSnapshotRule(const std::string& text);

class WatchPlanner {
 public:
  // Both must outlive it.
  WatchPlanner(const PlanOptions& options, ProbePlan& plan) : options_(options), plan_(plan) {}

  // Before its probes are chosen.
  void Watch(PlannedFunction& function);
  // Adds the USDT probes, and the spans between them.
  void AddEvents(const Module& module);
  // Once the functions have their probes: adds the errors and warnings.
  void Finish();

 private:
  std::vector<const ArgumentRule*> RulesFor(absl::Span<const std::string> spellings) const;
  bool Apply(absl::Span<const ArgumentRule* const> rules, const std::string& name,
             Signature& signature);
  void ChooseValues(absl::Span<const ArgumentRule* const> rules, PlannedFunction& function);
  void AddEvent(const Module& module, uint64_t address, const UsdtSite& site);
  void AddSpanRoles(absl::Span<const std::string> spellings, PlannedEvent& event);
  std::optional<uint64_t> TooSlowNs(absl::Span<const std::string> spellings, bool& is_named);

  const PlanOptions& options_;
  ProbePlan& plan_;
  std::map<const ArgumentRule*, std::string> refusals_;
};

}  // namespace tracer
