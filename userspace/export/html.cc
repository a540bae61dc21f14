// The data for the page in page/, whose modules give its shapes.
#include "export/html.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "export/exports.h"
#include "export/heap_exports.h"
#include "export/page_files.h"
#include "export/profile_page.h"
#include "report/commit_report.h"
#include "report/comparison_report.h"
#include "report/labels.h"
#include "report/trend_report.h"

namespace tracer {
namespace {

// Writes the names of a list's members once, rather than in each row. page/main.js undoes it.
void PackLists(Json& value) {
  if (!value.is_structured()) return;
  for (Json& inner : value) PackLists(inner);
  if (!value.is_array() || value.size() < 2) return;
  const auto columns_of = [](const Json& row) {
    std::vector<std::string> columns;
    if (!row.is_object()) return columns;
    for (const auto& member : row.items()) columns.push_back(member.key());
    return columns;
  };
  const std::vector<std::string> columns = columns_of(value[0]);
  const auto fits = [&](const Json& row) { return columns_of(row) == columns; };
  if (columns.empty() || !std::all_of(value.begin(), value.end(), fits)) return;
  Json rows = Json::array();
  for (Json& row : value) {
    Json& cells = rows.emplace_back(Json::array());
    for (Json& cell : row) cells.push_back(std::move(cell));
  }
  value = {{"$columns", columns}};
  value["$rows"] = std::move(rows);
}

std::string Page(const char* kind, const std::string& title, Json data) {
  data["kind"] = kind;
  PackLists(data);
  // With no "<" in it, no text can end its element.
  const std::string json = absl::StrReplaceAll(JsonLine(data), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageHtml, {{"TRACER_TITLE", EscapeMarkup(title)},
                                         {"/* TRACER_STYLE */", kPageCss},
                                         {"/* TRACER_SCRIPT */", kPageScript},
                                         {"\"TRACER_DATA\"", json}});
}

Json FitForPage(const std::optional<GrowthFit>& fit) {
  if (!fit) return nullptr;
  Json points = Json::array();
  for (const auto& [size, cost] : fit->points) points.push_back({{"size", size}, {"cost", cost}});
  // The model between the points too, since the page's axes are linear.
  constexpr int kSteps = 24;
  const double first = fit->points.front().size;
  Json curve = Json::array();
  for (int step = 0; step <= kSteps; ++step) {
    const double size = first + (fit->points.back().size - first) * step / kSteps;
    curve.push_back({{"size", size}, {"cost", std::round(fit->ModelAt(size))}});
  }
  return {{"model", DescribeModel(fit)},
          {"exponent", fit->exponent},
          {"exponent_text", DescribeExponent(fit)},
          {"points", std::move(points)},
          {"curve", std::move(curve)}};
}

Json TrendRowForPage(const FunctionTrend& function) {
  Json loops = Json::array();
  for (const LoopTrend& loop : absl::MakeSpan(function.loops).subspan(0, kLoopsForPeople))
    loops.push_back({{"place", PlaceOf(loop)}, {"rounds", FitForPage(loop.rounds)}});
  return {{"name", function.name},
          {"label", TrendLabel(function)},
          {"source", ShortSource(function.source_file, function.source_line)},
          {"largest_ns", function.largest_ns},
          {"predicted_ns", function.predicted_ns},
          {"superlinear", function.is_superlinear},
          {"outgrows_program", function.outgrows_program},
          {"time", FitForPage(function.time)},
          {"calls", FitForPage(function.calls)},
          {"loops", std::move(loops)}};
}

Json CheckForPage(const std::optional<Comparison>& check) {
  if (!check) return nullptr;
  Json slower = Json::array();
  for (const Change& change : check->changes) {
    if (change.fails) slower.push_back(StableName(change.name));
  }
  return {{"verdict", NameOf(check->verdict)},
          {"summary", DescribeVerdict(*check)},
          {"base", check->titles[kBase]},
          {"slower", std::move(slower)}};
}

}  // namespace

absl::Status ExportHtml(const ExportInput& input, const Sink& sink) {
  ASSIGN_OR_RETURN(Json data, ProfileForPage(input.report, input.calls));
  return sink(Page("profile", TitleOf(input.report.profile().run), std::move(data)));
}

std::string ComparisonAsHtml(const Comparison& comparison) {
  Json data = ComparisonAsJson(comparison);
  for (size_t index = 0; index < comparison.changes.size(); ++index) {
    const Change& change = comparison.changes[index];
    data["changes"][index].update({{"brief", BriefName(change.name)}, {"where", WhereIs(change)}});
  }
  Json names = Json::array();
  Json nodes = Json::array();
  absl::flat_hash_map<std::string, size_t> indexes;
  for (const PairedStack& stack : comparison.stacks) {
    const auto [index, is_new] = indexes.try_emplace(stack.name, indexes.size());
    if (is_new) names.push_back({stack.name, BriefName(stack.name)});
    nodes.push_back({stack.parent == StackNode::kNoParent ? -1 : int64_t{stack.parent},
                     index->second, std::llround(stack.self_ns[kBase]),
                     std::llround(stack.self_ns[kTarget])});
  }
  data["names"] = std::move(names);
  data["nodes"] = std::move(nodes);
  return Page("comparison", comparison.titles[kTarget] + " against " + comparison.titles[kBase],
              std::move(data));
}

std::string HeapAsHtml(const HeapReport& report) {
  Json data = HeapAsJson(report);
  data.erase("resident_sites");
  data.erase("sites_while_probed");
  std::vector<std::string> names;
  std::vector<std::string> labels;
  absl::flat_hash_map<std::string, FunctionId> ids;
  // Turns the names into indexes, and returns the stack as the text report has it.
  const auto shorten = [&](Json& stack) {
    if (stack.empty()) stack.push_back(std::string(kUnknownCode));
    for (Json& frame : stack) {
      const auto [id, is_new] = ids.try_emplace(frame.get<std::string>(), ids.size());
      if (is_new) {
        names.push_back(id->first);
        labels.push_back(BriefName(id->first));
      }
      frame = id->second;
    }
    return DescribeHeapStack(stack.get<HeapStack>(), labels);
  };
  for (Json& site : data["sites"]) {
    for (const char* unused : {"sizes", "lifetimes_ns", "quality", "source"}) site.erase(unused);
  }
  for (const char* list : {"sites", "duplicates"}) {
    for (Json& row : data[list]) {
      const std::string where = shorten(row["stack"]);
      row["where"] = where;
    }
  }
  Json& errors = data["errors"] = Json::array();
  const std::vector<std::string> brief_names = BriefNames(report.profile);
  for (const FoundHeapError& error : report.figures.errors)
    errors.push_back(DescribeHeapError(error, brief_names));
  data["names"] = names;
  data["labels"] = labels;
  data["summary"] = DescribeHeap(report.figures);
  data["mark"] = std::string(MarkOf(report.figures.main().quality));
  return Page("heap", "The heap of " + TitleOf(report.profile.run), std::move(data));
}

std::string CommitsAsHtml(const CommitSeries& series) {
  Json data = CommitsAsJson(series);
  for (size_t index = 0; index < series.commits.size(); ++index)
    data["commits"][index]["check"] = CheckForPage(series.commits[index].check);
  Json& functions = data["functions"] = Json::array();
  for (const FunctionSeries& function : series.functions)
    functions.push_back({{"name", function.name}, {"label", BriefName(function.name)}});
  return Page("history", "History of the workload " + series.workload, std::move(data));
}

std::string TrendAsHtml(const Trend& trend, size_t limit) {
  std::vector<FunctionTrend> rows = TrendRowsForPeople(trend);
  rows.resize(std::min(rows.size(), limit));
  Json functions = Json::array();
  for (const FunctionTrend& function : rows) functions.push_back(TrendRowForPage(function));
  const std::vector<std::string> culprits = DescribeCulprits(rows);
  return Page("trend", trend.title,
              {{"variable", trend.variable},
               {"largest_size", std::round(trend.largest_size)},
               {"predicted_size", std::round(trend.predicted_size)},
               {"summary", DescribeWholeTrend(trend)},
               {"verdicts", culprits.empty() ? std::vector<std::string>{kNoCulprit} : culprits},
               {"total", FitForPage(trend.whole)},
               {"functions", std::move(functions)},
               {"notes", trend.notes}});
}

}  // namespace tracer
