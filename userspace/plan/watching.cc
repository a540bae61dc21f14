#include "plan/watching.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "code/usdt_arguments.h"
#include "plan/tail_calls.h"

namespace tracer {

absl::StatusOr<SpanRule> ParseSpanRule(const std::string& text) {
  const std::vector<absl::string_view> ends = absl::StrSplit(text, "..", absl::SkipWhitespace());
  if (ends.size() != 2) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not START..END, as in 'app:begin..app:end'"));
  }
  return SpanRule{text, std::string(absl::StripAsciiWhitespace(ends[0])),
                  std::string(absl::StripAsciiWhitespace(ends[1]))};
}

absl::StatusOr<SnapshotRule> ParseSnapshotRule(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not GLOB=TIME, as in 'handle_request=100ms'"));
  }
  ASSIGN_OR_RETURN(const uint64_t too_slow_ns, ParseDurationNs(text.substr(equals + 1)));
  return SnapshotRule{std::string(absl::StripAsciiWhitespace(text.substr(0, equals))), too_slow_ns};
}

std::vector<const ArgumentRule*> WatchPlanner::RulesFor(
    absl::Span<const std::string> spellings) const {
  std::vector<const ArgumentRule*> rules;
  for (const ArgumentRule& rule : options_.arguments) {
    if (MatchesAny(rule.pattern, spellings)) rules.push_back(&rule);
  }
  return rules;
}

// Returns whether any applied.
bool WatchPlanner::Apply(absl::Span<const ArgumentRule* const> rules, const std::string& name,
                         Signature& signature) {
  const std::vector<absl::Status> results = ApplyArgumentRules(rules, signature);
  for (size_t i = 0; i < rules.size(); ++i) {
    plan_.matched.emplace("--arg", rules[i]->pattern);
    // With a glob it is enough that one function has the argument.
    if (results[i].ok()) {
      refusals_[rules[i]].clear();
    } else {
      refusals_.try_emplace(rules[i], absl::StrCat(name, " ", results[i].message()));
    }
  }
  return std::ranges::any_of(results, &absl::Status::ok);
}

std::optional<uint64_t> WatchPlanner::TooSlowNs(absl::Span<const std::string> spellings,
                                                bool& is_named) {
  std::optional<uint64_t> too_slow_ns;
  for (const SnapshotRule& rule : options_.snapshots) {
    if (!MatchesAny(rule.pattern, spellings)) continue;
    plan_.matched.emplace("--snapshot-over", rule.pattern);
    too_slow_ns = rule.too_slow_ns;
    is_named |= !HasWildcard(rule.pattern);
  }
  return too_slow_ns;
}

void WatchPlanner::ChooseValues(absl::Span<const ArgumentRule* const> rules,
                                PlannedFunction& function) {
  const Module& module = *function.selected.module;
  const std::string name = BriefName(Demangle(function.selected.name));
  if (module.IsGo()) {
    if (options_.records_all_values) plan_.warnings.emplace_back("--args records nothing for Go");
    for (const ArgumentRule* rule : rules) {
      plan_.matched.emplace("--arg", rule->pattern);
      refusals_.try_emplace(rule, name + " is in Go, whose arguments cannot be recorded");
    }
    return;
  }
  Signature signature = SignatureOf(module, *function.selected.symbol);
  if (!options_.records_all_values) {
    LeaveOutAll(signature);
  } else if (!signature.is_typed && rules.empty()) {
    plan_.warnings.push_back(
        absl::StrCat("--args shows plain registers where ", FileName(module.path()), " ",
                     module.debug_info().ExplainMissing(function.range.start)));
  }
  if (!Apply(rules, name, signature) && !options_.records_all_values) return;
  // Reports show only the parameters that have names.
  for (Parameter& parameter : signature.parameters) {
    if (!options_.records_all_values && !parameter.is_recorded()) parameter.name.clear();
  }
  function.signature = std::move(signature);
}

