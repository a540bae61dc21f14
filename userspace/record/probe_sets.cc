#include "record/probe_sets.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "plan/unmatched.h"

namespace tracer {

ProbeSets::ProbeSets(const PlanOptions& options, const ArmingServices& services)
    : options_(options),
      with_(services),
      why_nothing_(absl::NotFoundError("no process ran in the scope; start one, or trace longer")) {
}

const ModuleSites& ProbeSets::Arm(const ProcessCode& code, const PlanLimits& limits, bool late,
                                  const LinkTarget& target) {
  const size_t functions_before = with_.catalog.function_count();
  const auto [entry, is_new] =
      planned_.try_emplace({code, limits.has_seccomp_filter, limits.max_sites});
  Planned& planned = entry->second;
  if (is_new) planned = Plan(code, limits, late);
  if (late && with_.catalog.function_count() - functions_before < planned.function_count)
    with_.gaps.NoteUnmarkedFunctions();
  // The plan may then have been made from the wrong bytes.
  const auto new_modules = absl::MakeSpan(code.modules).subspan(code.first_new);
  const auto overwritten = std::ranges::find_if(
      new_modules, [](const Module* module) { return module->file().WasOverwritten(); });
  if (overwritten != new_modules.end()) {
    why_nothing_ = absl::AbortedError(absl::StrCat(
        (*overwritten)->path(), " changed while it was being read, so its process is not traced"));
    with_.warnings.Add(std::string(why_nothing_.message()));
    with_.gaps.NoteUnmarkedFunctions();
  } else if (planned.set != nullptr) {
    // Or it would be the reason why an earlier program had nothing to trace.
    why_nothing_ = absl::NotFoundError("the program ended before its probes were in place");
    with_.linker.Link(target, planned.set);
    TakeInResults();
  }
  return planned.sites;
}

void ProbeSets::TakeInResults() {
  const Linker::Results results = with_.linker.TakeResults();
  armed_any_ |= results.has_linked_a_function;
  for (const auto& [set, index, status] : results.failures) {
    const ProbeUnit& unit = set->units[index];
    if (unit.account == kStackMovesAccount) {
      with_.warnings.Add(absl::StrCat("some unwinding is not seen: ", status.message()));
    } else {
      with_.catalog.AddSkipped(unit.function, status.message());
      why_nothing_ = WithRemedy(WithContext(status, "no probe could be placed"),
                                "'tracer doctor' checks the kernel");
    }
    if (!absl::IsFailedPrecondition(status)) continue;
    for (const DefinedSite& site : unit.sites)
      probed_[site.place.module].erase({site.place.address, unit.account});
  }
}

SiteList ProbeSets::SitesIn(const Module& module, Throttled throttled) const {
  SiteList sites;
  const auto found = probed_.find(&module);
  if (found == probed_.end()) return sites;
  for (const auto& [key, site] : found->second) {
    if (throttled == Throttled::kIncluded || !with_.throttler.IsThrottled(key.second))
      sites.push_back(site);
  }
  return sites;
}

void ProbeSets::Forget(const ModuleSet& modules) {
  for (const Module* module : modules) {
    probed_.erase(module);
    facts_.Forget(module);
  }
  std::erase_if(planned_, [&modules](const auto& entry) {
    return std::ranges::any_of(
        std::get<ProcessCode>(entry.first).modules,
        [&modules](const Module* module) { return modules.contains(module); });
  });
}

FunctionId ProbeSets::AddToCatalog(const PlannedFunction& function, bool late) {
  std::optional<Signature> signature;
  if (with_.programs.options().records_values && !function.selected.module->IsGo()) {
    signature = SignatureOf(*function.selected.module, *function.selected.symbol);
    if (!signature->is_typed) {
      const Module& module = *function.selected.module;
      with_.warnings.Add(absl::StrCat("--args shows plain registers where ",
                                      FileName(module.path()), " ",
                                      module.debug_info().ExplainMissing(function.range.start)));
    }
  } else if (with_.programs.options().records_values) {
    with_.warnings.Add("--args records nothing for Go");
  }
  const FunctionId id =
      with_.catalog.Add(function, with_.uprobes.CostOf(function), late, signature);
  if (signature) with_.programs.accounts().ReadStringsOf(id, *signature);
  with_.throttler.AddFunction(id, function.is_kept());
  if (function.throttling == Throttling::kFromStart && with_.programs.options().governed) {
    with_.throttler.ThrottleFromStart(id);
    armed_any_ = true;  // The sampler measures it.
  }
  return id;
}

ProbeSets::Planned ProbeSets::Plan(const ProcessCode& code, const PlanLimits& limits, bool late) {
  ++plans_made_;
  const ProbePlan plan = PlanProbes(code, options_, limits, facts_);
  matched_.insert(plan.matched.begin(), plan.matched.end());
  for (const std::string& warning : plan.warnings) with_.warnings.Add(warning);
  for (const UnplannedFunction& function : plan.skipped)
    with_.catalog.AddSkipped(function.selected, function.reason);
  if (plan.functions.empty() && code.first_new == 0 && (plans_made_ == 1 || !code.is_helper))
    why_nothing_ = ExplainEmptyPlan(plan, *code.modules[0]);
  Planned planned;
  if (plan.functions.empty()) return planned;
  ProbeSet set;
  for (const PlannedStackMove& move : plan.stack_moves)
    set.units.push_back({kStackMovesAccount, with_.uprobes.Define(move).value_or(SiteList())});
  for (const PlannedFunction& function : plan.functions) {
    absl::StatusOr<SiteList> sites = absl::ResourceExhaustedError("the table of functions is full");
    FunctionId id = 0;
    if (with_.catalog.function_count() < kMostProbedFunctions) {
      id = AddToCatalog(function, late);
      sites = with_.uprobes.Define(function, id);
    }
    if (!sites.ok()) {
      with_.catalog.AddSkipped(function.selected, sites.status().message());
      continue;
    }
    set.units.push_back({.account = id,
                         .sites = *std::move(sites),
                         .function = function.selected,
                         .is_kept = function.is_kept(),
                         .has_uretprobe = function.uses_uretprobe()});
    ++planned.function_count;
    planned.sites[function.selected.module] += function.site_count();
  }
  for (const ProbeUnit& unit : set.units) {
    for (const DefinedSite& site : unit.sites)
      probed_[site.place.module].try_emplace({site.place.address, unit.account}, site);
  }
  if (planned.function_count > 0) planned.set = std::make_shared<ProbeSet>(std::move(set));
  return planned;
}

}  // namespace tracer
