#include "plan/patch_planner.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "base/status.h"
#include "code/gate_sites.h"
#include "code/remap_sites.h"
#include "plan/patch_safety.h"

namespace tracer {
namespace {

using ProbedAddresses = absl::flat_hash_map<const Module*, std::set<uint64_t>>;

void AddProbesOf(const StackMove& move, std::set<uint64_t>& probed) {
  probed.insert({move.land_address, move.leave_address.value_or(move.land_address)});
}

// All but return sites, which can be done without.
ProbedAddresses KernelProbesOf(const ProbePlan& plan) {
  ProbedAddresses probed;
  for (const PlannedStackMove& move : plan.stack_moves) AddProbesOf(move.move, probed[move.module]);
  for (const PlannedFunction& function : plan.functions) {
    if (function.is_patched()) continue;
    std::set<uint64_t>& in_module = probed[function.selected.module];
    in_module.insert(function.entry.address);
    for (const PlannedExit& exit : function.probed_exits().exits)
      in_module.insert(exit.site.address);
  }
  return probed;
}

// The first that ends after the address.
template <typename Patches>
auto FirstPatchFrom(Patches& patches, uint64_t address) {
  const auto next = patches.upper_bound(address);
  return next != patches.begin() && std::prev(next)->second.range().end > address ? std::prev(next)
                                                                                  : next;
}

}  // namespace

PatchPlanner::PatchPlanner(const ProcessCode& code, const PlanOptions& options, CodeFacts& facts)
    : facts_(facts),
      why_none_(WhyProcessBearsNoPatches(code.modules)),
      may_unwind_from_fault_(MayUnwindFromFault(code.modules)) {
  if (!why_none_ && options.probes == Probes::kAuto)
    why_none_ = WhyStackOverflowMayUnwind(code.modules);
}

// Whatever is selected, and also by another tracer.
const std::set<uint64_t>& PatchPlanner::AlwaysProbedIn(const Module& module) {
  std::optional<std::set<uint64_t>>& probed = facts_.Of(module).always_probed;
  if (probed) return *probed;
  probed.emplace();
  if (const std::optional<GateSite> gate = FindLoaderSite(module)) probed->insert(gate->address);
  for (const GateSite& gate : FindSpawnSites(module)) probed->insert(gate.address);
  for (const RemapSite& remap : FindRemapSites(module)) probed->insert(remap.address);
  for (const StackMove& move : FindRuntimeStackMoves(module)) AddProbesOf(move, *probed);
  for (const auto& [address, site] : module.usdt_sites()) probed->insert(address);
  return *probed;
}

PatchRules PatchPlanner::RulesFor(const Module& module, const std::set<uint64_t>& probed) {
  std::optional<Entrances>& entrances = facts_.Of(module).entrances;
  if (!entrances) entrances.emplace(module);
  return {module, *entrances, probed, !may_unwind_from_fault_};
}

absl::Status PatchPlanner::AddPatches(const FunctionBody& body, absl::Span<const ExitSite> exits,
                                      PlannedFunction& function) {
  const Module& module = *function.selected.module;
  const auto [why, is_new] = why_none_in_.try_emplace(&module, why_none_);
  if (is_new && !why_none_) why->second = WhyModuleBearsNoPatches(module);
  if (why->second) return absl::FailedPreconditionError(*why->second);

  const PatchRules rules = RulesFor(module, AlwaysProbedIn(module));
  PatchChooser chooser(rules, body);
  ASSIGN_OR_RETURN(const Hook entry, chooser.AddEntry(function.signature.has_value()));
  for (const ExitSite& exit : exits) RETURN_IF_ERROR(chooser.AddExit(exit));
  function.patches = chooser.TakePatches();
  function.entry = {.address = entry.address, .stack_offset = entry.stack_offset, .emulated = true};
  return absl::OkStatus();
}

std::vector<size_t> PatchPlanner::FindClashes(const ProbePlan& plan) {
  ProbedAddresses probed = KernelProbesOf(plan);
  std::vector<std::tuple<const Module*, AddressRange, size_t>> all;
  std::set<size_t> clashing;
  for (size_t i = 0; i < plan.functions.size(); ++i) {
    const Module* module = plan.functions[i].selected.module;
    const std::set<uint64_t>& in_module = probed[module];
    for (const Patch& patch : plan.functions[i].patches) {
      all.emplace_back(module, patch.range(), i);
      const auto probe = in_module.lower_bound(patch.address);
      if (probe != in_module.end() && patch.range().Contains(*probe)) clashing.insert(i);
    }
  }
  std::ranges::sort(all);
  for (size_t i = 1; i < all.size(); ++i) {
    const auto& [module, range, function] = all[i];
    const auto& [module_before, range_before, function_before] = all[i - 1];
    if (module == module_before && range.Overlaps(range_before))
      clashing.insert({function, function_before});
  }
  return {clashing.begin(), clashing.end()};
}

void PatchPlanner::AddAfterCalls(const Module& module, const std::set<uint64_t>& probed,
                                 const std::vector<Hook>& hooks,
                                 std::map<uint64_t, Patch>& patches) {
  if (WhyModuleBearsNoPatches(module)) return;
  std::map<uint64_t, std::vector<Hook>> by_caller;
  for (const Hook& hook : hooks)
    by_caller[StartOfCodeAround(module, hook.address).value_or(0)].push_back(hook);
  const PatchRules rules = RulesFor(module, probed);
  for (const auto& [caller, its_hooks] : by_caller) {
    const FunctionSymbol* symbol = module.symbols().FunctionAt(caller);
    if (symbol != nullptr && IsCopiedByItsProgram(symbol->names[0])) continue;
    const BodyCache::Body decoded = facts_.Of(module).bodies.At(caller);
    const absl::StatusOr<FunctionBody>& body = *decoded;
    // A cold part does not show the jumps that lead into it, but Entrances has those.
    if (!body.ok() || !FindStackMoves(*body).empty()) continue;
    std::vector<Patch> its_patches;
    for (const AddressRange& part : body->parts()) {
      for (auto patch = FirstPatchFrom(patches, part.start);
           patch != patches.end() && patch->first < part.end; patch = patches.erase(patch)) {
        its_patches.push_back(std::move(patch->second));
      }
    }
    PatchChooser chooser(rules, *body, std::move(its_patches));
    for (const Hook& hook : its_hooks) chooser.AddAfterCall(hook);
    for (Patch& patch : chooser.TakePatches()) patches.emplace(patch.address, std::move(patch));
  }
}

void PatchPlanner::Gather(ProbePlan& plan) {
  std::map<const Module*, std::map<uint64_t, Patch>> patches;
  std::map<const Module*, std::vector<Hook>> after_calls;
  for (uint32_t i = 0; i < plan.functions.size(); ++i) {
    const PlannedFunction& function = plan.functions[i];
    if (!function.is_patched()) continue;
    for (Patch patch : function.patches) {
      for (Hook& hook : patch.hooks) hook.function = i;
      patches[function.selected.module].emplace(patch.address, std::move(patch));
    }
    for (const auto& [module, address] : function.probed_exits().return_sites)
      after_calls[module].push_back(
          {.kind = Hook::Kind::kAfterCall,
           .needs_floats = function.signature && function.signature->result.needs_float_register(),
           .address = address,
           .function = i});
  }
  ProbedAddresses probed = KernelProbesOf(plan);
  for (const auto& [module, hooks] : after_calls) {
    probed[module].insert(AlwaysProbedIn(*module).begin(), AlwaysProbedIn(*module).end());
    AddAfterCalls(*module, probed[module], hooks, patches[module]);
  }
  for (PlannedFunction& function : plan.functions) {
    auto* ending = std::get_if<ExitsByProbes>(&function.ending);
    if (ending == nullptr || function.is_patched()) continue;
    std::erase_if(ending->return_sites, [&patches](const CodeAddress& site) {
      const std::map<uint64_t, Patch>& in_module = patches[site.module];
      const auto patch = FirstPatchFrom(in_module, site.address);
      return patch != in_module.end() && patch->first <= site.address;
    });
  }
  for (auto& [module, by_address] : patches) {
    if (by_address.empty()) continue;
    ModulePatches& in_module = plan.patches.emplace_back(ModulePatches{module});
    for (auto& [address, patch] : by_address) in_module.patches.push_back(std::move(patch));
  }
}

}  // namespace tracer