void WatchPlanner::Watch(PlannedFunction& function) {
  std::vector<std::string> spellings;
  if (!options_.arguments.empty() || !options_.snapshots.empty()) {
    for (const absl::string_view name : function.selected.symbol->names)
      std::ranges::move(Spellings(name), std::back_inserter(spellings));
    std::ranges::move(Spellings(function.selected.name), std::back_inserter(spellings));
  }
  const std::vector<const ArgumentRule*> rules = RulesFor(spellings);
  if (options_.records_all_values || !rules.empty()) ChooseValues(rules, function);
  bool is_named = std::ranges::any_of(
      rules, [](const ArgumentRule* rule) { return !HasWildcard(rule->pattern); });
  function.too_slow_ns = TooSlowNs(spellings, is_named);
  function.is_watched = function.too_slow_ns || (function.signature && !rules.empty());
  if (!function.is_watched) return;
  function.named = true;
  if (is_named) function.throttling = Throttling::kNever;
  if (function.throttling == Throttling::kFromStart) function.throttling = Throttling::kByBudget;
}

void WatchPlanner::AddSpanRoles(absl::Span<const std::string> spellings, PlannedEvent& event) {
  for (const SpanRule& rule : options_.spans) {
    for (auto [pattern, spans] :
         {std::pair(&rule.start, &event.begins), {&rule.end, &event.ends}}) {
      if (!MatchesAny(*pattern, spellings)) continue;
      plan_.matched.emplace("--span", *pattern);
      // Half of a pair would be of no use.
      event.is_kept = true;
      spans->push_back({rule.name, TooSlowNs({rule.name}, event.is_kept)});
    }
  }
}

void WatchPlanner::AddEvent(const Module& module, uint64_t address, const UsdtSite& site) {
  const std::vector<std::string> spellings = site.Spellings();
  PlannedEvent event{.place = {&module, address}, .site = &site};
  for (const std::string& pattern : options_.usdt) {
    if (!MatchesAny(pattern, spellings)) continue;
    plan_.matched.emplace("--usdt", pattern);
    event.is_recorded = true;
    event.is_kept |= !HasWildcard(pattern);
  }
  AddSpanRoles(spellings, event);
  if (!event.is_recorded && event.begins.empty() && event.ends.empty()) return;
  for (const std::string& pattern : options_.kept) {
    if (!MatchesAny(pattern, spellings)) continue;
    plan_.matched.emplace("--keep", pattern);
    event.is_kept = true;
  }
  std::vector<const ArgumentRule*> rules = RulesFor(spellings);
  for (const ArgumentRule& rule : options_.arguments) {
    // A span has the arguments of its start.
    if (std::ranges::count(event.begins, rule.pattern, &PlannedSpan::name) > 0)
      rules.push_back(&rule);
  }
  event.signature = SignatureOfUsdt(module, address, site);
  Apply(rules, site.FullName(), event.signature);
  plan_.events.push_back(std::move(event));
}

void WatchPlanner::AddEvents(const Module& module) {
  if (!options_.has_events()) return;
  for (const auto& [address, site] : module.usdt_sites()) AddEvent(module, address, site);
}

void WatchPlanner::Finish() {
  for (const auto& [rule, why] : refusals_) {
    if (!why.empty()) plan_.errors.insert(absl::StrCat("--arg '", rule->as_given, "': ", why));
  }
  if (options_.arguments.empty() && options_.snapshots.empty()) return;
  const TracedFunctions traced(plan_.functions);
  for (PlannedFunction& function : plan_.functions) {
    if (!function.is_watched) continue;
    const std::string name = BriefName(Demangle(function.selected.name));
    if (function.too_slow_ns && function.is_kept() && MayEndUnseen(traced, function)) {
      plan_.warnings.push_back(absl::StrCat(
          name,
          " may leave by a jump into code without probes. If it was called through a pointer, "
          "such a call has no known end, and saves no snapshot; name its caller too"));
    }
    if (function.every > 1) {
      plan_.warnings.push_back(absl::StrCat(
          "only the timed calls of ", name,
          " have arguments or lead to snapshots; leave out --every and --count-only to time all"));
    }
    if (function.entry.has_floats || !function.needs_float_arguments()) continue;
    plan_.warnings.push_back(absl::StrCat(
        "the floating-point arguments of ", name,
        " are not recorded, since its first instructions change them and can bear no probe"));
    for (Parameter& parameter : function.signature.value().parameters) {
      if (parameter.needs_float_register()) parameter.type = {};
    }
  }
}

}  // namespace tracer
