#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "report/report.h"

namespace tracer {
namespace {

enum class Format { kText, kJson, kCsv };

absl::StatusOr<Details> DetailsOf(const ReportRows& rows, const StoredCalls& calls,
                                  const TextStyle& style, Format format) {
  const View view = rows.options().view;
  if (view == View::kSlowest) return SlowestCalls(rows, calls, style);
  if (view == View::kWaits) return RankedWaits(rows, style, format == Format::kText);
  if (view == View::kValues) return FrequentValues(rows, calls, style);
  if (view == View::kHistogram) return Histograms(rows, style);
  if (view == View::kCallers) return CallersOfFunctions(rows, style);
  if (view == View::kProcessTree) return ProcessTree(rows, style);
  return view == View::kGraph ? CallGraphBlocks(rows, style) : Details();
}

class ReportCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "report",
            .usage = "tracer report [OPTIONS] [TRACE]",
            .summary = "Show the profile in a trace file."};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = {
        {"--view", "VIEW",
         "flat (the default), tree, callers, graph, slowest, waits, histogram, values, lines, "
         "threads, "
         "processes, commands or process-tree",
         SetChoice<View>(options_.view, {{"flat", View::kFlat},
                                         {"tree", View::kTree},
                                         {"callers", View::kCallers},
                                         {"graph", View::kGraph},
                                         {"slowest", View::kSlowest},
                                         {"waits", View::kWaits},
                                         {"histogram", View::kHistogram},
                                         {"values", View::kValues},
                                         {"lines", View::kLines},
                                         {"threads", View::kThreads},
                                         {"processes", View::kProcesses},
                                         {"commands", View::kCommands},
                                         {"process-tree", View::kProcessTree}})},
        {"--format", "FORMAT", "text (the default), json or csv",
         SetChoice<Format>(
             format_, {{"text", Format::kText}, {"json", Format::kJson}, {"csv", Format::kCsv}})},
        {"--sort", "KEY",
         "cpu (the default in text), self (in JSON and CSV), exclusive, inclusive, calls, name, "
         "p50, p99 or max",
         SetChoice<SortKey>(options_.sort, {{"self", SortKey::kSelf},
                                            {"cpu", SortKey::kCpu},
                                            {"exclusive", SortKey::kExclusive},
                                            {"inclusive", SortKey::kInclusive},
                                            {"calls", SortKey::kCalls},
                                            {"name", SortKey::kName},
                                            {"p50", SortKey::kP50},
                                            {"p99", SortKey::kP99},
                                            {"max", SortKey::kMax}})},
        {"--limit", "N",
         "At most N rows (all), calls (10), waits (10), histograms (10) or values (5); 0 for all, "
         "or for the "
         "1,000 slowest calls",
         SetCount(options_.limit, 0)},
        {"-f,--function", "GLOB",
         "Only these functions; in the tree, with their callers; among waits, on their stack",
         AppendText(options_.patterns)},
        {"--uncalled", "", "Also list the functions that were never called",
         SetFlag(options_.with_uncalled)},
        OutputOption(path_),
    };
    std::ranges::move(ThreadFilterOptions(filter_), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (options_.limit == 0U) options_.limit = SIZE_MAX;
    if (format_ != Format::kText) {
      // Programs depend on these orders: by self_ns, and by cpu_self_ns.
      if (!options_.sort && options_.view == View::kFlat) options_.sort = SortKey::kSelf;
      if (options_.sort == SortKey::kCpu) options_.sort = SortKey::kSamples;
    } else if (options_.sort == SortKey::kInclusive ||
               (!options_.sort && options_.view == View::kGraph)) {
      options_.sort = SortKey::kInclusiveOrTotal;
    }
    const std::string trace_path = TracePath(arguments);
    RETURN_IF_ERROR(CheckIsNotInput(path_, {trace_path}));
    ASSIGN_OR_RETURN(const Trace trace, ReadPartOfTrace(trace_path, filter_));
    RETURN_IF_ERROR(CheckPatterns(options_.patterns, trace.profile));
    const ReportRows rows(trace.profile, options_);
    const TextStyle style = StyleFor(path_);
    ASSIGN_OR_RETURN(
        const Details details,
        DetailsOf(rows, StoredCalls(trace_path, trace.profile, filter_), style, format_));
    if (format_ == Format::kText) RETURN_IF_ERROR(PrintTo(path_, TextReport(rows, style, details)));
    if (format_ == Format::kJson) RETURN_IF_ERROR(PrintTo(path_, JsonReport(rows, details)));
    if (format_ == Format::kCsv) RETURN_IF_ERROR(PrintTo(path_, CsvReport(rows, details)));
    RETURN_IF_ERROR(trace.damage);
    if (format_ == Format::kCsv) WarnOfOmissions(trace.profile);
    return 0;
  }

 private:
  ReportOptions options_;
  ThreadFilter filter_;
  std::string path_;
  Format format_ = Format::kText;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace tracer
