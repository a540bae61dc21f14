#include "analysis/order_method.h"
#include "export/html.h"
#include "history/builds.h"
#include "report/comparison_report.h"
#include "report/trend_report.h"
#include "tests/fuzz/harnesses.h"

namespace tracer::test {
namespace {

void ShowComparison(const absl::StatusOr<Comparison>& comparison) {
  if (!comparison.ok()) return;
  ComparisonAsText(*comparison, {.width = 80});
  ComparisonAsMarkdown(*comparison);
  ComparisonAsJunit(*comparison);
  ComparisonAsHtml(*comparison);
}

bool CompareTrends(const Json& document) {
  const absl::StatusOr<Trend> trend = ReadTrend(document);
  if (!trend.ok()) return false;
  TrendAsText(*trend, SIZE_MAX, {.width = 80});
  TrendAsHtml(*trend, SIZE_MAX);
  Summarise(*trend);
  Trend other = *trend;
  for (FunctionTrend& function : other.functions) std::swap(function.calls, function.time);
  ShowComparison(CompareOrders(*trend, other, {}));
  return true;
}

bool CompareRuns(const Json& document) {
  const absl::StatusOr<RunSummary> run = SummariseReport(document);
  if (!run.ok()) return false;
  // The other side has the same functions, each with the name of the one before.
  RunSummary other = *run;
  for (size_t i = 1; i < other.functions.size(); ++i) {
    std::swap(other.functions[i - 1].name, other.functions[i].name);
  }
  ShowComparison(Compare({*run}, {other}, {}));
  ShowComparison(Compare({*run, *run, other}, {other, other, *run}, {}));
  return true;
}

}  // namespace

bool FuzzReport(absl::string_view bytes) {
  const absl::StatusOr<Json> document = ParseJson(bytes, "input");
  if (!document.ok()) return false;
  DecodeBuilds(bytes).IgnoreError();
  return IsTrend(*document) ? CompareTrends(*document) : CompareRuns(*document);
}

}  // namespace tracer::test
