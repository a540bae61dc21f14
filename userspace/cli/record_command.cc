#include <unistd.h>

#include <filesystem>

#include "absl/time/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "export/prometheus.h"
#include "options/recording_table.h"
#include "os/user_files.h"
#include "record/recording.h"
#include "report/notes.h"
#include "report/report.h"

namespace tracer {
namespace {

constexpr size_t kSummaryRows = 15;

absl::StatusOr<std::string> ParseMetricsPath(const std::string& text) {
  if (!ParseCount(text.substr(text.rfind(':') + 1), 0).ok()) return text;
  return absl::InvalidArgumentError(
      "tracer opens no port; give a .prom file in the folder of node_exporter's textfile "
      "collector");
}

class RecordCommand : public Command {
 public:
  Description Describe() const override {
    return {
        .name = "record",
        .usage =
            "sudo tracer [record] [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
            "       sudo tracer record [OPTIONS] -p PID | --cgroup PATH | --unit NAME\n"
            "       sudo tracer record [OPTIONS] -a -m PATH",
        .summary = "Trace the functions of a command, or of what is running.",
        .examples = {{"sudo tracer ./app input.txt", "Run a command, and trace all its functions."},
                     {"sudo tracer -f 'parse*' -o parse.trace ./app",
                      "Trace only some functions, and name the trace file."},
                     {"sudo tracer -p 4711 -d 10s",
                      "Attach to a running process for ten seconds."}},
        .takes_command = true,
        .error_exit_code = kExitRecordError};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = RecordingOptions(options_);
    options.push_back(RecordingOption("--prometheus", SetParsed(metrics_path_, ParseMetricsPath)));
    options.push_back(RecordingOption("--prometheus-functions", SetCount(most_functions_, 1)));
    options.push_back(RecordingOption("--quiet", SetFlag(quiet_)));
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    options_.scope.command = arguments.words;
    options_.as_given = arguments.options;
    const auto progress = [this](absl::string_view message) {
      if (!quiet_) PrintMessage(message);
    };
    Messages messages{PrintWarning, progress};
    if (!metrics_path_.empty()) {
      RETURN_IF_ERROR(files_.CheckOutput(metrics_path_));
      metrics_.emplace(std::filesystem::path(metrics_path_).stem(), most_functions_);
      messages.interval = [this](const Profile& interval) {
        metrics_->Add(interval);
        WriteMetrics(true);
      };
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording,
                     Recording::Start(options_, messages));
    const absl::Status status = recording->Run();
    if (metrics_) WriteMetrics(false);
    if (recording->output() != nullptr)
      PrintSummary(recording->profile(), *recording->output(), status.ok());
    return ResultOfRecording(status, recording->WaitForCommand());
  }

 private:
  // A full disk must not end the recording, and may pass.
  void WriteMetrics(bool is_recording) {
    const absl::Status written = files_.WriteOutput(
        metrics_path_, metrics_->Render(absl::GetCurrentTimeNanos(), is_recording));
    if (std::exchange(metrics_were_written_, written.ok()) && !written.ok())
      PrintWarning(written.message());
  }

  void PrintSummary(const Profile& profile, const TraceOutput& output, bool succeeded) const {
    if (quiet_) {
      std::ranges::for_each(NotesOnLosses(profile.losses), PrintWarning);
      if (profile.gaps.total() > 0) PrintWarning(NoteOnArmingGaps(profile.gaps));
      if (!options_.arming.plan.selection.functions.empty())
        std::ranges::for_each(NotesOnSkipped(profile), PrintWarning);
      return;
    }
    const TextStyle style = TextStyle::For(STDERR_FILENO);
    PrintAside("\n" + TextReport(ReportRows(profile, {.limit = kSummaryRows}), style));
    if (!succeeded) return;
    if (!options_.arming.plan.snapshots.empty()) {
      const std::string newest = output.NewestSnapshot();
      return PrintAside("\n" + style.Paragraph(absl::StrCat(
                                   "Saved the totals in ", output.path(), ".",
                                   newest.empty() ? ""
                                                  : " Next: tracer report " + ShellWord(newest) +
                                                        " --view slowest")));
    }
    const bool usual = output.path() == OutputOptions().path;
    PrintAside("\n" +
               style.Paragraph(absl::StrCat(
                   "Saved ", output.path(),
                   output.file_count() > 1 ? absl::StrCat(", the last of ", output.file_count(),
                                                          " files, which 'tracer merge' joins")
                                           : "",
                   ". Next: tracer report ", usual ? "" : ShellWord(output.path()) + " ",
                   options_.arming.plan.spans.empty() ? "--view tree" : "--view slowest")));
  }

  RecordOptions options_;
  bool quiet_ = false;
  UserFiles files_;
  std::string metrics_path_;
  uint32_t most_functions_ = 100;
  std::optional<PrometheusMetrics> metrics_;
  bool metrics_were_written_ = true;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }

}  // namespace tracer
