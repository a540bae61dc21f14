#include "cli/command.h"

#include "absl/strings/str_join.h"

namespace tracer {

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {MakeRecordCommand, MakeTopCommand, MakeListCommand, MakeReportCommand, MakeDumpCommand,
        MakeExportCommand, MakeMergeCommand, MakeDiffCommand, MakeCompareCommand,
        MakeHistoryAddCommand, MakeHistoryLogCommand, MakeHistoryCheckCommand, MakeTrendCommand,
        MakePathsCommand, MakeAdviseCommand, MakeRunCommand, MakeDoctorCommand}) {
    commands.push_back(make());
  }
  return commands;
}

Command* FindCommand(const std::vector<std::unique_ptr<Command>>& commands,
                     absl::string_view name) {
  for (const auto& command : commands) {
    if (command->Describe().name == name) return command.get();
  }
  return nullptr;
}

std::vector<Option> Joined(std::vector<std::vector<Option>> lists) {
  std::vector<Option> all;
  for (std::vector<Option>& list : lists) std::ranges::move(list, std::back_inserter(all));
  return all;
}

Setter SetFlag(bool& flag, bool value) {
  return [&flag, value](const std::string& /*text*/) {
    flag = value;
    return absl::OkStatus();
  };
}

Setter SetText(std::string& text) {
  return [&text](const std::string& value) {
    text = value;
    return absl::OkStatus();
  };
}

Setter AppendText(std::vector<std::string>& texts) {
  return [&texts](const std::string& value) {
    texts.push_back(value);
    return absl::OkStatus();
  };
}

absl::Status UnknownChoice(absl::string_view text, const std::vector<std::string>& choices) {
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not known; choose from ", absl::StrJoin(choices, ", ")));
}

Option TextOrJsonOption(bool& json) {
  return {"--format", "FORMAT", "text (the default) or json",
          SetChoice<bool>(json, {{"text", false}, {"json", true}})};
}

Option OutputOption(std::string& path) {
  return {"-o,--output", "FILE", "Write to this file", SetText(path)};
}

}  // namespace tracer
