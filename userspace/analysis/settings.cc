#include "analysis/settings.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "options/recording_table.h"

namespace tracer {
namespace {

std::string OptionsOf(const RunInfo& run) {
  std::set<std::string> options;
  for (const std::string& option : run.options) {
    if (!RecordingOptionHas(option, kKeepsRunsComparable)) options.insert(option);
  }
  return options.empty() ? "the defaults" : absl::StrJoin(options, " ");
}

std::string SelectionOf(const RunInfo& run) {
  std::set<std::string> options;
  for (const std::string& option : run.options) {
    if (RecordingOptionHas(option, kSelectsFunctions)) options.insert(option);
  }
  return absl::StrJoin(options, " ");
}

// Two builds lie in two places, so the program's own name is left out.
std::string ArgumentsOf(const RunInfo& run) {
  if (run.command.empty() || !run.scope.empty()) return "";
  return run.command.size() == 1 ? "none" : ShellWords(absl::MakeSpan(run.command).subspan(1));
}

template <typename Describe>
std::string AllOf(absl::Span<const RunSummary> runs, Describe describe) {
  std::set<std::string> values;
  for (const RunSummary& summary : runs) values.insert(std::invoke(describe, summary.run));
  return absl::StrJoin(values, " and ");
}

}  // namespace

bool SelectDifferently(absl::Span<const RunSummary> base, absl::Span<const RunSummary> target) {
  return AllOf(base, SelectionOf) != AllOf(target, SelectionOf);
}

std::vector<std::string> WarningsOnSettings(absl::Span<const RunSummary> base,
                                            absl::Span<const RunSummary> target, bool alternated) {
  std::vector<std::string> warnings;
  const auto warn_if_different = [&](absl::string_view what, auto describe) {
    const std::string before = AllOf(base, describe);
    const std::string after = AllOf(target, describe);
    // A report that was written by hand may not say.
    if (before == after || before.empty() || after.empty()) return;
    warnings.push_back(absl::StrCat("recorded with different ", what, ": the base with ", before,
                                    ", the target with ", after));
  };
  warn_if_different("settings", OptionsOf);
  if (!alternated) warn_if_different("arguments", ArgumentsOf);
  warn_if_different("hosts", &RunInfo::host);
  warn_if_different("kernels", &RunInfo::kernel);
  for (const auto& [side, runs] : {std::pair{"base", base}, {"target", target}}) {
    for (const RunSummary& summary : runs) {
      if (summary.run.complete && summary.run.exit_code.value_or(0) == 0) continue;
      warnings.push_back(absl::StrCat(
          "a run of the ", side,
          summary.run.complete ? absl::StrCat(" ended with status ", *summary.run.exit_code)
                               : " is incomplete",
          ", so it may have done less work"));
      break;
    }
  }
  return warnings;
}

}  // namespace tracer
