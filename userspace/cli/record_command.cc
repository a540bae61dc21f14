#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "record/recording.h"
#include "report/notes.h"
#include "report/report.h"

namespace tracer {
namespace {

constexpr size_t kSummaryRows = 15;

class RecordCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "record",
            .usage =
                "sudo tracer [record] [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
                "       sudo tracer record [OPTIONS] -p PID | --cgroup PATH | --unit NAME\n"
                "       sudo tracer record [OPTIONS] -a -m PATH",
            .summary = "Trace the functions of a command, or of what is running.",
            .takes_command = true,
            .error_exit_code = kExitRecordError};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = RecordingOptions(options_);
    options.push_back({"-q,--quiet", "", "Print only warnings and errors", SetFlag(quiet_)});
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    options_.scope.command = arguments.words;
    options_.as_given = arguments.options;
    const auto progress = [this](absl::string_view message) {
      if (!quiet_) PrintMessage(message);
    };
    ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording,
                     Recording::Start(options_, {PrintWarning, progress}));
    const absl::Status status = recording->Run();
    if (recording->wrote_output()) PrintSummary(recording->profile(), status.ok());
    const int exit_code = recording->WaitForCommand();
    RETURN_IF_ERROR(status);
    return exit_code;
  }

 private:
  void PrintSummary(const Profile& profile, bool succeeded) const {
    if (quiet_) {
      if (const uint64_t lost = profile.losses.total(); lost > 0) {
        PrintWarning(absl::StrCat("lost ", Counted(lost, "record"), "; 'tracer report' says why"));
      }
      if (profile.gaps.total() > 0) PrintWarning(NoteOnArmingGaps(profile.gaps));
      if (!profile.skipped.empty() && !options_.arming.plan.selection.functions.empty()) {
        PrintWarning(absl::StrCat("skipped ", Counted(profile.skipped.size(), "function"),
                                  " that -f selects; 'tracer report' says why"));
      }
      return;
    }
    const TextStyle style = TextStyle::For(STDERR_FILENO);
    PrintAside("\n" + TextReport(ReportRows(profile, {.limit = kSummaryRows}), style));
    if (!succeeded) return;
    const bool usual = options_.output == RecordOptions().output;
    PrintAside("\n" +
               style.Paragraph(absl::StrCat("Saved ", options_.output, ". Next: tracer report ",
                                            usual ? "" : options_.output + " ", "--view tree")));
  }

  RecordOptions options_;
  bool quiet_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }

}  // namespace tracer
