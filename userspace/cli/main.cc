#include <algorithm>
#include <array>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/completion.h"
#include "cli/console.h"
#include "cli/manual.h"
#include "cli/parser.h"
#include "os/signals.h"

namespace tracer {
namespace {

std::string ListCommands(absl::Span<const std::unique_ptr<Command>> commands,
                         absl::string_view prefix) {
  std::string text;
  for (const auto& command : commands) {
    const Command::Description description = command->Describe();
    if (absl::StartsWith(description.name, prefix))
      absl::StrAppendFormat(&text, "  %-13s %s\n", description.name, description.summary);
  }
  return text;
}

std::string Overview(absl::Span<const std::unique_ptr<Command>> commands) {
  return absl::StrCat(
      "tracer shows how often each function of a program ran, and for how long.\n\n"
      "Usage: sudo tracer [OPTIONS] [--] COMMAND [ARGUMENTS]   (short for 'record')\n"
      "       sudo tracer [OPTIONS] -p PID\n"
      "       tracer SUBCOMMAND [OPTIONS]\n\n",
      ListCommands(commands, ""),
      "\n'tracer SUBCOMMAND --help' lists the options, with defaults in parentheses.\n");
}

std::string HistoryOverview(absl::Span<const std::unique_ptr<Command>> commands) {
  return absl::StrCat(
      "Keep the results of runs with the commits of a git repository, and find the\n"
      "commit that made a function slower. The results are stored in the repository,\n"
      "apart from its branches.\n\n"
      "Usage: tracer history add | log | check [OPTIONS]\n\n",
      ListCommands(commands, "history "),
      "\nExamples:\n"
      "  sudo tracer ./app && tracer history add\n"
      "      Record a run, and store it at the current commit.\n"
      "  sudo tracer ./app && tracer history check\n"
      "      At a later commit, fail if a function has become slower.\n"
      "  tracer history log --format html -o history.html\n"
      "      Chart all commits, and mark those that made something slower.\n\n"
      "'tracer history add --help' lists the options, and so on for log and check.\n");
}

int Answer(const std::string& text) { return Print(text).ok() ? 0 : kExitError; }

int Main(std::vector<std::string> words) {
  UseUtf8();
  ConnectToParent();
  const std::vector<std::unique_ptr<Command>> commands = AllCommands();
  if (words.empty()) {
    PrintAside(Overview(commands));
    return kExitError;
  }
  if (words[0] == "help" && words.size() > 1) {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words[0] == "-h" || words[0] == "--help" || words[0] == "help") {
    return Answer(Overview(commands));
  }
  if (words[0] == "--version") return Answer("tracer " TRACER_VERSION "\n");

  // These two serve packaging/, and are no part of the interface.
  if (words[0] == "__manual") return Answer(ManualOf(commands));
  if (words[0] == "__complete") return Answer(Complete(commands, {words.begin() + 1, words.end()}));

  if (words[0] == "history") {
    const std::string action = words.size() > 1 ? words[1] : "";
    if (action == "-h" || action == "--help") return Answer(HistoryOverview(commands));
    if (FindCommand(commands, "history " + action) == nullptr) {
      PrintMessage("give one of 'history add', 'history log' and 'history check'");
      return kExitError;
    }
  }
  Command& command = TakeCommand(commands, words);
  absl::StatusOr<int> exit_code;
  try {
    exit_code = ParseAndRun(command, std::move(words));
  } catch (const std::exception& error) {
    // Our code throws nothing, but the standard library does when memory or threads run out.
    exit_code = absl::ResourceExhaustedError(
        absl::StrCat(error.what(), "; raise the limits on memory and threads, or select less"));
  }
  if (exit_code.ok()) return *exit_code;
  PrintError(exit_code.status().message());
  return ExitCodeOf(exit_code.status(), command.Describe().error_exit_code);
}

}  // namespace
}  // namespace tracer

int main(int argc, char** argv) {
  return tracer::DieIfInterrupted(tracer::Main({argv + 1, argv + argc}));
}
