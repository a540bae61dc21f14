#include "analysis/commit_series.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "analysis/statistics.h"
#include "base/text.h"
#include "binary/demangle.h"

namespace tracer {
namespace {

constexpr size_t kUsualFunctions = 10;

struct InRuns {
  std::vector<double> self_ns;
  std::vector<double> calls;
  bool counted = true;
  bool calls_are_whole = true;

  CommitPoint AsPoint() const {
    const auto [least, most] = std::ranges::minmax(self_ns);
    CommitPoint point{static_cast<uint64_t>(Median(self_ns)), static_cast<uint64_t>(least),
                      static_cast<uint64_t>(most)};
    if (counted) point.calls = {std::llround(Median(calls)), calls_are_whole};
    return point;
  }
};

std::map<std::string, InRuns> ByName(const std::vector<RunSummary>& runs) {
  std::map<std::string, InRuns> functions;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const FunctionSummary& function : runs[run].functions) {
      InRuns& sums = functions[StableName(function.name)];
      sums.self_ns.resize(runs.size());
      sums.calls.resize(runs.size());
      sums.self_ns[run] += static_cast<double>(function.self_ns);
      sums.calls[run] += static_cast<double>(function.calls.value_or(0));
      sums.counted &= function.calls.has_value();
      sums.calls_are_whole &= function.calls_are_whole;
    }
  }
  return functions;
}

uint64_t MostTime(const FunctionSeries& function) {
  uint64_t most_ns = 0;
  for (const auto& point : function.points) most_ns = std::max(most_ns, point ? point->self_ns : 0);
  return most_ns;
}

bool PatternNames(const std::string& pattern, const std::string& name) {
  const std::string bare = WithoutParameters(name);
  return MatchesAny(Demangle(pattern), {name, bare, ReplaceTemplateArguments(bare, "")});
}

void KeepHeaviestAndGuilty(CommitSeries& series) {
  std::set<std::string> kept;
  for (const FunctionSeries& function :
       absl::MakeSpan(series.functions).subspan(0, kUsualFunctions))
    kept.insert(function.name);
  for (const CommitRuns& commit : series.commits) {
    if (!commit.check) continue;
    for (const Change& change : commit.check->changes) {
      if (change.fails) kept.insert(StableName(change.name));
    }
  }
  std::erase_if(series.functions,
                [&kept](const FunctionSeries& function) { return !kept.contains(function.name); });
}

}  // namespace

absl::StatusOr<CommitSeries> FollowFunctions(std::vector<CommitRuns> commits,
                                             const std::vector<std::string>& patterns) {
  CommitSeries series{.commits = std::move(commits), .whole = {"All functions"}};
  std::map<std::string, FunctionSeries> functions;
  for (size_t index = 0; index < series.commits.size(); ++index) {
    InRuns whole{.counted = false};
    for (const RunSummary& run : series.commits[index].runs) {
      whole.self_ns.push_back(static_cast<double>(run.TotalNs()));
    }
    series.whole.points.emplace_back(whole.AsPoint());
    for (const auto& [name, sums] : ByName(series.commits[index].runs)) {
      functions[name].name = name;
      functions[name].points.resize(series.commits.size());
      functions[name].points[index] = sums.AsPoint();
    }
  }
  std::vector<std::string> names;
  for (auto& [name, function] : functions) {
    names.push_back(WithoutParameters(name));
    const auto names_it = [&name = name](const auto& pattern) {
      return PatternNames(pattern, name);
    };
    if (patterns.empty() || std::ranges::any_of(patterns, names_it)) {
      series.functions.push_back(std::move(function));
    }
  }
  for (const std::string& pattern : patterns) {
    const auto is_named = [&](const FunctionSeries& found) {
      return PatternNames(pattern, found.name);
    };
    if (std::ranges::any_of(series.functions, is_named)) continue;
    return absl::NotFoundError(
        absl::StrCat("-f '", pattern, "' matches no function that ran at these commits; ",
                     Suggest(absl::StrReplaceAll(pattern, {{"*", ""}}), names, "check its name")));
  }
  std::ranges::stable_sort(series.functions, std::greater(), MostTime);
  if (patterns.empty()) KeepHeaviestAndGuilty(series);
  return series;
}

}  // namespace tracer
