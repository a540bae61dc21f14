#include "report/comparison_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/labels.h"

namespace tracer {
namespace {

constexpr size_t kFunctionColumn = 8;

std::string Duration(double ns) { return FormatDuration(std::llround(std::abs(ns))); }

std::string SignedDuration(double ns) { return (ns < 0 ? "-" : "+") + Duration(ns); }

std::string Direction(const Shift& shift) {
  if (std::llround(shift.delta_ns) == 0) return "the same";
  return Duration(shift.delta_ns) + (shift.delta_ns > 0 ? " slower" : " faster");
}

std::string Percent(const Shift& shift) {
  constexpr double kLargestAsPercent = 10;
  if (shift.base_ns <= 0) return "-";
  const double share = shift.delta_ns / shift.base_ns;
  return share < kLargestAsPercent ? absl::StrFormat("%+.1f%%", 100 * share)
                                   : absl::StrFormat("%.0fx", 1 + share);
}

std::string Interval(const Shift& shift) {
  if (!shift.margin_ns) return "";
  return absl::StrCat(SignedDuration(shift.low_ns()), " to ", SignedDuration(shift.high_ns()));
}

std::string DescribeWhole(const Shift& whole) {
  return absl::StrCat("All functions: ", Duration(whole.base_ns), " in the base and ",
                      Duration(whole.target_ns()), " in the target, which is ", Direction(whole),
                      " (", Percent(whole), whole.margin_ns ? "; " + Interval(whole) : "", ").");
}

std::string DescribeChange(const Change& change) {
  const Shift& shift = change.shift;
  const auto& [old_order, new_order] = change.orders;
  if (change.cause == Cause::kHigherOrder || change.cause == Cause::kLowerOrder) {
    return absl::StrCat("grows as ", new_order, " in the target",
                        old_order.empty() ? "" : ", and grew as " + old_order);
  }
  std::string text = change.label == Label::kNotInBaseline
                         ? "is new in the target, and takes " + Duration(shift.delta_ns)
                         : absl::StrCat("is ", Direction(shift), " in the target",
                                        shift.base_ns > 0 ? " (" + Percent(shift) + ")" : "");
  if (change.cause == Cause::kUnknown) return text;
  return absl::StrCat(text, ": ", NameOf(change.cause),
                      " (calls: ", FormatCalls(change.calls[kBase]), " before, ",
                      FormatCalls(change.calls[kTarget]), " after)");
}

std::vector<Table::Column> Columns(const Comparison& comparison) {
  constexpr std::array kTitles = {"", "Interval", "Growth"};  // By Method.
  const bool has_causes = std::ranges::any_of(
      comparison.changes, [](const Change& change) { return change.cause != Cause::kUnknown; });
  return {{"Label", true},
          {"Target is"},
          {"%"},
          {kTitles[static_cast<size_t>(comparison.method)], false,
           comparison.method == Method::kOrder ? 0 : 4},
          {"Before", false, 3},
          {"After", false, 3},
          {"Calls before", false, 1},
          {"Calls after", false, 1},
          {"Function", true},
          {has_causes ? "Why" : "", true, 2},
          {"Where", true, 5}};
}

std::string IntervalOrOrders(const Change& change) {
  const auto& [before, after] = change.orders;
  if (before.empty() && after.empty()) return Interval(change.shift);
  return absl::StrCat(before.empty() ? "?" : before, " to ", after.empty() ? "?" : after);
}

std::vector<std::string> Cells(const Change& change) {
  const std::string mark(
      MarkOf(change.measure == Measure::kSamples ? Quality::kEstimate : Quality::kExact));
  return {absl::StrCat(change.fails ? "! " : "  ", NameOf(change.label)),
          Direction(change.shift),
          Percent(change.shift),
          IntervalOrOrders(change),
          mark + Duration(change.shift.base_ns),
          mark + Duration(change.shift.target_ns()),
          FormatCalls(change.calls[kBase]),
          FormatCalls(change.calls[kTarget]),
          NameWithCaller(change.name, change.called_from),
          NameOf(change.cause),
          WhereIs(change)};
}

std::string DescribeSide(const Comparison& comparison, Side side) {
  return absl::StrCat(comparison.titles[side], " (", Counted(comparison.runs[side], "run"), ")");
}

// Every sign may mean something to Markdown or to its host, as @ and # do, but not in a code span.
std::string MarkdownCode(absl::string_view text) {
  std::string code;
  for (const char letter : Printable(text)) {
    code += letter == '|' ? "\\|" : std::string(1, letter);
  }
  std::string fence = "`";
  while (absl::StrContains(code, fence)) fence += '`';
  const absl::string_view space = fence.size() > 1 ? " " : "";
  return code.empty() ? "" : absl::StrCat(fence, space, code, space, fence);
}

Json Rounded(double ns) { return std::llround(ns); }

void AddShift(const Shift& shift, Json& out) {
  out["delta_ns"] = Rounded(shift.delta_ns);
  out["delta_percent"] = shift.base_ns > 0 ? Json(100 * shift.delta_ns / shift.base_ns) : Json();
  out["delta_low_ns"] = shift.margin_ns ? Rounded(shift.low_ns()) : Json();
  out["delta_high_ns"] = shift.margin_ns ? Rounded(shift.high_ns()) : Json();
  out["base_ns"] = Rounded(shift.base_ns);
  out["target_ns"] = Rounded(shift.target_ns());
}

}  // namespace

std::string WhereIs(const Change& change) {
  const std::string source = ShortSource(change.source_file, change.source_line);
  return source.empty() ? std::string(FileName(change.module)) : source;
}

Json QualityOf(const CallCount& count) {
  if (!count.calls) return nullptr;
  return count.is_whole ? "exact" : "lower_bound";
}

std::string FormatCalls(const CallCount& count) {
  return count.calls ? (count.is_whole ? "" : ">") + FormatCount(*count.calls) : "-";
}

std::string DescribeVerdict(const Comparison& comparison) {
  if (comparison.verdict == Verdict::kNoRegression) return "No regression.";
  std::vector<std::string> names;
  for (const Change& change : comparison.changes) {
    if (comparison.verdict == Verdict::kRegression ? change.fails
                                                   : change.label == Label::kTooNoisy) {
      names.push_back(NameWithCaller(change.name, change.called_from));
    }
  }
  if (comparison.verdict == Verdict::kTooNoisy) {
    return absl::StrCat("Too noisy to decide: ",
                        comparison.reason.empty()
                            ? "a slowdown could hide in " + FirstFew(std::move(names))
                            : comparison.reason,
                        ". Use more runs, in alternation, or a higher --threshold.");
  }
  if (names.empty()) return absl::StrCat("Regression: ", comparison.reason, ".");
  const std::string first = names[0];
  names.erase(names.begin());
  return absl::StrCat(
      "Regression: ", first, " ", DescribeChange(comparison.changes[0]), ".",
      names.empty() ? "" : absl::StrCat(" Also: ", FirstFew(std::move(names)), "."));
}

std::string ComparisonAsText(const Comparison& comparison, const TextStyle& style) {
  std::string text = style.Paragraph("Base:   " + DescribeSide(comparison, kBase)) +
                     style.Paragraph("Target: " + DescribeSide(comparison, kTarget)) + "\n";
  Table table(Columns(comparison));
  for (const Change& change : comparison.changes) table.AddRow(Cells(change));
  if (!comparison.changes.empty()) text += table.Render(style) + "\n";
  if (comparison.method == Method::kOutliers &&
      std::ranges::count(comparison.changes, Label::kNoChange, &Change::label) > 0) {
    text += style.Paragraph(
        "With one run a side, NoChange only says that a change does not stand out from the "
        "others. 'tracer compare' judges each function by itself.");
  }
  const std::string verdict = style.Paragraph(DescribeVerdict(comparison));
  return text + style.Paragraph(DescribeWhole(comparison.whole)) +
         (comparison.verdict == Verdict::kNoRegression ? verdict : style.Warning(verdict));
}

std::string ComparisonAsMarkdown(const Comparison& comparison) {
  constexpr std::array kHeadings = {"No regression", "Regression", "Too noisy to decide"};
  std::string text = absl::StrCat(
      "### ", kHeadings[static_cast<size_t>(comparison.verdict)], "\n\n",
      comparison.reason.empty() ? "" : absl::StrCat("Because ", comparison.reason, ".\n\n"),
      "- Base: ", MarkdownCode(DescribeSide(comparison, kBase)),
      "\n- Target: ", MarkdownCode(DescribeSide(comparison, kTarget)), "\n- ",
      DescribeWhole(comparison.whole), "\n");
  for (const std::string& warning : comparison.warnings) {
    absl::StrAppend(&text, "- Warning: ", MarkdownCode(warning), "\n");
  }
  if (comparison.changes.empty()) return text;
  const std::vector<Table::Column> columns = Columns(comparison);
  const auto add_row = [&](const std::function<std::string(size_t)>& cell) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].title.empty()) absl::StrAppend(&text, "| ", cell(i), " ");
    }
    text += "|\n";
  };
  text += "\n";
  add_row([&](size_t i) { return columns[i].title; });
  add_row([&](size_t i) { return columns[i].is_text ? "---" : "---:"; });
  for (const Change& change : comparison.changes) {
    std::vector<std::string> cells = Cells(change);
    cells[0] = change.fails ? absl::StrCat("**", NameOf(change.label), "**") : NameOf(change.label);
    cells[kFunctionColumn] = MarkdownCode(cells[kFunctionColumn]);
    cells.back() = MarkdownCode(cells.back());
    add_row([&](size_t i) { return cells[i]; });
  }
  return text;
}

