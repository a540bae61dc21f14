#include "plan/selection.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "code/ifunc.h"

namespace tracer {
namespace {

// What the toolchain adds to every program. Only -f selects it.
constexpr auto kStartupCode = std::to_array<absl::string_view>(
    {"_start", "_start_c", "_init", "_fini", "frame_dummy", "register_tm_clones",
     "deregister_tm_clones", "__do_global_dtors_aux", "_dl_relocate_static_pie"});

class Selector {
 public:
  Selector(const ProcessCode& code, const Selection& selection)
      : code_(code), selection_(selection) {}

  SelectionResult Run() {
    for (size_t i = code_.first_new; i < code_.modules.size(); ++i) {
      if (selection_.Searches(*code_.modules[i], i == 0)) AddModule(*code_.modules[i], i == 0);
    }
    return std::move(result_);
  }

 private:
  bool Match(const char* option, const std::vector<std::string>& patterns,
             absl::Span<const std::string> spellings) {
    bool any = false;
    for (const std::string& pattern : patterns) {
      if (!MatchesAny(pattern, spellings)) continue;
      result_.matched.emplace(option, pattern);
      any = true;
    }
    return any;
  }

  // Empty unless the function is selected.
  absl::string_view ChosenName(const FunctionSymbol& symbol, bool takes_all) {
    absl::string_view chosen;
    bool excluded = false;
    for (const absl::string_view name : symbol.names) {
      if (takes_all && selection_.excluded.empty()) break;
      const std::vector<std::string> spellings = Spellings(name);
      const auto names_it = [&](const std::string& also) { return MatchesAny(also, spellings); };
      const bool is_named = Match("-f", selection_.functions, spellings) ||
                            std::ranges::any_of(selection_.also_named, names_it);
      if (is_named && chosen.empty()) chosen = name;
      excluded |= Match("-x", selection_.excluded, spellings);
    }
    if (takes_all && std::ranges::count(kStartupCode, symbol.names[0]) == 0) {
      chosen = symbol.names[0];
    }
    return excluded ? "" : chosen;
  }

  // Made-up names would bury the real ones, so they must be what the user is after.
  bool WantsUnnamed(const Module& module, bool takes_all) const {
    if (takes_all)
      return !selection_.modules.empty() || !code_.is_helper || !module.IsSystemProgram();
    const auto asks = [](const std::string& pattern) {
      return pattern == "*" || absl::StartsWith(pattern, "sub_");
    };
    return std::ranges::any_of(selection_.functions, asks) ||
           std::ranges::any_of(selection_.also_named, asks);
  }

  void AddModule(const Module& module, bool is_executable) {
    const bool takes_all = selection_.TakesAllOf(module, is_executable);
    for (std::string& pattern : selection_.PatternsFor(module))
      result_.matched.emplace("-m", std::move(pattern));
    absl::flat_hash_set<const FunctionSymbol*> added;
    const auto add = [&](const FunctionSymbol* symbol, absl::string_view name) {
      if (added.insert(symbol).second) result_.functions.push_back({&module, symbol, name});
    };
    std::vector<SelectedFunction> resolvers;
    for (const FunctionSymbol& symbol : module.symbols().functions()) {
      const absl::string_view name = symbol.cold_part ? "" : ChosenName(symbol, takes_all);
      if (name.empty()) continue;
      symbol.resolver ? resolvers.push_back({&module, &symbol, name}) : add(&symbol, name);
    }
    for (const SelectedFunction& resolver : resolvers) {
      const auto implementations = FindImplementations(module, *resolver.symbol);
      for (const FunctionSymbol* symbol : implementations) add(symbol, resolver.name);
      if (implementations.empty()) add(resolver.symbol, resolver.name);
    }
    if (!WantsUnnamed(module, takes_all)) return;
    for (const FunctionSymbol& symbol : module.unnamed_functions()) {
      if (const absl::string_view name = ChosenName(symbol, takes_all); !name.empty())
        add(&symbol, name);
    }
  }

  const ProcessCode& code_;
  const Selection& selection_;
  SelectionResult result_;
};

}  // namespace

std::vector<std::string> Selection::PatternsFor(const Module& module) const {
  std::vector<std::string> matching;
  for (const std::string& pattern : modules) {
    const auto resolved = resolved_paths.find(pattern);
    if (MatchesAny(pattern, module.Spellings()) ||
        (resolved != resolved_paths.end() && MatchesAny(resolved->second, {module.path()}))) {
      matching.push_back(pattern);
    }
  }
  return matching;
}

bool Selection::Searches(const Module& module, bool is_executable) const {
  if (!modules.empty()) return !PatternsFor(module).empty();
  return !functions.empty() || !also_named.empty() || TakesAllOf(module, is_executable);
}

bool Selection::TakesAllOf(const Module& module, bool is_executable) const {
  if (!functions.empty()) return false;
  return modules.empty() ? is_executable || !module.IsSystemLibrary()
                         : !PatternsFor(module).empty();
}

void Selection::AlsoSelect(const std::string& pattern) {
  const bool is_of_usdt = absl::StrContains(pattern, "..") ||
                          (absl::StrContains(pattern, ':') && !absl::StrContains(pattern, "::"));
  if (!HasWildcard(pattern) && !is_of_usdt) also_named.push_back(pattern);
}

bool Selection::PassesOver(const Module& executable) const {
  return executable.IsWrapper() && PatternsFor(executable).empty();
}

SelectionResult Select(const ProcessCode& code, const Selection& selection) {
  return Selector(code, selection).Run();
}

}  // namespace tracer
