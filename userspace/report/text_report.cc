#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "report/blocked_functions.h"
#include "report/labels.h"
#include "report/notes.h"
#include "report/report.h"

namespace tracer {
namespace {

constexpr size_t kMostWaits = 5;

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

  std::string Write(const Details& details) {
    WriteHeading();
    text_ += details.text;
    marks_ = details.marks;
    if (!details.legend.empty()) legend_.push_back(details.legend);
    const View view = report_.options().view;
    if (view == View::kFlat && !profile_.samples.event.name.empty()) WriteEvents();
    if (view == View::kFlat) {
      WriteFlat();
      WriteSpans();
      WriteUsdtHits();
    }
    if (view == View::kLines) WriteLines();
    if (report_.options().splits_by_thread()) WriteThreads();
    WriteFootnotes();
    return std::move(text_);
  }

 private:
  std::string Cell(const Time& time) { return marks_.Show(time); }

  Time Sampled(uint64_t count) const {
    return {count * profile_.samples.period_ns, Quality::kEstimate};
  }

  std::string Share(const Time& time) const {
    return Share(time, std::max(report_.figures().total_ns, report_.figures().total_self_ns));
  }

  static std::string Share(const Time& time, uint64_t total_ns) {
    return time.ns ? FormatShare(*time.ns, total_ns) : "-";
  }

  std::string Calls(const Figures& figures) {
    return marks_.ShowCount(figures.calls, figures.calls_quality);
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

  std::vector<std::string> TimesAndCalls(FunctionId id) {
    const FunctionInfo& function = profile_.functions[id];
    const Figures& figures = report_.Of(id);
    const std::optional<Latencies>& latencies = report_.LatenciesOf(id);
    const bool timed = KeptItsProbes(function);
    const auto time = [&](const Time& value) { return timed ? Cell(value) : "-"; };
    const auto latency = [&](Time Latencies::*member) {
      return latencies ? time(*latencies.*member) : "-";
    };
    return {Cell(report_.InclusiveOrTotal(id)),
            time(figures.exclusive),
            function.unprobed ? "-" : Calls(figures),
            latency(&Latencies::p50),
            latency(&Latencies::p99),
            latency(&Latencies::max)};
  }

  void WriteEvents() {
    constexpr size_t kUsualRows = 10;
    std::vector<FunctionId> ids;
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
      if (report_.IsWanted(id) && report_.Of(id).events > 0) ids.push_back(id);
    }
    std::ranges::stable_sort(ids, std::greater(),
                             [this](FunctionId id) { return report_.Of(id).events; });
    const size_t beyond_limit = Minus(ids.size(), report_.options().limit.value_or(kUsualRows));
    ids.resize(ids.size() - beyond_limit);
    const std::string& name = profile_.samples.event.name;
    Table table({{Printable(name)},
                 {"%", false, 1},
                 {"Inclusive"},
                 {"Function", true},
                 {"Module", true, 2}});
    for (const FunctionId id : ids) {
      const FunctionFigures& figures = report_.Of(id);
      table.AddRow({marks_.ShowCount(figures.events, Quality::kEstimate),
                    FormatShare(figures.events, report_.figures().total_events),
                    marks_.ShowCount(figures.inclusive_events, Quality::kEstimate), Label(id),
                    std::string(FileName(profile_.modules[profile_.functions[id].module].path))});
    }
    WriteTable(table, ids.size(), beyond_limit, "function");
    if (report_.figures().total_events == 0)
      text_ += "\n" + style_.Paragraph("No " + name + " occurred.");
  }

  void WriteFlat() {
    Listing<FunctionId> listing = report_.Functions();
    std::erase_if(listing.rows, [this](FunctionId id) { return profile_.functions[id].is_span(); });
    const ProfileFigures& all = report_.figures();
    const bool by_self = report_.options().sort == SortKey::kSelf;
    const uint64_t total_ns = by_self ? all.total_self_ns : all.total_cpu_ns;
    const bool many_modules = std::ranges::any_of(listing.rows, [&](FunctionId id) {
      return profile_.functions[id].module != profile_.functions[listing.rows[0]].module;
    });
    const bool has_lines = std::ranges::any_of(
        listing.rows, [&](FunctionId id) { return profile_.functions[id].source_line > 0; });
    // The column that the rows are sorted by always stays.
    const auto unless_sorted_by = [this](SortKey key, int dispensable) {
      return report_.options().sort == key ? 0 : dispensable;
    };
    std::vector<Table::Column> columns = {
        {by_self ? "Self" : "CPU"},
        {"%", false, 1},
        {"Inclusive"},
        {"Exclusive", false, unless_sorted_by(SortKey::kExclusive, 3)},
        {"Calls"},
        {"p50", false, unless_sorted_by(SortKey::kP50, 4)},
        {"p99", false, unless_sorted_by(SortKey::kP99, 5)},
        {"Max", false, unless_sorted_by(SortKey::kMax, 7)},
        {"Function", true}};
    // Those after Inclusive need probes.
    const bool has_probes = profile_.CountProbed() > 0;
    if (!has_probes) columns.erase(columns.begin() + 3, columns.end() - 1);
    if (many_modules) columns.push_back({"Module", true, 2});
    if (has_lines) columns.push_back({"Source", true, 6});
    Table table(std::move(columns));
    for (const FunctionId id : listing.rows) {
      const FunctionInfo& function = profile_.functions[id];
      const Time& ranked = by_self ? report_.Of(id).self : report_.Of(id).cpu;
      std::vector<std::string> cells = {Cell(ranked), Share(ranked, total_ns)};
      std::ranges::move(TimesAndCalls(id), std::back_inserter(cells));
      cells.resize(has_probes ? cells.size() : 3);
      cells.push_back(Label(id));
      if (many_modules) cells.emplace_back(FileName(profile_.modules[function.module].path));
      if (has_lines) cells.push_back(ShortSource(function.source_file, function.source_line));
      table.AddRow(std::move(cells));
    }
    WriteTable(table, listing.rows.size(), listing.beyond_limit, "function");
    if (const Time rest{all.unattributed_ns, Quality::kEstimate}; rest.ns > 0U) {
      text_ += style_.Paragraph(absl::StrCat(Cell(rest), " (", Share(rest, total_ns),
                                             ") unattributed: in code with no name"));
    }
    if (listing.rows.empty()) return;
    WriteWaits();
    legend_.push_back(absl::StrCat(by_self ? "Self is CPU plus blocked time."
                                   : profile_.samples.period_ns > 0
                                       ? "CPU is in a function's own code."
                                       : "CPU takes in unprobed callees.",
                                   has_probes ? " Inclusive and Exclusive are wall-clock times."
                                              : " Inclusive adds that of its callees."));
  }