std::string ComparisonAsJunit(const Comparison& comparison) {
  std::string cases;
  size_t tests = 0;
  size_t failures = 0;
  size_t skipped = 0;
  const auto add_case = [&](absl::string_view group, absl::string_view name, bool fails,
                            bool undecided, absl::string_view text) {
    ++tests;
    failures += fails ? 1 : 0;
    skipped += undecided ? 1 : 0;
    const std::string escaped = EscapeMarkup(text);
    absl::StrAppendFormat(
        &cases, "    <testcase classname=\"%s\" name=\"%s\">%s</testcase>\n", EscapeMarkup(group),
        EscapeMarkup(name),
        fails || undecided
            ? absl::StrFormat("<%s message=\"%s\"/>", fails ? "failure" : "skipped", escaped)
            : absl::StrFormat("<system-out>%s</system-out>", escaped));
  };
  const bool is_about_whole = !comparison.reason.empty();
  add_case("tracer", "all functions", is_about_whole && comparison.verdict == Verdict::kRegression,
           is_about_whole && comparison.verdict == Verdict::kTooNoisy,
           DescribeVerdict(comparison) + " " + DescribeWhole(comparison.whole));
  for (const Change& change : comparison.changes) {
    if (change.IsOfModule()) continue;
    add_case(FileName(change.module), change.name, change.fails, change.label == Label::kTooNoisy,
             absl::StrCat(NameOf(change.label), ": it ", DescribeChange(change)));
  }
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"tracer\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\">\n"
      "%s    <system-err>%s</system-err>\n  </testsuite>\n</testsuites>\n",
      tests, failures, skipped, cases, EscapeMarkup(absl::StrJoin(comparison.warnings, ". ")));
}

