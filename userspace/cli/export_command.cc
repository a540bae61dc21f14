#include <unistd.h>

#include "base/files.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/trace_arguments.h"
#include "export/exports.h"
#include "history/git.h"
#include "os/user_files.h"
#include "report/notes.h"

namespace tracer {
namespace {

struct ExportFormat {
  const char* name;
  const char* extension;  // That stands for it in -o.
  absl::Status (*write)(const ExportInput&, const Sink&);
  bool is_of_calls = false;
  bool is_binary = false;
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"html", ".html", ExportHtml},
    {"flamegraph", ".svg", ExportFlameGraph},
    {"folded", ".folded", ExportFolded},
    {"perfetto", ".pftrace", ExportPerfetto, true, true},
    {"chrome", ".json", ExportChrome, true},
    {"pprof", ".pprof", ExportPprof, false, true},
    {"callgrind", ".callgrind", ExportCallgrind},
    {"perun", ".perf", ExportPerun, true},
});

class ExportCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "export",
            .usage = "tracer export [OPTIONS] [TRACE] --format FORMAT -o FILE",
            .summary = "Write a trace as a web page, or in another tool's format."};
  }

  std::vector<Option> Options() override {
    std::vector<std::pair<std::string, const ExportFormat*>> formats;
    formats.reserve(kExportFormats.size());
    for (const ExportFormat& format : kExportFormats) formats.emplace_back(format.name, &format);
    return Joined(
        {{{"--format", "FORMAT",
           "html, flamegraph, folded, perfetto, chrome, pprof, callgrind or perun. Without it, by "
           "the extension of FILE",
           SetChoice(format_, formats)},
          OutputOption(path_),
          {"--from", "TIME", "Only calls from this long after the start, such as 1.5s",
           SetParsed(range_.from_ns, ParseDurationNs)},
          {"--to", "TIME", "Only calls until then", SetParsed(range_.to_ns, ParseDurationNs)},
          {"--weight", "WHAT",
           "For flamegraph, folded and pprof: time; event, the default after --sample-event; or "
           "off-cpu, the time in waits",
           SetChoice<Weight>(
               weight_,
               {{"time", Weight::kTime}, {"event", Weight::kEvent}, {"off-cpu", Weight::kOffCpu}})},
          {"--no-waits", "", "For perfetto and chrome: leave the waits out",
           SetFlag(shows_waits_, false)},
          {"--commit", "REVISION", "For perun: the commit that was traced (HEAD)",
           SetText(commit_)}},
         ThreadFilterOptions(filter_)});
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    const std::string trace_path = TracePath(arguments);
    RETURN_IF_ERROR(CheckOptions(trace_path));
    // Totals are narrowed by adding up the calls again. The calls themselves are just filtered.
    ASSIGN_OR_RETURN(const Trace trace, format_->is_of_calls
                                            ? ReadTrace(trace_path)
                                            : ReadPartOfTrace(trace_path, filter_));
    RETURN_IF_ERROR(trace.damage);
    RETURN_IF_ERROR(CheckFilter(filter_, trace.profile));
    const ReportRows report(trace.profile, {});
    StoredCalls calls(trace_path, trace.profile, filter_, range_);
    const bool has_event = !trace.profile.samples.event.name.empty();
    ExportInput input{.report = report,
                      .calls = calls,
                      .weight = weight_.value_or(has_event ? Weight::kEvent : Weight::kTime),
                      .shows_waits = shows_waits_};
    if (input.weight == Weight::kOffCpu && !trace.profile.samples.waits.were_recorded)
      return absl::NotFoundError("the trace has no waits; record without --no-waits");
    if (input.weight == Weight::kEvent && !has_event)
      return absl::NotFoundError(
          "the trace has no samples of an event; record with --sample-event");
    if (format_->write == ExportPerun) {
      ASSIGN_OR_RETURN(input.commit, FindCommit());
    }
    const bool shows_events =
        format_->write != ExportPerun && !trace.profile.measured.events.empty();
    if (format_->is_of_calls && !shows_events) RETURN_IF_ERROR(CheckHasCalls(calls));
    {
      ProgressBar bar;
      calls.OnProgress([&bar](double share) { bar.Show(share); });
      RETURN_IF_ERROR(Write(input));
    }
    if (format_->write != ExportHtml) WarnOfOmissions(trace.profile);
    if (const auto note = NoteOnUnstoredCalls(trace.profile.run); note && format_->is_of_calls)
      PrintWarning(*note);
    return 0;
  }

 private:
  absl::Status CheckOptions(const std::string& trace_path) {
    for (const ExportFormat& format : kExportFormats) {
      if (format_ == nullptr && path_.ends_with(format.extension)) format_ = &format;
    }
    if (format_ == nullptr)
      return absl::InvalidArgumentError(
          "give a format, as in 'tracer export --format html -o report.html'");
    if (range_.from_ns >= range_.to_ns)
      return absl::InvalidArgumentError("the range is empty; --to must be later than --from");
    if (!range_.is_whole() && !format_->is_of_calls) {
      return absl::InvalidArgumentError(
          "--from and --to are for perfetto, chrome and perun; the others hold totals");
    }
    if (weight_ == Weight::kOffCpu && format_->write != ExportFlameGraph &&
        format_->write != ExportFolded && format_->write != ExportPprof)
      return absl::InvalidArgumentError("--weight off-cpu is for flamegraph, folded and pprof");
    if (path_.empty() && format_->is_binary && isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError("this format is not for a terminal; name a file with -o");
    }
    return CheckIsNotInput(path_, {trace_path});
  }

  static absl::Status CheckHasCalls(const StoredCalls& calls) {
    const absl::Status found = calls.ForEachBatch([](absl::Span<const Call> some) {
      return some.empty() ? absl::OkStatus() : absl::CancelledError();
    });
    if (!found.ok()) return absl::IsCancelled(found) ? absl::OkStatus() : found;
    return absl::NotFoundError(
        !calls.range().is_whole()
            ? "no stored call lies in that range; times count from the start of the run"
            : "this format needs single calls, and the trace has none; record with probes, and "
              "without --no-events");
  }

  absl::StatusOr<std::string> FindCommit() const {
    const absl::StatusOr<Git> git = Git::Open();
    absl::StatusOr<std::string> commit =
        git.ok() ? git->CommitOf(commit_.empty() ? "HEAD" : commit_) : git.status();
    if (commit.ok() || (git.ok() && !commit_.empty())) return commit;
    if (commit_.empty())
      PrintWarning("there is no commit here, so 'origin' is empty; give one with --commit");
    return commit_;
  }

  absl::Status Write(const ExportInput& input) const {
    if (path_.empty()) return format_->write(input, Print);
    return UserFiles().CreateOutput(path_, [&](UniqueFd file) {
      return format_->write(input, [&](absl::string_view bytes) {
        const absl::Status written = WriteAll(file.get(), bytes);
        return written.ok() ? written : WithContext(written, path_);
      });
    });
  }

  const ExportFormat* format_ = nullptr;
  std::string path_;
  std::string commit_;
  std::optional<Weight> weight_;
  bool shows_waits_ = true;
  TimeRange range_;
  ThreadFilter filter_;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace tracer
