#include "report/trend_report.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/labels.h"

namespace tracer {
namespace {

std::string AtSize(const Trend& trend, double size) {
  return absl::StrCat(trend.variable, "=", FormatCount(std::llround(size)));
}

std::string LoopsAsText(const Trend& trend, const TextStyle& style) {
  Table table({{"Rounds"},
               {"At " + trend.variable},
               {"Grow as", true},
               {"Exponent", false, 1},
               {"Loop at", true},
               {"In", true}});
  bool has_rows = false;
  for (const FunctionTrend& function : trend.functions) {
    for (const LoopTrend& loop : absl::MakeSpan(function.loops).subspan(0, kLoopsForPeople)) {
      const GrowthFit& rounds = loop.rounds;
      has_rows = true;
      table.AddRow({FormatCount(std::llround(rounds.points.back().cost)),
                    FormatCount(std::llround(rounds.points.back().size)), DescribeModel(rounds),
                    DescribeExponent(rounds), PlaceOf(loop), TrendLabel(function)});
    }
  }
  return has_rows ? table.Render(style) + "\n" : "";
}

}  // namespace

std::string DescribeModel(const std::optional<GrowthFit>& fit) {
  if (fit && fit->IsPoor() && fit->margin > std::abs(fit->exponent)) return "?";
  return fit ? absl::StrCat(NameOf(fit->model), fit->IsPoor() ? "?" : "") : "-";
}

std::string DescribeExponent(const std::optional<GrowthFit>& fit) {
  // Adding 0 turns -0.00 into 0.00.
  return fit ? absl::StrFormat("%.2f ±%.2f", std::round(100 * fit->exponent) / 100 + 0.0,
                               fit->margin)
             : "-";
}

std::string TrendLabel(const FunctionTrend& function) {
  return NameWithCaller(function.name, function.called_from) +
         (function.inlined_in.empty() ? "" : ", inlined in " + BriefName(function.inlined_in));
}

std::string PlaceOf(const LoopTrend& loop) {
  return loop.source_line > 0 ? ShortSource(loop.source_file, loop.source_line)
                              : absl::StrFormat("%+d", loop.offset);
}

std::string DescribeWholeTrend(const Trend& trend) {
  if (!trend.whole) return "";
  return absl::StrCat("The whole run grows as ", DescribeModel(trend.whole), " (exponent ",
                      DescribeExponent(trend.whole), "), and takes ",
                      FormatDuration(std::llround(trend.whole->points.back().cost)), " at ",
                      AtSize(trend, trend.largest_size), ".");
}

std::vector<FunctionTrend> TrendRowsForPeople(const Trend& trend) {
  // Inlined code is in its function's row too, so it needs its own only as a culprit.
  std::vector<FunctionTrend> rows = trend.functions;
  std::erase_if(
      rows, [](const FunctionTrend& row) { return !row.inlined_in.empty() && !row.is_flagged(); });
  return rows;
}

std::vector<std::string> DescribeCulprits(absl::Span<const FunctionTrend> rows) {
  std::vector<std::string> superlinear;
  std::vector<std::string> outgrowing;
  for (const FunctionTrend& function : rows) {
    const std::string culprit = NameWithCaller(function.name, function.called_from);
    if (function.is_superlinear) superlinear.push_back(culprit);
    if (function.outgrows_program) outgrowing.push_back(culprit);
  }
  std::vector<std::string> sentences;
  if (!superlinear.empty())
    sentences.push_back("Worse than n log n: " + FirstFew(superlinear) + ".");
  if (!outgrowing.empty())
    sentences.push_back("Grows faster than the program as a whole: " + FirstFew(outgrowing) + ".");
  return sentences;
}

std::string TrendAsText(const Trend& trend, size_t limit, const TextStyle& style) {
  std::string text = style.Bold(style.Paragraph(trend.title));
  if (trend.whole) text += style.Paragraph(DescribeWholeTrend(trend));
  Table table({{"At " + AtSize(trend, trend.predicted_size)},
               {"At " + AtSize(trend, trend.largest_size), false, 2},
               {"Time", true},
               {"Exponent", false, 1},
               {"R²", false, 5},
               {"Error", false, 6},
               {"Calls", true},
               {"Exponent", false, 3},
               {"Function", true},
               {"Source", true, 4}});
  const std::vector<FunctionTrend> rows = TrendRowsForPeople(trend);
  bool any_poor = trend.whole && trend.whole->IsPoor();
  for (const FunctionTrend& function : absl::MakeSpan(rows).subspan(0, limit)) {
    const std::optional<GrowthFit>& time = function.time;
    any_poor |= (time && time->IsPoor()) || (function.calls && function.calls->IsPoor());
    table.AddRow({"~" + FormatDuration(std::llround(function.predicted_ns)),
                  FormatDuration(std::llround(function.largest_ns)), DescribeModel(time),
                  DescribeExponent(time), time ? absl::StrFormat("%.3f", time->r2) : "-",
                  time ? absl::StrFormat("%.0f%%", 100 * time->mean_relative_error) : "-",
                  DescribeModel(function.calls), DescribeExponent(function.calls),
                  (function.is_flagged() ? "! " : "  ") + TrendLabel(function),
                  ShortSource(function.source_file, function.source_line)});
  }
  text += "\n" + table.Render(style);
  if (rows.size() > limit)
    text += style.Paragraph("… and " + Counted(rows.size() - limit, "more function"));
  text += "\n" + LoopsAsText(trend, style);
  const std::vector<std::string> culprits =
      DescribeCulprits(absl::MakeSpan(rows).subspan(0, limit));
  for (const std::string& sentence : culprits)
    text += style.Warning(style.Paragraph("! " + sentence));
  if (culprits.empty()) text += style.Paragraph(kNoCulprit);
  if (any_poor)
    text += style.Paragraph(
        "? a poor fit: the points are noisy, or follow no one curve. Use more and larger sizes, or "
        "more --runs.");
  if (std::ranges::any_of(absl::MakeSpan(rows).subspan(0, limit),
                          [](const FunctionTrend& function) { return !function.time; })) {
    text += style.Paragraph("- fewer than three sizes gave enough to measure.");
  }
  for (const std::string& note : trend.notes) text += style.Paragraph(note);
  return text;
}

}  // namespace tracer
