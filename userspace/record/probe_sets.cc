#include "record/probe_sets.h"

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "plan/unmatched.h"
#include "target/proc.h"

namespace tracer {

ProbeSets::ProbeSets(const PlanOptions& plan_options, const ProgramOptions& program_options,
                     Accounts& accounts, ProbeMechanism& uprobes, FunctionCatalog& catalog,
                     Throttler& throttler, GapTally& gaps, Warnings& warnings)
    : plan_options_(plan_options),
      program_options_(program_options),
      accounts_(accounts),
      uprobes_(uprobes),
      catalog_(catalog),
      throttler_(throttler),
      gaps_(gaps),
      warnings_(warnings),
      why_nothing_(absl::NotFoundError("no process ran in the scope; start one, or trace longer")) {
}

const ModuleSites& ProbeSets::Arm(const ProcessCode& code, const PlanLimits& limits, bool late,
                                  const LinkTarget& target, ModuleLinks& links) {
  const size_t functions_before = catalog_.function_count();
  const auto [entry, is_new] =
      made_.try_emplace({code, limits.has_seccomp_filter, limits.max_sites});
  Batch& batch = entry->second;
  if (is_new) batch = Make(code, limits, late);
  if (late && catalog_.function_count() - functions_before < batch.functions.size()) {
    gaps_.NoteUnmarkedFunctions();
  }
  // The plan may then have been made from the wrong bytes.
  const auto new_modules = absl::MakeSpan(code.modules).subspan(code.first_new);
  const auto overwritten = std::ranges::find_if(
      new_modules, [](const Module* module) { return module->file().WasOverwritten(); });
  if (overwritten == new_modules.end()) {
    Attach(batch, target, links);
  } else {
    why_nothing_ = absl::AbortedError(absl::StrCat(
        (*overwritten)->path(), " changed while it was being read, so its process is not traced"));
    warnings_.Add(std::string(why_nothing_.message()));
    gaps_.NoteUnmarkedFunctions();
  }
  return batch.sites;
}

SiteList ProbeSets::SitesIn(const Module& module, Throttled throttled) const {
  SiteList sites;
  const auto found = probed_.find(&module);
  if (found == probed_.end()) return sites;
  for (const auto& [key, site] : found->second) {
    if (throttled == Throttled::kIncluded || !throttler_.IsThrottled(key.second))
      sites.push_back(site);
  }
  return sites;
}

void ProbeSets::Forget(const ModuleSet& modules) {
  for (const Module* module : modules) probed_.erase(module);
  std::erase_if(made_, [&modules](const auto& entry) {
    return std::ranges::any_of(
        std::get<ProcessCode>(entry.first).modules,
        [&modules](const Module* module) { return modules.contains(module); });
  });
}

FunctionId ProbeSets::AddToCatalog(const PlannedFunction& function, bool late) {
  std::optional<Signature> signature;
  if (program_options_.records_values && !function.selected.module->IsGo()) {
    signature = SignatureOf(*function.selected.module, *function.selected.symbol);
    if (!signature->is_typed) {
      const Module& module = *function.selected.module;
      warnings_.Add(absl::StrCat("--args shows plain registers where ", FileName(module.path()),
                                 " ", module.debug_info().ExplainMissing(function.range.start)));
    }
  } else if (program_options_.records_values) {
    warnings_.Add("--args records nothing for Go");
  }
  const FunctionId id = catalog_.Add(function, uprobes_.CostOf(function), late, signature);
  if (signature) accounts_.ReadStringsOf(id, *signature);
  throttler_.AddFunction(id, function.is_kept());
  if (function.throttling == Throttling::kFromStart && program_options_.governed) {
    throttler_.ThrottleFromStart(id);
    armed_any_ = true;  // The sampler measures it.
  }
  return id;
}

ProbeSets::Batch ProbeSets::Make(const ProcessCode& code, const PlanLimits& limits, bool late) {
  ++plans_made_;
  const ProbePlan plan = PlanProbes(code, plan_options_, limits);
  matched_.insert(plan.matched.begin(), plan.matched.end());
  for (const std::string& warning : plan.warnings) warnings_.Add(warning);
  for (const UnplannedFunction& function : plan.skipped) {
    catalog_.AddSkipped(function.selected, function.reason);
  }
  if (plan.functions.empty() && code.first_new == 0 && (plans_made_ == 1 || !code.is_helper)) {
    why_nothing_ = ExplainEmptyPlan(plan, *code.modules[0]);
  }
  Batch batch;
  if (plan.functions.empty()) return batch;
  for (const PlannedStackMove& move : plan.stack_moves) {
    batch.lists.push_back(uprobes_.Define(move).value_or(SiteList()));
    batch.accounts.push_back(kStackMovesAccount);
  }
  for (const PlannedFunction& function : plan.functions) {
    absl::StatusOr<SiteList> sites = absl::ResourceExhaustedError("the table of functions is full");
    FunctionId id = 0;
    if (catalog_.function_count() < kMostProbedFunctions) {
      id = AddToCatalog(function, late);
      sites = uprobes_.Define(function, id);
    }
    if (!sites.ok()) {
      catalog_.AddSkipped(function.selected, sites.status().message());
      continue;
    }
    batch.lists.push_back(*std::move(sites));
    batch.accounts.push_back(id);
    batch.functions.push_back(function.selected);
    batch.sites[function.selected.module] += function.site_count();
  }
  for (size_t i = 0; i < batch.lists.size(); ++i) {
    for (const DefinedSite& site : batch.lists[i])
      probed_[site.place.module].try_emplace({site.place.address, batch.accounts[i]}, site);
  }
  return batch;
}

// Each function gets its own links, or else all share a few, which is quicker.
void ProbeSets::Attach(Batch& batch, const LinkTarget& target, ModuleLinks& links) {
  if (batch.functions.empty()) return;
  for (size_t i = 0; i < batch.lists.size(); ++i) {
    if (throttler_.IsThrottled(batch.accounts[i])) batch.lists[i].clear();
  }
  if (!program_options_.governed &&
      (std::exchange(batch.used, true) || target.live_thread != target.pid)) {
    // A list's last site is in the module that it is for.
    absl::flat_hash_map<const Module*, SiteList> by_module;
    for (const SiteList& list : batch.lists) {
      if (!list.empty())
        std::ranges::copy(list, std::back_inserter(by_module[list.back().place.module]));
    }
    for (const auto& [module, sites] : by_module) {
      const absl::StatusOr<LinkId> link = uprobes_.Attach(target, {sites})[0];
      armed_any_ |= link.ok();
      if (link.ok()) {
        links[module].push_back(*link);
      } else if (FindLiveThread(target.pid)) {
        warnings_.Add(absl::StrCat(FileName(module->path()),
                                   " is not traced in every process: ", link.status().message()));
        gaps_.NoteUnmarkedFunctions();
      }
    }
    return;
  }
  const auto has_exited = [&] { return target.pid != 0 && !FindLiveThread(target.pid); };
  // Or it would be the reason why an earlier program had nothing to trace.
  if (!why_nothing_.ok())
    why_nothing_ = absl::NotFoundError("the program ended before its probes were in place");
  if (has_exited()) return;
  const std::vector<absl::StatusOr<LinkId>> results = uprobes_.Attach(target, batch.lists);
  const bool failures_count = !has_exited();
  const size_t moves = batch.lists.size() - batch.functions.size();
  Throttler::FunctionLinks by_function;
  for (size_t i = 0; i < results.size(); ++i) {
    const absl::Status& status = results[i].status();
    if (batch.lists[i].empty()) continue;
    if (status.ok()) {
      links[batch.lists[i].back().place.module].push_back(*results[i]);
      by_function.emplace_back(batch.accounts[i], *results[i]);
      armed_any_ |= i >= moves;
    } else if (failures_count && i < moves) {
      warnings_.Add(absl::StrCat("some unwinding is not seen: ", status.message()));
    } else if (failures_count) {
      catalog_.AddSkipped(batch.functions[i - moves], status.message());
      why_nothing_ = WithRemedy(WithContext(status, "no probe could be placed"),
                                "'tracer doctor' checks the kernel");
    }
    // One instruction that the kernel refuses would fail every shared link.
    if (!absl::IsFailedPrecondition(status)) continue;
    for (const DefinedSite& site : std::exchange(batch.lists[i], {}))
      probed_[site.place.module].erase({site.place.address, batch.accounts[i]});
  }
  if (program_options_.governed) throttler_.AddLinks(target.pid, by_function);
}

}  // namespace tracer
