#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/labels.h"
#include "report/notes.h"
#include "report/report.h"

namespace tracer {
namespace {

// By Quality.
constexpr std::array kMeaningsOfMarks = {
    "", "at least: some calls were not seen, or not to their end, as after a tail call",
    "at most: may hold time of callees that were throttled, or not seen whole", "an estimate"};

// Deeper rows give their depth as a number, to leave room for the name.
constexpr int kMostIndentedLevels = 12;

std::string HeadingOf(const ThreadListing& listing) {
  if (listing.tid) {
    return absl::StrCat("Thread ", *listing.tid, " (", listing.name, ") of process ", *listing.pid);
  }
  return listing.pid ? absl::StrCat("Process ", *listing.pid, " (", listing.name, ")")
                     : absl::StrCat("Command ", listing.name);
}

class TextWriter {
 public:
  TextWriter(const ReportRows& report, const TextStyle& style)
      : report_(report), profile_(report.profile()), style_(style), labels_(ShortLabels(report)) {}

  std::string Write(absl::string_view details) {
    WriteHeading();
    absl::StrAppend(&text_, details);
    const View view = report_.options().view;
    if (view == View::kFlat) WriteFlat();
    if (view == View::kTree) WriteTree();
    if (view == View::kLines) WriteLines();
    if (report_.options().splits_by_thread()) WriteThreads();
    WriteFootnotes();
    return std::move(text_);
  }

 private:
  std::string Marked(Quality quality, absl::string_view value) {
    if (quality != Quality::kExact) marks_used_.insert(quality);
    return absl::StrCat(MarkOf(quality), value);
  }

  std::string Cell(const Time& time) {
    return time.ns ? Marked(time.quality, FormatDuration(*time.ns)) : "-";
  }

  Time Sampled(uint64_t count) const {
    return {count * profile_.samples.period_ns, Quality::kEstimate};
  }

  std::string Share(const Time& time) const {
    return Share(time, std::max(report_.figures().total_ns, report_.total_self_ns()));
  }

  static std::string Share(const Time& time, uint64_t total_ns) {
    return time.ns ? FormatShare(*time.ns, total_ns) : "-";
  }

  std::string Calls(const Figures& figures) {
    return Marked(figures.calls_quality, FormatCount(figures.calls));
  }

  const std::string& Label(FunctionId id) const {
    return labels_[id].empty() ? profile_.functions[id].name : labels_[id];
  }

  void WriteHeading() {
    const std::string title = Printable(TitleOf(profile_.run));
    absl::StrAppend(&text_, style_.Bold(style_.width ? Elide(title, *style_.width) : title), "\n",
                    style_.Paragraph(DescribeRun(report_)));
  }

  void WriteTable(const Table& table, size_t rows, size_t beyond_limit, absl::string_view noun) {
    if (rows > 0) absl::StrAppend(&text_, "\n", table.Render(style_));
    if (beyond_limit > 0) {
      text_ += style_.Paragraph(
          absl::StrCat("… and ", Counted(beyond_limit, absl::StrCat("more ", noun))));
    }
  }

