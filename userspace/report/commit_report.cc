#include "report/commit_report.h"

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "base/units.h"
#include "report/comparison_report.h"

namespace tracer {
namespace {

// Against the next older commit that has it from a clean tree.
std::string ChangeAt(const CommitSeries& series, const FunctionSeries& function, size_t index) {
  for (size_t older = index + 1; older < function.points.size(); ++older) {
    const std::optional<CommitPoint>& before = function.points[older];
    if (!before || before->self_ns == 0 || series.commits[older].dirty) continue;
    return absl::StrFormat("%+.1f%%", 100 * (static_cast<double>(function.points[index]->self_ns) /
                                                 static_cast<double>(before->self_ns) -
                                             1));
  }
  return "-";
}

std::string TableOf(const CommitSeries& series, const FunctionSeries& function,
                    const TextStyle& style) {
  constexpr size_t kDigits = 10;
  const bool has_calls = &function != &series.whole;
  Table table({{"Commit", true},
               {"Date", true, 3},
               {"Runs", false, 2},
               {"Self"},
               {"Change"},
               {"Range", false, 4},
               {has_calls ? "Calls" : "", false, 1},
               {"Subject", true}});
  for (size_t index = 0; index < series.commits.size(); ++index) {
    const CommitRuns& commit = series.commits[index];
    const std::optional<CommitPoint>& point = function.points[index];
    table.AddRow({commit.commit.substr(0, kDigits) + (commit.dirty ? "-dirty" : ""), commit.date,
                  FormatCount(commit.runs.size()), point ? FormatDuration(point->self_ns) : "-",
                  point ? ChangeAt(series, function, index) : "-",
                  point && commit.runs.size() > 1
                      ? FormatDuration(point->least_ns) + " to " + FormatDuration(point->most_ns)
                      : "-",
                  has_calls ? FormatCalls(point ? point->calls : CallCount()) : "",
                  commit.subject});
  }
  return style.Paragraph(function.name + ", workload " + series.workload) + "\n" +
         table.Render(style);
}

void AddPoint(const CommitPoint& point, Json& out) {
  out["self_ns"] = point.self_ns;
  out["min_self_ns"] = point.least_ns;
  out["max_self_ns"] = point.most_ns;
}

}  // namespace

std::string CommitsAsText(const CommitSeries& series, bool by_function, const TextStyle& style) {
  if (!by_function) return TableOf(series, series.whole, style);
  std::string text;
  for (const FunctionSeries& function : series.functions) {
    text += (text.empty() ? "" : "\n") + TableOf(series, function, style);
  }
  return text;
}

Json CommitsAsJson(const CommitSeries& series) {
  Json commits = Json::array();
  for (size_t index = 0; index < series.commits.size(); ++index) {
    const CommitRuns& commit = series.commits[index];
    Json out = {{"commit", commit.commit},
                {"dirty", commit.dirty},
                {"date", commit.date},
                {"subject", commit.subject},
                {"runs", commit.runs.size()}};
    AddPoint(*series.whole.points[index], out);
    out["functions"] = Json::array();
    for (const FunctionSeries& function : series.functions) {
      const std::optional<CommitPoint>& point = function.points[index];
      if (!point) continue;
      Json row = {{"name", function.name}};
      AddPoint(*point, row);
      row["calls"] = OrNull(point->calls.calls);
      row["quality"] = {{"calls", QualityOf(point->calls)}};
      out["functions"].push_back(std::move(row));
    }
    commits.push_back(std::move(out));
  }
  return {{"schema", kJsonSchema}, {"workload", series.workload}, {"commits", std::move(commits)}};
}

}  // namespace tracer
