#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/recording_options.h"
#include "record/recording.h"
#include "report/report.h"

namespace tracer {
namespace {

constexpr size_t kSummaryRows = 15;

class RecordCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "record",
            .usage = "sudo tracer [record] [OPTIONS] [--] COMMAND [ARGUMENTS]",
            .summary = "Run a command and trace its functions.",
            .takes_command = true,
            .error_exit_code = kExitRecordError};
  }

  std::vector<Option> Options() override {
    std::vector<Option> options = RecordingOptions(options_);
    options.push_back({"-q,--quiet", "", "Print only warnings and errors", SetFlag(quiet_)});
    return options;
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty()) {
      return absl::InvalidArgumentError("no command to trace; give one, as in 'sudo tracer ./app'");
    }
    options_.command = arguments.words;
    options_.as_given = arguments.options;
    ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, Recording::Start(options_));
    for (const std::string& warning : recording->warnings()) PrintWarning(warning);

    const absl::Status status = recording->Run();
    if (recording->wrote_output()) PrintSummary(recording->profile(), status.ok());
    if (recording->command_is_running() && !quiet_) {
      PrintMessage("recording has stopped; waiting for the command, which runs on untraced");
    }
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
