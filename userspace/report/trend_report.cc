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

std::string ModelOf(const std::optional<GrowthFit>& fit) {
  if (fit && fit->IsPoor() && fit->margin > std::abs(fit->exponent)) return "?";
  return fit ? absl::StrCat(NameOf(fit->model), fit->IsPoor() ? "?" : "") : "-";
}

std::string ExponentOf(const std::optional<GrowthFit>& fit) {
  // Adding 0 turns -0.00 into 0.00.
  return fit ? absl::StrFormat("%.2f ±%.2f", std::round(100 * fit->exponent) / 100 + 0.0,
                               fit->margin)
             : "-";
}

std::string NameOf(const FunctionTrend& function) {
  return NameWithCaller(function.name, function.called_from) +
         (function.inlined_in.empty() ? "" : ", inlined in " + BriefName(function.inlined_in));
}

std::string LoopsAsText(const Trend& trend, const TextStyle& style) {
  constexpr size_t kLoopsOfFunction = 3;
  Table table({{"Rounds"},
               {"At " + trend.variable},
               {"Grow as", true},
               {"Exponent", false, 1},
               {"Loop at", true},
               {"In", true}});
  bool has_rows = false;
  for (const FunctionTrend& function : trend.functions) {
    for (const auto& [offset, file, line, rounds] :
         absl::MakeSpan(function.loops).subspan(0, kLoopsOfFunction)) {
      has_rows = true;
      table.AddRow({FormatCount(std::llround(rounds.points.back().cost)),
                    FormatCount(std::llround(rounds.points.back().size)), ModelOf(rounds),
                    ExponentOf(rounds),
                    line > 0 ? ShortSource(file, line) : absl::StrFormat("%+d", offset),
                    NameOf(function)});
    }
  }
  return has_rows ? table.Render(style) + "\n" : "";
}

}  // namespace

std::string TrendAsText(const Trend& trend, size_t limit, const TextStyle& style) {
  const auto at = [&trend](double size) {
    return absl::StrCat(trend.variable, "=", FormatCount(std::llround(size)));
  };
  std::string text = style.Bold(style.Paragraph(trend.title));
  if (trend.whole) {
    text += style.Paragraph(absl::StrCat(
        "The whole run grows as ", ModelOf(trend.whole), " (exponent ", ExponentOf(trend.whole),
        "), and takes ", FormatDuration(std::llround(trend.whole->points.back().cost)), " at ",
        at(trend.largest_size), "."));
  }
  Table table({{"At " + at(trend.predicted_size)},
               {"At " + at(trend.largest_size), false, 2},
               {"Time", true},
               {"Exponent", false, 1},
               {"R²", false, 5},
               {"Error", false, 6},
               {"Calls", true},
               {"Exponent", false, 3},
               {"Function", true},
               {"Source", true, 4}});
  // Inlined code is in its function's row too, so it needs its own only as a culprit.
  std::vector<FunctionTrend> rows = trend.functions;
  std::erase_if(
      rows, [](const FunctionTrend& row) { return !row.inlined_in.empty() && !row.is_flagged(); });
  std::vector<std::string> superlinear;
  std::vector<std::string> outgrowing;
  bool any_poor = trend.whole && trend.whole->IsPoor();
  for (const FunctionTrend& function : absl::MakeSpan(rows).subspan(0, limit)) {
    const std::optional<GrowthFit>& time = function.time;
    const std::string culprit = NameWithCaller(function.name, function.called_from);
    if (function.is_superlinear) superlinear.push_back(culprit);
    if (function.outgrows_program) outgrowing.push_back(culprit);
    any_poor |= (time && time->IsPoor()) || (function.calls && function.calls->IsPoor());
    table.AddRow({"~" + FormatDuration(std::llround(function.predicted_ns)),
                  FormatDuration(std::llround(function.largest_ns)), ModelOf(time),
                  ExponentOf(time), time ? absl::StrFormat("%.3f", time->r2) : "-",
                  time ? absl::StrFormat("%.0f%%", 100 * time->mean_relative_error) : "-",
                  ModelOf(function.calls), ExponentOf(function.calls),
                  (function.is_flagged() ? "! " : "  ") + NameOf(function),
                  ShortSource(function.source_file, function.source_line)});
  }
  text += "\n" + table.Render(style);
  if (rows.size() > limit)
    text += style.Paragraph("… and " + Counted(rows.size() - limit, "more function"));
  text += "\n" + LoopsAsText(trend, style);
  if (!superlinear.empty())
    text += style.Warning(style.Paragraph("! Worse than n log n: " + FirstFew(superlinear) + "."));
  if (!outgrowing.empty())
    text += style.Warning(style.Paragraph(
        "! Grows faster than the program as a whole: " + FirstFew(outgrowing) + "."));
  if (superlinear.empty() && outgrowing.empty())
    text += style.Paragraph(
        "No function is seen to grow worse than n log n, or faster than the program.");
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
