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

std::vector<std::string> UsdtNames(absl::Span<const Module* const> modules, bool with_provider) {
  std::set<std::string> names;
  for (const Module* module : modules) {
    for (const auto& [address, site] : module->usdt_sites())
      names.insert(with_provider ? site.FullName() : site.name);
  }
  return {names.begin(), names.end()};
}

std::string UsdtHint(const std::string& pattern, absl::Span<const Module* const> modules) {
  const std::vector<std::string> names = UsdtNames(modules, absl::StrContains(pattern, ':'));
  if (MatchesAny(pattern, names)) return "name it with --usdt or --span too";
  const std::string hint = NearNamesHint(pattern, names);
  return hint.empty() ? "'tracer list' shows those of a file or a process" : hint;
}

// For an option that may name a function, a span or a USDT probe.
std::string WatchedHint(const PlanOptions& options, const std::string& pattern,
                        absl::Span<const Module* const> searched,
                        absl::Span<const Module* const> modules) {
  std::vector<std::string> spans;
  for (const SpanRule& span : options.spans) spans.push_back(span.name);
  if (absl::StrContains(pattern, ".."))
    return "span; " + Suggest(pattern, spans, "name it just as in --span");
  if (absl::StrContains(pattern, ':') && !absl::StrContains(pattern, "::"))
    return "recorded USDT probe; " + UsdtHint(pattern, modules);
  if (!HasWildcard(pattern) && MatchesAny(pattern, UsdtNames(modules, false))) {
    return "function, but a USDT probe; --arg needs it in --usdt or --span, and --snapshot-over "
           "takes a span, since a probe has no duration";
  }
  if (options.probes == Probes::kNone) return "function, since --probes none was given";
  if (HasWildcard(pattern)) return "selected function; select them with -f too";
  return "function; " + FunctionHint(pattern, searched);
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
    std::string why;
    if (option == "-m") {
      why = "module; " + ModuleHint(pattern, modules);
    } else if (option == "--usdt" || option == "--span") {
      why = "USDT probe; " + UsdtHint(pattern, modules);
    } else if (option == "--arg" || option == "--snapshot-over") {
      why = WatchedHint(options, pattern, searched, modules);
    } else {
      why = "function; " + FunctionHint(pattern, searched);
    }
    complaints.push_back(
        {absl::StrCat(option, " '", pattern, "' matches no ", why), option != "-x"});
  };
  for (const std::string& pattern : options.usdt) check("--usdt", pattern);
  for (const SpanRule& span : options.spans) {
    check("--span", span.start);
    check("--span", span.end);
  }
  for (const ArgumentRule& rule : options.arguments) check("--arg", rule.pattern);
  for (const SnapshotRule& rule : options.snapshots) check("--snapshot-over", rule.pattern);
  if (options.probes == Probes::kNone) return complaints;
  for (const std::string& pattern : selection.modules) check("-m", pattern);
  for (const std::string& pattern : selection.functions) check("-f", pattern);
  for (const std::string& pattern : selection.excluded) check("-x", pattern);
  for (const EveryRule& rule : options.every) check("--every", rule.pattern);
  for (const std::string& pattern : options.kept) check("--keep", pattern);
  return complaints;
}

}  // namespace tracer
