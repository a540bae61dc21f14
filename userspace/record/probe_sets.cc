#include "record/probe_sets.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "plan/unmatched.h"

namespace tracer {

ProbeSets::ProbeSets(const PlanOptions& options, const ArmingServices& services)
    : options_(options),
      with_(services),
      patched_files_(services.uprobes, services.programs),
      why_nothing_(absl::NotFoundError("no process ran in the scope; start one, or trace longer")) {
}

PlannedPtr ProbeSets::PlanOnce(const ProcessCode& code, const PlanLimits& limits, bool late) {
  const size_t functions_before = with_.catalog.function_count();
  PlannedPtr& planned =
      planned_[{code, limits.has_seccomp_filter, limits.max_sites, limits.may_patch}];
  if (planned == nullptr) planned = std::make_shared<const Planned>(Plan(code, limits, late));
  if (late && with_.catalog.function_count() - functions_before < planned->function_count)
    with_.gaps.NoteUnmarkedFunctions();
  return planned;
}

ProbeSets::Armed ProbeSets::Arm(const ProcessCode& code, const PlanLimits& limits, bool late,
                                const LinkTarget& target, const PatchAccess* access) {
  const auto without_patches = [&](absl::string_view why) {
    if (options_.probes == Probes::kPatch) {
      with_.warnings.Add(
          absl::StrCat(FileName(code.modules[0]->path()), " gets kernel probes, since ", why));
    }
    return Arm(code, limits, late, target, nullptr);
  };
  if (const auto why = access == nullptr ? std::nullopt : WhyProcessCannotBePatched(target.pid))
    return without_patches(*why);
  PlanLimits here = limits;
  here.may_patch = access != nullptr;
  const PlannedPtr planned = PlanOnce(code, here, late);
  const auto give_up = [&](const absl::Status& why) {
    why_nothing_ = why;
    with_.warnings.Add(std::string(why.message()));
    with_.gaps.NoteUnmarkedFunctions();
    return Armed{planned->sites, !planned->stubs.empty()};
  };
  // The plan may then have been made from the wrong bytes.
  for (const Module* module : absl::MakeSpan(code.modules).subspan(code.first_new)) {
    if (!module->file().WasOverwritten()) continue;
    return give_up(absl::AbortedError(absl::StrCat(
        module->path(), " changed while it was being read, so its process is not traced")));
  }
  if (planned->empty()) return {};
  // Or it would be the reason why an earlier program had nothing to trace.
  why_nothing_ = absl::NotFoundError("the program ended before its probes were in place");
  if (access != nullptr && !planned->stubs.empty()) {
    const absl::Status patched = patched_files_.Install(
        *access->thread, planned, absl::MakeSpan(code.modules).subspan(code.first_unwatched),
        access->biases);
    if (!patched.ok() && !FindLiveThread(target.pid)) return {};
    if (absl::IsDataLoss(patched))
      return give_up(WithContext(patched, DescribeProcess(target.pid)));
    if (!patched.ok()) return without_patches(patched.message());
    armed_any_ = true;
  }
  Link(*planned, target);
  return {planned->sites, !planned->stubs.empty()};
}

void ProbeSets::Link(const Planned& planned, const LinkTarget& target) {
  with_.programs.processes().NoteArmament(target.pid, planned.has_probed_functions,
                                          !planned.stubs.empty());
  if (planned.set == nullptr) return;
  with_.linker.Link(target, planned.set);
  TakeInResults();
}

ModuleSet ProbeSets::ArmInherited(const LinkTarget& target, ModuleSites& sites) {
  ModuleSet armed;
  patched_files_.FindInherited(target.live_thread,
                               [&](const Planned& planned, const ModuleBiases& covered) {
                                 for (const auto& [module, bias] : covered) armed.insert(module);
                                 for (const auto& [module, count] : planned.sites)
                                   sites[module] += count;
                                 Link(planned, target);
                               });
  return armed;
}

void ProbeSets::TakeInResults() {
  const Linker::Results results = with_.linker.TakeResults();
  armed_any_ |= results.has_linked_a_function;
  for (const auto& [set, index, status] : results.failures) {
    const ProbeUnit& unit = set->units[index];
    if (unit.account == kStackMovesAccount) {
      with_.warnings.Add(absl::StrCat("some unwinding is not seen: ", status.message()));
    } else {
      if (unit.function.module != nullptr) {
        with_.catalog.AddSkipped(unit.function, status.message());
      } else {
        const auto& [module, address] = unit.sites[0].place;
        with_.warnings.Add(absl::StrCat("some hits of ",
                                        module->usdt_sites().at(address).FullName(),
                                        " are not seen: ", status.message()));
        with_.throttler.ThrottleNow(unit.account);
      }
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
  patched_files_.Forget(modules);
  std::erase_if(planned_, [&modules](const auto& entry) {
    return std::ranges::any_of(
        std::get<ProcessCode>(entry.first).modules,
        [&modules](const Module* module) { return modules.contains(module); });
  });
}

FunctionId ProbeSets::AddToCatalog(const PlannedFunction& function, bool late) {
  const CallCost cost = with_.uprobes.CostOf(function);
  const FunctionId id = with_.catalog.Add(function, cost, late);
  if (function.signature) with_.programs.value_layouts().DefineForCalls(id, *function.signature);
  with_.throttler.AddFunction(id, function.is_kept(),
                              function.is_patched() ? std::optional(cost.total_ns) : std::nullopt);
  if (function.throttling == Throttling::kFromStart && with_.programs.options().governed) {
    with_.throttler.ThrottleFromStart(id);
    armed_any_ = true;  // The sampler measures it.
  }
  return id;
}

void ProbeSets::AddEvents(const ProbePlan& plan, bool late, ProbeSet& set, Planned& planned) {
  for (const PlannedEvent& event : plan.events) {
    const FunctionCatalog::EventSite* known = with_.catalog.AddEvent(event, late);
    absl::StatusOr<SiteList> sites =
        known == nullptr ? absl::ResourceExhaustedError("the table of functions is full")
                         : with_.uprobes.DefineEvent(event, known->probe, known->index);
    if (!sites.ok()) {
      with_.warnings.Add(
          absl::StrCat(event.site->FullName(), " is not traced: ", sites.status().message()));
      continue;
    }
    with_.throttler.AddFunction(known->probe, event.is_kept);
    ++planned.event_count;
    ++planned.sites[event.place.module];
    planned.has_probed_functions = true;
    set.units.push_back(
        {.account = known->probe, .sites = *std::move(sites), .is_kept = event.is_kept});
  }
}

Planned ProbeSets::Plan(const ProcessCode& code, const PlanLimits& limits, bool late) {
  ++plans_made_;
  const ProbePlan plan = PlanProbes(code, options_, limits, facts_);
  matched_.insert(plan.matched.begin(), plan.matched.end());
  errors_.insert(plan.errors.begin(), plan.errors.end());
  for (const std::string& warning : plan.warnings) with_.warnings.Add(warning);
  for (const UnplannedFunction& function : plan.skipped)
    with_.catalog.AddSkipped(function.selected, function.reason);
  if (plan.empty() && code.first_new == 0 && (plans_made_ == 1 || !code.is_helper))
    why_nothing_ = ExplainEmptyPlan(plan, *code.modules[0]);
  Planned planned;
  if (plan.empty()) return planned;
  ProbeSet set;
  for (const PlannedStackMove& move : plan.stack_moves)
    set.units.push_back({kStackMovesAccount, with_.uprobes.Define(move).value_or(SiteList())});
  std::vector<FunctionId> ids;
  for (const PlannedFunction& function : plan.functions) {
    absl::StatusOr<SiteList> sites = absl::ResourceExhaustedError("the table of functions is full");
    FunctionId& id = ids.emplace_back(kNoFunction);
    if (with_.catalog.function_count() < kMostProbedFunctions) {
      id = AddToCatalog(function, late);
      sites = function.is_patched() ? SiteList() : with_.uprobes.Define(function, id);
    }
    if (!sites.ok()) {
      with_.catalog.AddSkipped(function.selected, sites.status().message());
      continue;
    }
    ++planned.function_count;
    planned.sites[function.selected.module] += function.site_count();
    if (function.is_patched()) continue;
    planned.has_probed_functions = true;
    set.units.push_back({.account = id,
                         .sites = *std::move(sites),
                         .function = function.selected,
                         .is_kept = function.is_kept(),
                         .has_uretprobe = function.uses_uretprobe()});
  }
  AddEvents(plan, late, set, planned);
  for (const ProbeUnit& unit : set.units) {
    for (const DefinedSite& site : unit.sites)
      probed_[site.place.module].try_emplace({site.place.address, unit.account}, site);
  }
  if (!planned.empty() && !set.units.empty())
    planned.set = std::make_shared<ProbeSet>(std::move(set));
  planned.stubs = DefineStubs(plan, ids);
  return planned;
}

// `ids` are those of the plan's functions.
std::vector<ModuleStubs> ProbeSets::DefineStubs(const ProbePlan& plan,
                                                absl::Span<const FunctionId> ids) {
  std::vector<ModuleStubs> stubs;
  for (const ModulePatches& in_module : plan.patches) {
    std::vector<Patch> patches = in_module.patches;
    for (Patch& patch : patches) {
      for (Hook& hook : patch.hooks) {
        const PlannedFunction& function = plan.functions[hook.function];
        hook.function = ids[hook.function];
        if (hook.function == kNoFunction) continue;
        const absl::StatusOr<uint32_t> site =
            with_.uprobes.DefineHook(function, hook.function, *in_module.module, hook);
        if (!site.ok()) {
          with_.catalog.AddSkipped(function.selected, site.status().message());
          with_.throttler.ThrottleNow(hook.function);
        }
        hook.site = site.value_or(0);
      }
      std::erase_if(patch.hooks, [](const Hook& hook) { return hook.function == kNoFunction; });
    }
    stubs.push_back({in_module.module, StubImage(std::move(patches))});
  }
  return stubs;
}

}  // namespace tracer
