#include "plan/unmatched.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

std::string NearNamesHint(const std::string& pattern, absl::Span<const std::string> names) {
  const std::string literal = absl::StrReplaceAll(pattern, {{"*", ""}, {"?", ""}});
  const std::vector<std::string> near = NearNames(FileName(literal), names);
  return near.empty() ? "" : absl::StrCat("did you mean ", absl::StrJoin(near, " or "), "?");
}

std::string InlinedHint(const std::string& pattern, absl::Span<const Module* const> modules) {
  std::set<std::string> hosts;
  for (const Module* module : modules) {
    // Reading all DWARF of the system's libraries would take seconds.
    if (module->IsSystemLibrary() && modules.size() > 1) continue;
    for (const uint64_t address : module->debug_info().FindInlined([&](const char* name) {
           const std::vector<std::string> spellings = Spellings(name);
           // For a function with internal linkage, DWARF has only the last part of the name.
           return MatchesAny(pattern, spellings) ||
                  absl::EndsWith(pattern, "::" + spellings.back());
         })) {
      if (const FunctionSymbol* host = module->symbols().FunctionContaining(address)) {
        hosts.insert(Spellings(host->names[0]).back());
      }
    }
  }
  if (hosts.empty()) return "";
  return absl::StrCat("it was inlined into ", FirstFew({hosts.begin(), hosts.end()}),
                      ": trace that, or build with -fno-inline");
}

std::string FunctionHint(const std::string& pattern, absl::Span<const Module* const> modules) {
  if (std::string hint = InlinedHint(pattern, modules); !hint.empty()) return hint;
  std::vector<std::string> names;
  for (const Module* module : modules) {
    for (const FunctionSymbol& symbol : module->symbols().functions()) {
      if (symbol.cold_part) continue;
      for (const absl::string_view name : symbol.names) names.push_back(Spellings(name).back());
    }
  }
  if (MatchesAny(pattern, names))
    return "only a program that was passed over, or ended too soon, has one";
  const std::string hint = NearNamesHint(pattern, names);
  return hint.empty() ? "it may be inlined or stripped: see 'tracer list'" : hint;
}

std::string ModuleHint(const std::string& pattern, absl::Span<const Module* const> modules) {
  std::vector<std::string> names;
  for (const Module* module : modules) names.emplace_back(FileName(module->path()));
  const std::string hint = NearNamesHint(pattern, names);
  return hint.empty() ? "give the path or file name of a program or library" : hint;
}

}  // namespace

std::vector<Complaint> ExplainUnmatched(const PlanOptions& options, const PatternSet& matched,
                                        absl::Span<const Module* const> modules) {
  const Selection& selection = options.selection;
  std::vector<const Module*> searched;
  for (const Module* module : modules) {
    if (selection.Searches(*module, !module->IsSystemLibrary())) searched.push_back(module);
  }
  std::vector<Complaint> complaints;
  const auto check = [&](const std::string& option, const std::string& pattern) {
    if (pattern.empty() || matched.contains({option, pattern})) return;
    const std::string why = option == "-m" ? "module; " + ModuleHint(pattern, modules)
                                           : "function; " + FunctionHint(pattern, searched);
    complaints.push_back(
        {absl::StrCat(option, " '", pattern, "' matches no ", why), option != "-x"});
  };
  for (const std::string& pattern : selection.modules) check("-m", pattern);
  for (const std::string& pattern : selection.functions) check("-f", pattern);
  for (const std::string& pattern : selection.excluded) check("-x", pattern);
  for (const EveryRule& rule : options.every) check("--every", rule.pattern);
  for (const std::string& pattern : options.kept) check("--keep", pattern);
  return complaints;
}

}  // namespace tracer