  void WriteFlat() {
    const Listing<FunctionId> listing = report_.Functions();
    const bool many_modules = std::ranges::any_of(listing.rows, [&](FunctionId id) {
      return profile_.functions[id].module != profile_.functions[listing.rows[0]].module;
    });
    // Without samples of other functions, self time is exclusive time.
    const bool joined = std::ranges::any_of(listing.rows, [&](FunctionId id) {
      return report_.SelfTimeOf(id).self.ns != report_.figures().functions[id].exclusive.ns;
    });
    std::vector<Table::Column> columns = {{joined ? "Self" : "Exclusive"},
                                          {"%", false, 1},
                                          {"Inclusive"},
                                          {"Calls"},
                                          {"Waiting", false, 2},
                                          {"p50", false, 4},
                                          {"p99", false, 5},
                                          {"Max", false, 7},
                                          {"Function", true}};
    if (joined) columns.insert(columns.begin() + 2, {"Exclusive", false, 1});
    const bool has_lines = std::ranges::any_of(
        listing.rows, [&](FunctionId id) { return profile_.functions[id].source_line > 0; });
    if (many_modules) columns.push_back({"Module", true, 3});
    if (has_lines) columns.push_back({"Source", true, 6});
    Table table(std::move(columns));
    for (const FunctionId id : listing.rows) {
      const Figures& figures = report_.figures().functions[id];
      const std::optional<Latencies>& latencies = report_.LatenciesOf(id);
      const auto latency = [&](uint64_t Latencies::*member) {
        return latencies && !profile_.functions[id].throttled_at_ns
                   ? FormatDuration(*latencies.*member)
                   : "-";
      };
      const Time& self = report_.SelfTimeOf(id).self;
      const FunctionInfo& function = profile_.functions[id];
      // The times of a function's first few calls would only mislead.
      const bool timed = !function.unprobed && !function.throttled_at_ns;
      const bool too_short = timed && report_.IsTooShortToTime(id);
      any_too_short_ |= too_short;
      const auto time = [&](const Time& value) {
        return timed ? (too_short ? "?" : "") + Cell(value) : "-";
      };
      std::vector<std::string> cells = {
          joined || !timed ? Cell(self) : time(self),
          Share(self, report_.total_self_ns()),
          time(figures.inclusive),
          function.unprobed ? "-" : Calls(figures),
          figures.waiting_ns > 0U ? FormatDuration(*figures.waiting_ns) : "-",
          latency(&Latencies::p50_ns),
          latency(&Latencies::p99_ns),
          latency(&Latencies::max_ns),
          Label(id)};
      if (joined) cells.insert(cells.begin() + 2, time(figures.exclusive));
      if (many_modules)
        cells.emplace_back(FileName(profile_.modules[profile_.functions[id].module].path));
      if (has_lines) cells.push_back(ShortSource(function.source_file, function.source_line));
      table.AddRow(std::move(cells));
    }
    WriteTable(table, listing.rows.size(), listing.beyond_limit, "function");
    if (const Time rest{report_.unattributed_ns(), Quality::kEstimate}; rest.ns > 0U) {
      text_ += style_.Paragraph(absl::StrCat(Cell(rest), " (", Share(rest, report_.total_self_ns()),
                                             ") unattributed: in code with no name"));
    }
    if (joined) {
      legend_.emplace_back(
          "Self is CPU time in a function's own code, plus waiting there or in callees without "
          "probes; --sort cpu leaves out waiting.");
    }
  }

  void WriteLines() {
    const Listing<LineSamples> listing = report_.Lines();
    Table table(
        {{"CPU"}, {"%", false, 1}, {"Source", true}, {"Function", true}, {"Inlined", true, 2}});
    for (const LineSamples& line : listing.rows) {
      table.AddRow({Cell(Sampled(line.count)), Share(Sampled(line.count), report_.total_self_ns()),
                    ShortSource(line.file, line.line), Label(line.function),
                    WithoutParameters(line.inlined)});
    }
    WriteTable(table, listing.rows.size(), listing.beyond_limit, "line");
    if (listing.rows.empty())
      legend_.emplace_back(
          "No clock sample has a source line; that needs DWARF, from -g or a debug file.");
  }

  // The few functions with a real share of the samples, as rows beneath their traced context.
  void AddSampledRows(Table& table, ContextId context, const std::string& indent) {
    constexpr uint64_t kLeastShare = 200;
    for (const ContextSamples& row : report_.SampledUnder(context)) {
      const Time time = Sampled(row.count);
      if (*time.ns * kLeastShare < report_.total_self_ns()) break;
      table.AddRow(
          {"-", Share(time), Cell(time), "-", absl::StrCat(indent, "· ", Label(row.function))});
      any_sampled_row_ = true;
    }
  }

