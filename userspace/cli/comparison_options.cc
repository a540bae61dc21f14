#include "cli/comparison_options.h"

#include "cli/console.h"
#include "export/html.h"
#include "os/user_files.h"
#include "report/comparison_report.h"
#include "report/heap_comparison_report.h"

namespace tracer {

std::vector<Option> ComparisonOutput::Options() {
  return {
      {"--method", "METHOD",
       "interval (the default with repeated runs), outliers (for one run a side) or order (for "
       "trends)",
       SetChoice<Method>(options_.method, {{"outliers", Method::kOutliers},
                                           {"interval", Method::kInterval},
                                           {"order", Method::kOrder}})},
      {"--cutoff", "PERCENT", "Hide and pass changes under this share of the whole run (1%)",
       SetParsed(options_.cutoff, ParsePercent)},
      {"--threshold", "PERCENT", "Pass changes under this share of the function's time (5%)",
       SetParsed(options_.threshold, ParsePercent)},
      {"--min-delta", "TIME", "Pass changes shorter than this (1ms)",
       SetParsed(options_.min_delta_ns, ParseDurationNs)},
      {"--format", "FORMAT", "text (the default), json, markdown, junit or html",
       SetChoice<Format>(format_, {{"text", Format::kText},
                                   {"json", Format::kJson},
                                   {"markdown", Format::kMarkdown},
                                   {"junit", Format::kJunit},
                                   {"html", Format::kHtml}})},
      {"-o,--output", "FILE", "Write that format here, and print the text", SetText(path_)},
  };
}

absl::Status ComparisonOutput::CheckPath() const {
  return path_.empty() ? absl::OkStatus() : UserFiles().CheckOutput(path_);
}

absl::StatusOr<int> ComparisonOutput::Show(const Comparison& comparison) const {
  for (const std::string& warning : comparison.warnings) PrintWarning(warning);
  std::string content;
  if (format_ == Format::kText) content = ComparisonAsText(comparison, StyleFor(path_));
  if (format_ == Format::kJson) content = JsonDocument(ComparisonAsJson(comparison));
  if (format_ == Format::kMarkdown) content = ComparisonAsMarkdown(comparison);
  if (format_ == Format::kJunit) content = ComparisonAsJunit(comparison);
  if (format_ == Format::kHtml) content = ComparisonAsHtml(comparison);
  if (!path_.empty()) RETURN_IF_ERROR(Print(ComparisonAsText(comparison, StyleFor(""))));
  RETURN_IF_ERROR(PrintTo(path_, content));
  if (comparison.verdict == Verdict::kRegression) return kExitFailedCheck;
  return comparison.verdict == Verdict::kTooNoisy ? kExitTooNoisy : 0;
}

absl::StatusOr<int> ComparisonOutput::Show(const HeapComparison& comparison) const {
  if (format_ != Format::kText && format_ != Format::kJson)
    return absl::InvalidArgumentError("a comparison of heaps is text or json; choose one of those");
  if (!path_.empty()) RETURN_IF_ERROR(Print(HeapComparisonAsText(comparison, StyleFor(""))));
  RETURN_IF_ERROR(PrintTo(path_, format_ == Format::kText
                                     ? HeapComparisonAsText(comparison, StyleFor(path_))
                                     : JsonDocument(HeapComparisonAsJson(comparison))));
  return comparison.verdict == Verdict::kRegression ? kExitFailedCheck : 0;
}

}  // namespace tracer
