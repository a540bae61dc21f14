#include "cli/command.h"

#include "absl/strings/str_join.h"

namespace tracer {

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {MakeRecordCommand, MakeTopCommand, MakeListCommand, MakeReportCommand, MakeDumpCommand,
        MakeExportCommand, MakeMergeCommand, MakeDiffCommand, MakeCompareCommand,
        MakeHistoryAddCommand, MakeHistoryLogCommand, MakeHistoryCheckCommand, MakeTrendCommand,
        MakePathsCommand, MakeHeapCommand, MakeAdviseCommand, MakeRunCommand, MakeDoctorCommand}) {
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

Command& TakeCommand(const std::vector<std::unique_ptr<Command>>& commands,
                     std::vector<std::string>& words) {
  for (size_t count = std::min<size_t>(words.size(), 2); count > 0; --count) {
    Command* named =
        FindCommand(commands, absl::StrJoin(words.begin(), words.begin() + count, " "));
    if (named == nullptr) continue;
    words.erase(words.begin(), words.begin() + count);
    return *named;
  }
  return *commands[0];
}

std::vector<Option> Joined(std::vector<std::vector<Option>> lists) {
  std::vector<Option> all;
  for (std::vector<Option>& list : lists) std::ranges::move(list, std::back_inserter(all));
  return all;
}

std::vector<Option> InHelpOrder(std::vector<Option> options) {
  std::ranges::stable_sort(options, {}, &Option::rank);
  return options;
}

std::vector<Option> WithHelp(std::vector<Option> options, absl::string_view long_name,
                             std::string help) {
  std::ranges::find(options, long_name, &Option::LongName)->help = std::move(help);
  return options;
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

absl::Status ChoiceSetter::operator()(const std::string& text) const {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not known; choose from ", absl::StrJoin(names, ", ")));
  }
  choose(found - names.begin());
  return absl::OkStatus();
}

Option TextOrJsonOption(bool& json) {
  return {"--format", "FORMAT", "text (the default) or json",
          SetChoice<bool>(json, {{"text", false}, {"json", true}})};
}

Option OutputOption(std::string& path) {
  return {"-o,--output", "FILE", "Write to this file", SetText(path)};
}

}  // namespace tracer