  void WriteSpans() {
    Table table({{"Time"},
                 {"Waiting", false, 1},
                 {"Calls"},
                 {"p50"},
                 {"p99", false, 2},
                 {"Max"},
                 {"Span", true}});
    size_t rows = 0;
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
      if (!profile_.functions[id].is_span() || !report_.IsWanted(id)) continue;
      std::vector<std::string> cells = TimesAndCalls(id);
      cells[1] = report_.Of(id).waits ? FormatDuration(report_.Of(id).waits->waiting_ns()) : "-";
      cells.push_back(Label(id));
      table.AddRow(std::move(cells));
      ++rows;
    }
    WriteTable(table, rows, 0, "span");
  }

  void WriteUsdtHits() {
    const auto counts = report_.EventCounts();
    std::vector<std::pair<std::string, std::pair<uint64_t, Quality>>> ranked(counts.begin(),
                                                                             counts.end());
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const auto& entry) { return entry.second; });
    const size_t rows = std::min(ranked.size(), report_.options().limit.value_or(SIZE_MAX));
    Table table({{"Hits"}, {"USDT probe", true}});
    for (const auto& [name, hits] : absl::MakeSpan(ranked).first(rows))
      table.AddRow({marks_.ShowCount(hits.first, hits.second), name});
    WriteTable(table, rows, ranked.size() - rows, "probe");
  }

  void WriteWaits() {
    BlockedFunctions waits = RankBlockedFunctions(report_);
    std::vector<BlockedFunction>& listed = waits.of_working_threads;
    const size_t beyond_limit = Minus(listed.size(), kMostWaits);
    listed.resize(listed.size() - beyond_limit);
    Table table({{"Blocked"}, {"Calls"}, {"Function", true}});
    for (const auto& [id, blocked] : listed)
      table.AddRow({Cell(blocked), Calls(report_.Of(id)), Label(id)});
    WriteTable(table, listed.size(), beyond_limit, "function");
    if (waits.of_idle_threads.empty()) return;
    std::vector<std::string> names;
    Time idle;
    for (const auto& [id, blocked] : waits.of_idle_threads) {
      idle.Add(blocked);
      if (blocked.ns >= waits.of_idle_threads[0].blocked.ns.value_or(0) / 100)
        names.push_back(Label(id));
    }
    const std::string line =
        Printable(absl::StrCat(Counted(waits.idle_threads, "thread"), " idle throughout (",
                               Cell(idle), "), in ", FirstFew(std::move(names))));
    absl::StrAppend(&text_, listed.empty() ? "\n" : "",
                    style_.width ? Elide(line, *style_.width) : line, "\n");
  }

  void WriteLines() {
    const Listing<LineSamples> listing = report_.Lines();
    uint64_t sampled_ns = Sampled(profile_.samples.unattributed).ns.value_or(0);
    for (const FunctionFigures& figures : report_.figures().functions)
      sampled_ns += figures.sampled_ns.value_or(0);
    Table table(
        {{"CPU"}, {"%", false, 1}, {"Source", true}, {"Function", true}, {"Inlined", true, 2}});
    for (const LineSamples& line : listing.rows) {
      table.AddRow({Cell(Sampled(line.count)), Share(Sampled(line.count), sampled_ns),
                    ShortSource(line.file, line.line), Label(line.function),
                    WithoutParameters(line.inlined)});
    }
    WriteTable(table, listing.rows.size(), listing.beyond_limit, "line");
    if (listing.rows.empty())
      legend_.emplace_back(
          "No clock sample has a source line; that needs DWARF, from -g or a debug file.");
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
    std::vector<std::string> notes = NotesOnReport(profile_, report_.figures());
    if (shared_out_) {
      notes.emplace_back(
          "Only calls that were recorded have a known thread. The rest are shared out like them, "
          "so a thread with few calls may be missing.");
    }
    if (const std::string marks = marks_.Legend(); !marks.empty()) legend_.push_back(marks);
    if (!notes.empty() || !legend_.empty()) text_ += "\n";
    for (const std::string& line : legend_) text_ += style_.Paragraph(line);
    for (const std::string& note : notes) text_ += style_.Warning(style_.Paragraph(note));
  }

  const ReportRows& report_;
  const Profile& profile_;
  const TextStyle& style_;
  const std::vector<std::string> labels_;
  Marks marks_;
  std::vector<std::string> legend_;
  bool shared_out_ = false;
  std::string text_;
};

}  // namespace

std::string TextReport(const ReportRows& report, const TextStyle& style, const Details& details) {
  // JSON and CSV have a tree of their own, so no caller needs these details.
  const bool is_tree = report.options().view == View::kTree;
  return TextWriter(report, style).Write(is_tree ? CallTreeAsText(report, style) : details);
}

}  // namespace tracer
