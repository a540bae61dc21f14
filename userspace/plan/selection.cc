#include "plan/selection.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

// What the toolchain adds to every program. Only -f selects it.
bool IsStartupCode(absl::string_view name) {
  constexpr auto kNames = std::to_array<absl::string_view>(
      {"_start", "_init", "_fini", "frame_dummy", "register_tm_clones", "deregister_tm_clones",
       "__do_global_dtors_aux", "_dl_relocate_static_pie"});
  return std::ranges::count(kNames, name) > 0;
}

// Remembers which of its patterns have matched.
class PatternList {
 public:
  PatternList(absl::string_view option, const std::vector<std::string>& patterns)
      : option_(option), patterns_(patterns), matched_(patterns.size()) {}

  bool empty() const { return patterns_.empty(); }
  bool all_matched() const { return std::ranges::count(matched_, false) == 0; }

  bool Match(absl::Span<const std::string> spellings) {
    bool any = false;
    for (size_t i = 0; i < patterns_.size(); ++i) {
      if (MatchesAny(patterns_[i], spellings)) any = matched_[i] = true;
    }
    return any;
  }

  void AddUnmatched(absl::Span<const std::string> names, std::vector<UnmatchedPattern>& to) const {
    for (size_t i = 0; i < patterns_.size(); ++i) {
      if (matched_[i]) continue;
      const std::string literal = absl::StrReplaceAll(patterns_[i], {{"*", ""}, {"?", ""}});
      to.push_back({option_, patterns_[i], NearNames(FileName(literal), names)});
    }
  }

 private:
  std::string option_;
  const std::vector<std::string>& patterns_;
  std::vector<bool> matched_;
};

class Selector {
 public:
  explicit Selector(const Selection& selection)
      : functions_("-f", selection.functions),
        excluded_("-x", selection.excluded),
        modules_("-m", selection.modules) {}

  SelectionResult Run(absl::Span<const Module* const> modules) {
    SelectionResult result;
    std::vector<std::string> file_names;
    std::vector<const Module*> searched;
    for (const Module* module : modules) {
      file_names.emplace_back(FileName(module->path()));
      const bool by_default =
          !functions_.empty() || module == modules.front() || !module->InSystemFolder();
      if (modules_.empty() ? by_default : modules_.Match(module->Spellings())) {
        searched.push_back(module);
        AddFunctions(*module, result.functions);
      }
    }
    modules_.AddUnmatched(file_names, result.unmatched);
    if (!functions_.all_matched() || !excluded_.all_matched()) {
      const std::vector<std::string> names = PlainNames(searched);
      functions_.AddUnmatched(names, result.unmatched);
      excluded_.AddUnmatched(names, result.unmatched);
    }
    return result;
  }

 private:
  void AddFunctions(const Module& module, std::vector<SelectedFunction>& selected) {
    for (const FunctionSymbol& symbol : module.symbols().functions()) {
      if (symbol.cold_part) continue;
      absl::string_view chosen;
      bool excluded = false;
      for (const absl::string_view name : symbol.names) {
        if (functions_.empty() && excluded_.empty()) break;
        const std::vector<std::string> spellings = Spellings(name);
        if (functions_.Match(spellings) && chosen.empty()) chosen = name;
        excluded |= excluded_.Match(spellings);
      }
      if (functions_.empty() && !IsStartupCode(symbol.names[0])) chosen = symbol.names[0];
      if (!chosen.empty() && !excluded) selected.push_back({&module, &symbol, chosen});
    }
  }

  static std::vector<std::string> PlainNames(absl::Span<const Module* const> modules) {
    std::vector<std::string> names;
    for (const Module* module : modules) {
      for (const FunctionSymbol& symbol : module->symbols().functions()) {
        if (symbol.cold_part) continue;
        for (const absl::string_view name : symbol.names) names.push_back(Spellings(name).back());
      }
    }
    return names;
  }

  PatternList functions_;
  PatternList excluded_;
  PatternList modules_;
};

}  // namespace

std::string UnmatchedPattern::Describe() const {
  const bool of_module = option == "-m";
  const std::string cause =
      absl::StrCat(option, " '", pattern, "' matches no ", of_module ? "module" : "function");
  if (!near_names.empty()) {
    return absl::StrCat(cause, "; did you mean ", absl::StrJoin(near_names, " or "), "?");
  }
  return absl::StrCat(cause, of_module ? "; give the path or file name of a program or library"
                                       : "; it may be inlined or stripped: see 'tracer list'");
}

SelectionResult Select(absl::Span<const Module* const> modules, const Selection& selection) {
  return Selector(selection).Run(modules);
}

}  // namespace tracer
