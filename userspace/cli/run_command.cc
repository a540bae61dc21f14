#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/limits.h"
#include "cli/command.h"
#include "cli/console.h"
#include "os/user.h"
#include "session/loader.h"
#include "session/session_report.h"

namespace tracer {
namespace {

class RunCommand : public Command {
 public:
  Description Describe() const override {
    return {.name = "run",
            .usage =
                "sudo tracer run [OPTIONS] SESSION.toml\n\n"
                "The exit status is 1 if a check fails, and 3 if noise hides an answer.",
            .summary = "Carry out the steps in a session file."};
  }

  std::vector<Option> Options() override {
    return {
        {"--set", "KEY=VALUE",
         "Replace a variable, the values of a matrix axis, a recording option, or STEP.KEY",
         AppendText(settings_)},
        {"--dry-run", "", "Check the file and list its steps, but run nothing", SetFlag(dry_run_)},
        TextOrJsonOption(json_),
    };
  }

  absl::StatusOr<int> Run(const Arguments& arguments) override {
    if (arguments.words.empty()) {
      return absl::InvalidArgumentError(
          "give a session file, as in 'sudo tracer run session.toml'");
    }
    const std::string& path = arguments.words[0];
    // Errors quote the file, so a capability must not open it.
    absl::StatusOr<std::string> text;
    RETURN_IF_ERROR(RunAs(std::nullopt, [&] {
      text = ReadFile(path, kMostSessionBytes);
      return absl::OkStatus();
    }));
    if (!text.ok()) return WithRemedy(text.status(), "give a session file, or split a large one");
    const std::vector<std::unique_ptr<Command>> commands = AllCommands();
    const auto options_of = [&commands](const std::string& name) {
      return FindCommand(commands, name)->Options();
    };
    ASSIGN_OR_RETURN(const Session session, LoadSession(*text, path, settings_, options_of));
    std::ranges::for_each(session.warnings, PrintWarning);
    if (dry_run_) {
      RETURN_IF_ERROR(Print(json_ ? SessionAsJson(session, nullptr) : PlanAsText(session)));
      return 0;
    }
    ASSIGN_OR_RETURN(const SessionOutcome outcome,
                     RunSession(session, {json_ ? STDERR_FILENO : STDOUT_FILENO, PrintMessage}));
    RETURN_IF_ERROR(Print(json_ ? SessionAsJson(session, &outcome)
                                : OutcomeAsText(session, outcome, StyleFor(""))));
    RETURN_IF_ERROR(outcome.error);
    return outcome.exit_code;
  }

 private:
  std::vector<std::string> settings_;
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace tracer
