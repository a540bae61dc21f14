// Commands and their options as plain data, apart from any parser.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/exit_codes.h"
#include "base/status.h"
#include "base/units.h"
#include "options/option.h"

namespace tracer {

struct Arguments {
  std::vector<std::string> words;    // What is no option.
  std::vector<std::string> options;  // Each use that is not secret, as "--name=value".
};

class Command {
 public:
  struct Description {
    std::string name;
    std::string usage;
    std::string summary;
    std::vector<std::pair<std::string, std::string>> examples;  // A command, and what it does.
    size_t max_words = 1;
    bool takes_command = false;  // Its first word ends the options.
    int error_exit_code = kExitError;
  };

  virtual ~Command() = default;

  virtual Description Describe() const = 0;
  // Their setters change this object.
  virtual std::vector<Option> Options() = 0;
  // Returns the exit status.
  virtual absl::StatusOr<int> Run(const Arguments& arguments) = 0;
};

std::unique_ptr<Command> MakeRecordCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeListCommand();
std::unique_ptr<Command> MakeDumpCommand();
std::unique_ptr<Command> MakeTopCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeMergeCommand();
std::unique_ptr<Command> MakeDiffCommand();
std::unique_ptr<Command> MakeCompareCommand();
std::unique_ptr<Command> MakeHistoryAddCommand();
std::unique_ptr<Command> MakeHistoryLogCommand();
std::unique_ptr<Command> MakeHistoryCheckCommand();
std::unique_ptr<Command> MakeTrendCommand();
std::unique_ptr<Command> MakePathsCommand();
std::unique_ptr<Command> MakeHeapCommand();
std::unique_ptr<Command> MakeAdviseCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeDoctorCommand();

// `record` first.
std::vector<std::unique_ptr<Command>> AllCommands();
// Null if none has that name.
Command* FindCommand(const std::vector<std::unique_ptr<Command>>& commands, absl::string_view name);
// The one that the first one or two words name, which are then removed; or else `record`.
Command& TakeCommand(const std::vector<std::unique_ptr<Command>>& commands,
                     std::vector<std::string>& words);

std::vector<Option> Joined(std::vector<std::vector<Option>> lists);
// The command's own options first, and then each group of the shared ones.
std::vector<Option> InHelpOrder(std::vector<Option> options);
// For a command in which one of the shared options has another default.
std::vector<Option> WithHelp(std::vector<Option> options, absl::string_view long_name,
                             std::string help);

Setter SetFlag(bool& flag, bool value = true);
Setter SetText(std::string& text);
Setter AppendText(std::vector<std::string>& texts);

template <typename Id>
Setter AppendIds(std::vector<Id>& ids) {
  return [&ids](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<uint32_t> more, ParseIds(text));
    ids.insert(ids.end(), more.begin(), more.end());
    return absl::OkStatus();
  };
}

// `parse` takes the text and returns a StatusOr.
template <typename Target, typename Parse>
Setter SetParsed(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(target, parse(text));
    return absl::OkStatus();
  };
}

template <typename Target>
Setter SetCount(Target& target, uint32_t least) {
  return SetParsed(target, [least](const std::string& text) { return ParseCount(text, least); });
}

// A Setter for one of a few words, which completion can ask for.
struct ChoiceSetter {
  std::vector<std::string> names;
  std::function<void(size_t index)> choose;

  absl::Status operator()(const std::string& text) const;
};

template <typename Value, typename Target>
Setter SetChoice(Target& target, const std::vector<std::pair<std::string, Value>>& choices) {
  ChoiceSetter setter{{}, [&target, choices](size_t index) { target = choices[index].second; }};
  for (const auto& [name, value] : choices) setter.names.push_back(name);
  return setter;
}

// --format, for the commands that print text or JSON.
Option TextOrJsonOption(bool& json);
// -o, for those that print to standard output without it.
Option OutputOption(std::string& path);

}  // namespace tracer
