// The data for the page in page/, whose modules give its shapes.
#include "export/html.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "export/exports.h"
#include "export/heap_exports.h"
#include "export/page_files.h"
#include "report/commit_report.h"
#include "report/comparison_report.h"
#include "report/details.h"
#include "report/labels.h"
#include "report/notes.h"

namespace tracer {
namespace {

std::string Page(const char* kind, const std::string& title, Json data) {
  data["kind"] = kind;
  data["title"] = title;
  // With no "<" in it, no text can end its element.
  const std::string json = absl::StrReplaceAll(JsonLine(data), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageHtml, {{"TRACER_TITLE", EscapeMarkup(title)},
                                         {"/* TRACER_STYLE */", kPageCss},
                                         {"/* TRACER_SCRIPT */", kPageScript},
                                         {"\"TRACER_DATA\"", json}});
}

Json Marked(const Time& time) { return {OrNull(time.ns), std::string(MarkOf(time))}; }

Json FunctionRow(const ReportRows& report, FunctionId id, const std::string& label) {
  const FunctionInfo& function = report.profile().functions[id];
  const FunctionFigures& figures = report.Of(id);
  const bool is_timed = KeptItsProbes(function);
  const Latencies latencies = is_timed ? report.LatenciesOf(id).value_or(Latencies()) : Latencies();
  Json buckets = Json::array();
  for (const Bucket& bucket : BucketsOf(report, id))
    buckets.push_back({bucket.from_ns, bucket.below_ns, bucket.calls});
  return {
      {"name", function.name},
      {"label", label},
      {"module", std::string(FileName(report.profile().modules[function.module].path))},
      {"source", ShortSource(function.source_file, function.source_line)},
      {"state", StateOf(function)},
      {"cpu", Marked(figures.cpu)},
      {"blocked", Marked(figures.blocked.ns > 0U ? figures.blocked : Time())},
      {"self", Marked(figures.self)},
      {"total", Marked(figures.total)},
      {"inclusive", Marked(report.InclusiveOrTotal(id))},
      {"calls", Marked(function.unprobed ? Time() : Time{figures.calls, figures.calls_quality})},
      {"p50", Marked(latencies.p50)},
      {"p99", Marked(latencies.p99)},
      {"max", Marked(latencies.max)},
      {"buckets", std::move(buckets)}};
}

Json RowOfUnknownCode(const ReportRows& report) {
  const std::string name(kUnknownCode);
  Json row = {{"name", name}, {"label", name},       {"module", ""},
              {"source", ""}, {"state", "unprobed"}, {"buckets", Json::array()}};
  for (const char* sampled : {"cpu", "self", "total"})
    row[sampled] = Marked({report.figures().unattributed_ns, Quality::kEstimate});
  for (const char* unknown : {"blocked", "inclusive", "calls", "p50", "p99", "max"})
    row[unknown] = Marked({});
  return row;
}

Json ParentOf(uint32_t parent) { return parent == StackNode::kNoParent ? -1 : int64_t{parent}; }

}  // namespace

absl::Status ExportHtml(const ExportInput& input, const Sink& sink) {
  constexpr size_t kSlowestCalls = 50;
  constexpr size_t kSlowestOfEach = 5;
  const ReportRows& report = input.report;
  const Profile& profile = report.profile();
  const std::vector<std::string> labels = ShortLabels(report);
  Json functions = Json::array();
  Json nodes = Json::array();
  absl::flat_hash_map<FunctionId, size_t> rows;
  for (const StackNode& node : report.Stacks()) {
    const auto [row, is_new] = rows.try_emplace(node.function, rows.size());
    if (is_new && node.function != kNoFunction)
      functions.push_back(FunctionRow(report, node.function, labels[node.function]));
    if (is_new && node.function == kNoFunction) functions.push_back(RowOfUnknownCode(report));
    nodes.push_back({ParentOf(node.parent), row->second, node.self_ns, node.calls});
  }
  Json skipped = Json::array();
  for (const SkippedFunction& function : profile.skipped) {
    skipped.push_back({{"name", function.name},
                       {"module", std::string(FileName(profile.modules[function.module].path))},
                       {"reason", function.reason}});
  }
  Json data = {
      {"summary", DescribeRun(report)},
      {"started",
       FormatUtc(profile.run.started_unix_ns + static_cast<int64_t>(profile.run.offset_ns), 0)},
      {"host", profile.run.host},
      {"lost", profile.losses.total()},
      {"notes", NotesOnReport(profile, report.figures())}};
  ASSIGN_OR_RETURN(Details slowest, SlowestCalls(ReportRows(profile, {.limit = kSlowestCalls}),
                                                 input.calls, {}, kSlowestOfEach));
  data["slowest"] = std::move(slowest.rows);
  data["functions"] = std::move(functions);
  data["nodes"] = std::move(nodes);
  data["skipped"] = std::move(skipped);
  return sink(Page("profile", TitleOf(profile.run), std::move(data)));
}

std::string ComparisonAsHtml(const Comparison& comparison) {
  Json data = ComparisonAsJson(comparison);
  Json names = Json::array();
  Json nodes = Json::array();
  absl::flat_hash_map<std::string, size_t> indexes;
  for (const PairedStack& stack : comparison.stacks) {
    const auto [index, is_new] = indexes.try_emplace(stack.name, indexes.size());
    if (is_new) names.push_back({stack.name, BriefName(stack.name)});
    nodes.push_back({ParentOf(stack.parent), index->second, std::llround(stack.self_ns[kBase]),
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
  Json names = Json::array();
  absl::flat_hash_map<std::string, size_t> indexes;
  const auto shorten = [&](Json& stack) {
    if (stack.is_array() && stack.empty()) stack.push_back(std::string(kUnknownCode));
    for (Json& frame : stack) {
      const auto [index, is_new] = indexes.try_emplace(frame.get<std::string>(), indexes.size());
      if (is_new) names.push_back({index->first, BriefName(index->first)});
      frame = index->second;
    }
  };
  for (Json& site : data["sites"]) {
    for (const char* unused : {"sizes", "lifetimes_ns", "quality", "source"}) site.erase(unused);
    shorten(site["stack"]);
  }
  for (Json& found : data["duplicates"]) shorten(found["stack"]);
  for (Json& error : data["errors"]) {
    for (const char* stack : {"stack", "allocated_at", "freed_at"}) shorten(error[stack]);
  }
  data["names"] = std::move(names);
  data["summary"] = DescribeHeap(report.figures);
  data["mark"] = std::string(MarkOf(report.figures.main().quality));
  return Page("heap", "The heap of " + TitleOf(report.profile.run), std::move(data));
}

std::string CommitsAsHtml(const CommitSeries& series) {
  return Page("history", "History of the workload " + series.workload, CommitsAsJson(series));
}

std::string TrendAsHtml(const Trend& trend, size_t limit) {
  Trend shown = trend;
  for (FunctionTrend& function : shown.functions) {
    function.name = BriefName(function.name);
    function.inlined_in = BriefName(function.inlined_in);
  }
  return Page("trend", trend.title, TrendAsJson(shown, limit));
}

}  // namespace tracer