Json ComparisonAsJson(const Comparison& comparison) {
  Json changes = Json::array();
  const double total_ns = comparison.whole.target_ns();
  for (const Change& change : comparison.changes) {
    Json out = {{"name", change.name},
                {"module", change.module},
                {"label", NameOf(change.label)},
                {"fails", change.fails}};
    AddShift(change.shift, out);
    out["percent_of_total"] = total_ns > 0 ? Json(100 * change.shift.delta_ns / total_ns) : Json();
    out["measure"] = change.measure == Measure::kSamples ? "samples" : "exclusive";
    out["called_from"] = change.called_from.empty() ? Json() : Json(change.called_from);
    out["base_cpu_inclusive_ns"] = Rounded(change.total_cpu_ns[kBase]);
    out["target_cpu_inclusive_ns"] = Rounded(change.total_cpu_ns[kTarget]);
    out["base_calls"] = OrNull(change.calls[kBase].calls);
    out["target_calls"] = OrNull(change.calls[kTarget].calls);
    out["quality"] = {{"base_calls", QualityOf(change.calls[kBase])},
                      {"target_calls", QualityOf(change.calls[kTarget])}};
    out["cause"] = change.cause == Cause::kUnknown ? Json() : Json(NameOf(change.cause));
    for (const auto& [name, side] : {std::pair{"base_model", kBase}, {"target_model", kTarget}}) {
      if (comparison.method == Method::kOrder)
        out[name] = change.orders[side].empty() ? Json() : Json(change.orders[side]);
    }
    out["source_file"] = change.source_line == 0 ? Json() : Json(change.source_file);
    out["source_line"] = change.source_line == 0 ? Json() : Json(change.source_line);
    changes.push_back(std::move(out));
  }
  Json out = {{"schema", kJsonSchema},
              {"verdict", NameOf(comparison.verdict)},
              {"summary", DescribeVerdict(comparison)},
              {"method", NameOf(comparison.method)}};
  for (const auto& [name, side] : {std::pair{"base", kBase}, {"target", kTarget}}) {
    out[name] = {{"title", comparison.titles[side]}, {"runs", comparison.runs[side]}};
  }
  AddShift(comparison.whole, out["total"]);
  out["changes"] = std::move(changes);
  out["warnings"] = comparison.warnings;
  return out;
}

}  // namespace tracer
