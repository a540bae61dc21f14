#include "plan/tail_calls.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "code/call_search.h"

namespace tracer {
namespace {

constexpr int kMaxUntracedHops = 3;
constexpr size_t kMaxCallsPerModule = 256;

bool LeadsToTraced(const TracedFunctions& traced, const Module& module,
                   const Destination& destination, int hops_left) {
  if (traced.Find(module, destination) != nullptr) return true;
  if (!destination.address || hops_left == 0) return false;
  const absl::StatusOr<FunctionBody> body = FunctionBody::Decode(module, *destination.address);
  return body.ok() && std::ranges::any_of(TailJumps(module, *body), [&](const Instruction* jump) {
           return LeadsToTraced(traced, module, DestinationOf(module, *jump), hops_left - 1);
         });
}

bool LeadsToUnseenEnd(const TracedFunctions& traced, const PlannedFunction& function,
                      absl::flat_hash_set<const PlannedFunction*>& visited) {
  if (!visited.insert(&function).second) return false;
  return std::ranges::any_of(function.probed_exits().exits, [&](const PlannedExit& exit) {
    if (!exit.site.jump || exit.site.jump->returns) return false;
    const PlannedFunction* next =
        traced.Find(*function.selected.module, exit.site.jump->destination);
    return next == nullptr || LeadsToUnseenEnd(traced, *next, visited);
  });
}

}  // namespace

TracedFunctions::TracedFunctions(absl::Span<const PlannedFunction> functions) {
  for (const PlannedFunction& function : functions) {
    by_address_[{function.selected.module, function.range.start}] = &function;
    if (!function.selected.symbol->source_file.empty()) continue;  // Local: nobody imports it.
    for (const absl::string_view name : function.selected.symbol->names) {
      by_name_.emplace(WithoutVersion(name), &function);
    }
  }
}

const PlannedFunction* TracedFunctions::Find(const Module& from,
                                             const Destination& destination) const {
  if (destination.address) {
    const auto found = by_address_.find(std::pair(&from, *destination.address));
    return found == by_address_.end() ? nullptr : found->second;
  }
  const auto found = by_name_.find(destination.import);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<SelectedFunction> TailCalleesOf(const PlannedFunction& function) {
  const Module* module = function.selected.module;
  std::vector<SelectedFunction> callees;
  for (const PlannedExit& exit : function.probed_exits().exits) {
    if (!exit.site.jump || !exit.site.jump->destination.address) continue;
    if (const FunctionSymbol* symbol = module->AnyFunctionAt(*exit.site.jump->destination.address))
      callees.push_back({module, symbol, symbol->names[0]});
  }
  return callees;
}

bool MayEndUnseen(const TracedFunctions& traced, const PlannedFunction& function) {
  absl::flat_hash_set<const PlannedFunction*> visited;
  return LeadsToUnseenEnd(traced, function, visited);
}

void MarkJumpsToTraced(const TracedFunctions& traced, std::vector<PlannedFunction>& functions) {
  for (PlannedFunction& function : functions) {
    const Module& module = *function.selected.module;
    auto* probed = std::get_if<ExitsByProbes>(&function.ending);
    if (probed == nullptr) continue;
    for (PlannedExit& exit : probed->exits) {
      if (!exit.site.jump) continue;
      const Destination& destination = exit.site.jump->destination;
      const bool direct = destination.address && traced.Find(module, destination) != nullptr;
      exit.reaches_traced = !direct && LeadsToTraced(traced, module, destination, kMaxUntracedHops);
    }
  }
}

void AddReturnSites(absl::Span<const Module* const> modules, const TracedFunctions& traced,
                    size_t site_limit, CodeFacts& facts, std::vector<PlannedFunction>& functions) {
  std::vector<size_t> needy;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (MayEndUnseen(traced, functions[i])) needy.push_back(i);
  }
  for (const Module* module : modules) {
    if (module == nullptr) continue;
    WantedCallees wanted;
    const bool is_programs_own = module == modules.front() || !module->IsSystemLibrary();
    for (const size_t index : needy) {
      const SelectedFunction& callee = functions[index].selected;
      if (callee.module == module) wanted.by_address[callee.symbol->range.start] = index;
      if (callee.module != module && !is_programs_own) continue;
      for (const absl::string_view name : callee.symbol->names) {
        const absl::string_view plain = WithoutVersion(name);
        if (callee.module == module || module->symbols().Imports(plain)) {
          wanted.by_import[plain] = index;
        }
      }
    }
    if (wanted.by_address.empty() && wanted.by_import.empty()) continue;
    ModuleFacts& known = facts.Of(*module);
    if (known.wanted != wanted) {
      known.return_addresses =
          FindReturnAddresses(*module, known.bodies, wanted, kMaxCallsPerModule);
      known.wanted = std::move(wanted);
    }
    for (const size_t index : needy) {
      const std::vector<uint64_t>& addresses = known.return_addresses[index];
      const size_t sites = functions[index].is_patched() ? 0 : addresses.size();
      if (sites > site_limit) continue;
      site_limit -= sites;
      for (const uint64_t address : addresses) {
        std::get<ExitsByProbes>(functions[index].ending).return_sites.push_back({module, address});
      }
    }
  }
}

}  // namespace tracer
