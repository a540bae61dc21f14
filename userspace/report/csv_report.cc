#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "report/report.h"

namespace tracer {
namespace {

// RFC 4180. A leading apostrophe keeps a spreadsheet from taking a name for a formula.
std::string Text(absl::string_view text) {
  std::string field = Printable(text);
  if (!field.empty() && absl::StrContains("=+-@", field[0])) field.insert(0, 1, '\'');
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

std::string Number(const std::optional<uint64_t>& value) {
  return value ? absl::StrCat(*value) : "";
}

constexpr absl::string_view kFunctionTitles =
    "name,module,offset,calls,timed_calls,inclusive_ns,exclusive_ns,inclusive_quality,"
    "exclusive_quality,calls_quality,source_file,source_line";

std::string FunctionFields(const Profile& profile, FunctionId id, const Figures& figures) {
  const FunctionInfo& function = profile.functions[id];
  return absl::StrCat(
      Text(function.name), ",", Text(profile.modules[function.module].path), ",",
      function.file_offset, ",",
      function.unprobed ? "," : absl::StrCat(figures.calls, ",", figures.timed_calls), ",",
      Number(figures.inclusive.ns), ",", Number(figures.exclusive.ns), ",",
      NameOf(figures.inclusive.quality), ",", NameOf(figures.exclusive.quality), ",",
      NameOf(figures.calls_quality), ",", Text(function.source_file), ",",
      function.source_line == 0 ? "" : Number(function.source_line));
}

std::string Flat(const ReportRows& report) {
  std::string csv = absl::StrCat(
      kFunctionTitles, ",state,self_ns,cpu_self_ns,waiting_ns,raw_inclusive_ns,raw_exclusive_ns");
  for (const auto& [name, member] : kLatencyFields) absl::StrAppend(&csv, ",", name);
  csv +=
      ",cpu_ns,cpu_inclusive_ns,blocked_ns,runnable_ns,self_quality,cpu_quality,"
      "percentiles_quality,max_quality,too_short\n";
  for (const FunctionId id : report.Functions().rows) {
    const FunctionFigures& figures = report.Of(id);
    const Figures& raw = report.raw_figures().functions[id];
    const Latencies latencies = report.LatenciesOf(id).value_or(Latencies());
    const bool is_split = figures.waits && report.profile().run.splits_waiting;
    const Pauses waits = figures.waits.value_or(Pauses());
    std::vector<std::string> fields = {FunctionFields(report.profile(), id, figures),
                                       StateOf(report.profile().functions[id]),
                                       Number(figures.self.ns),
                                       Number(figures.sampled_ns),
                                       figures.waits ? Number(waits.waiting_ns()) : "",
                                       Number(raw.inclusive.ns),
                                       Number(raw.exclusive.ns)};
    for (const auto& [name, member] : kLatencyFields)
      fields.push_back(Number((latencies.*member).ns));
    fields.insert(fields.end(), {Number(figures.cpu.ns), Number(figures.total_cpu.ns),
                                 is_split ? Number(waits.blocked_ns) : "",
                                 is_split ? Number(waits.runnable_ns) : ""});
    for (const Time& time : {figures.self, figures.cpu, latencies.p99, latencies.max})
      fields.emplace_back(time.ns ? NameOf(time.quality) : "");
    fields.emplace_back(figures.inclusive.too_short ? "true" : "false");
    csv += absl::StrJoin(fields, ",") + "\n";
  }
  return csv;
}

std::string Tree(const ReportRows& report) {
  std::string csv = absl::StrCat("id,parent_id,depth,", kFunctionTitles, "\n");
  for (const TreeRow& row : report.Tree().rows) {
    absl::StrAppend(&csv, row.context, ",",
                    row.level == 0 ? "" : Number(report.profile().contexts[row.context].parent),
                    ",", row.beyond_cap ? "" : Number(row.level + 1), ",",
                    FunctionFields(report.profile(), row.function, row.figures), "\n");
  }
  return csv;
}

std::string Lines(const ReportRows& report) {
  std::string csv = "name,inlined,source_file,source_line,cpu_self_ns\n";
  for (const LineSamples& line : report.Lines().rows) {
    absl::StrAppend(&csv, Text(report.profile().functions[line.function].name), ",",
                    Text(line.inlined), ",", Text(line.file), ",", line.line, ",",
                    line.count * report.profile().samples.period_ns, "\n");
  }
  return csv;
}

std::string Threads(const ReportRows& report) {
  std::string csv = absl::StrCat("pid,tid,thread,command,", kFunctionTitles, "\n");
  for (const ThreadListing& listing : report.Threads()) {
    for (const auto& [function, figures] : listing.functions.rows) {
      absl::StrAppend(&csv, Number(listing.pid), ",", Number(listing.tid), ",",
                      listing.tid ? Text(listing.name) : "", ",", Text(listing.command), ",",
                      FunctionFields(report.profile(), function, figures), "\n");
    }
  }
  return csv;
}

std::string Rows(const Details& details) {
  std::string csv = absl::StrJoin(details.csv_columns, ",") + "\n";
  for (const Json& row : details.rows) {
    std::vector<std::string> fields;
    for (const std::string& column : details.csv_columns) {
      const Json value = row.value(column, Json());
      fields.push_back(value.is_string()       ? Text(value.get<std::string>())
                       : value.is_null()       ? ""
                       : value.is_structured() ? Text(JsonLine(value))
                                               : value.dump());
    }
    csv += absl::StrJoin(fields, ",") + "\n";
  }
  return csv;
}

}  // namespace

std::string CsvReport(const ReportRows& report, const Details& details) {
  if (!details.csv_columns.empty()) return Rows(details);
  if (report.options().view == View::kTree) return Tree(report);
  if (report.options().view == View::kLines) return Lines(report);
  if (report.options().splits_by_thread()) return Threads(report);
  return Flat(report);
}

}  // namespace tracer