  void WriteTree() {
    const Listing<TreeRow> listing = report_.Tree();
    Table table(
        {{"Inclusive"}, {"%", false, 1}, {"Exclusive", false, 2}, {"Calls"}, {"Function", true}});
    if (report_.options().patterns.empty()) AddSampledRows(table, kRootContext, "");
    std::vector<absl::string_view> guides;  // Those that continue past the rows above, by level.
    for (const TreeRow& row : listing.rows) {
      std::string name;
      guides.resize(std::max(row.level - 1, 0));
      if (row.level > 0) {
        const int shown = std::min(row.level, kMostIndentedLevels) - 1;
        absl::StrAppend(&name, absl::StrJoin(guides.begin(), guides.begin() + shown, ""),
                        row.last_child ? "└ " : "├ ");
        if (row.level > kMostIndentedLevels) absl::StrAppend(&name, "[", row.level + 1, "] ");
        guides.emplace_back(row.last_child ? "  " : "│ ");
      }
      absl::StrAppend(&name, row.beyond_cap ? "… " : "", Label(row.function),
                      row.figures.recursive_calls > 0 ? " (recursive)" : "");
      table.AddRow({Cell(row.figures.inclusive), Share(row.figures.inclusive),
                    Cell(row.figures.exclusive), Calls(row.figures), name});
      const size_t indent = std::min<size_t>(guides.size(), kMostIndentedLevels);
      AddSampledRows(table, row.context,
                     absl::StrJoin(guides.begin(), guides.begin() + indent, ""));
    }
    if (any_sampled_row_)
      legend_.emplace_back(
          "· CPU time from clock samples, outside the traced calls of that function: under the row "
          "above, or under none");
    WriteTable(table, listing.rows.size() + (any_sampled_row_ ? 1 : 0), listing.beyond_limit,
               "row");
  }

  void WriteThreads() {
    for (const ThreadListing& listing : report_.Threads()) {
      text_ +=
          "\n" + style_.Paragraph(absl::StrCat(
                     HeadingOf(listing), listing.host.empty() ? "" : " on " + listing.host, ": ",
                     Cell(listing.total.exclusive), " in ", Counted(listing.total.calls, "call")));
      shared_out_ |= listing.total.calls_quality == Quality::kEstimate;
      Table table({{"Exclusive"}, {"%", false, 1}, {"Inclusive"}, {"Calls"}, {"Function", true}});
      for (const auto& [function, figures] : listing.functions.rows) {
        table.AddRow({Cell(figures.exclusive), Share(figures.exclusive), Cell(figures.inclusive),
                      Calls(figures), Label(function)});
      }
      text_ += table.Render(style_);
      WriteTable(table, 0, listing.functions.beyond_limit, "function");
    }
  }

  void WriteFootnotes() {
    std::vector<std::string> notes = NotesOnGaps(profile_);
    if (shared_out_) {
      notes.emplace_back(
          "Only calls that were recorded have a known thread. The rest are shared out like them, "
          "so "
          "a thread with few calls may be missing.");
    }
    if (any_too_short_)
      legend_.emplace_back("? too short to time: the probes cost far more than its calls");
    if (!notes.empty() || !marks_used_.empty() || !legend_.empty()) text_ += "\n";
    for (const std::string& line : legend_) text_ += style_.Paragraph(line);
    for (const Quality quality : marks_used_) {
      text_ += style_.Paragraph(
          absl::StrCat(MarkOf(quality), " ", kMeaningsOfMarks[static_cast<size_t>(quality)]));
    }
    for (const std::string& note : notes) text_ += style_.Warning(style_.Paragraph(note));
  }

  const ReportRows& report_;
  const Profile& profile_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
  std::set<Quality> marks_used_;
  std::vector<std::string> legend_;
  bool shared_out_ = false;
  bool any_too_short_ = false;
  bool any_sampled_row_ = false;
  std::string text_;
};

}  // namespace

std::string TextReport(const ReportRows& report, const TextStyle& style,
                       absl::string_view details) {
  return TextWriter(report, style).Write(details);
}

}  // namespace tracer
