#include "cli/completion.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tracer {
namespace {

using Candidates = std::map<std::string, std::string>;

std::string Listed(const Candidates& candidates, const std::string& typed) {
  std::string lines;
  for (const auto& [word, help] : candidates) {
    if (word.starts_with(typed)) absl::StrAppend(&lines, word, "\t", help, "\n");
  }
  return lines;
}

// The words that may follow `group`, which is empty or such as "history ".
Candidates Subcommands(const std::vector<std::unique_ptr<Command>>& commands,
                       const std::string& group) {
  Candidates candidates;
  for (const auto& command : commands) {
    const Command::Description description = command->Describe();
    absl::string_view name = description.name;
    if (absl::ConsumePrefix(&name, group))
      candidates.emplace(name.substr(0, name.find(' ')), description.summary);
  }
  return candidates;
}

std::string ValuesOf(const Option& option, const std::string& typed) {
  const auto* choices = option.set.target<ChoiceSetter>();
  if (choices == nullptr) return ":files\n";
  Candidates candidates;
  for (const std::string& name : choices->names) candidates[name];
  return Listed(candidates, typed);
}

std::string CompleteArguments(Command& command, const std::vector<std::string>& words,
                              const std::string& typed) {
  const std::vector<Option> options = command.Options();
  const bool takes_command = command.Describe().takes_command;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--")
      return takes_command && i + 1 == words.size() ? ":commands\n" : ":files\n";
    if (takes_command && !words[i].starts_with('-')) return ":files\n";
    const auto option = std::ranges::find_if(options, [&word = words[i]](const Option& known) {
      return word == known.LongName() || known.names.starts_with(word + ",");
    });
    if (option != options.end() && !option->value_name.empty() && ++i == words.size())
      return ValuesOf(*option, typed);
  }
  if (!typed.starts_with('-')) return takes_command ? ":commands\n" : ":files\n";
  Candidates candidates = {{"--help", "List the options"}};
  for (const Option& option : options) candidates[option.LongName()] = option.help;
  return Listed(candidates, typed);
}

}  // namespace

std::string Complete(const std::vector<std::unique_ptr<Command>>& commands,
                     std::vector<std::string> words) {
  if (words.empty()) return "";
  const std::string typed = words.back();
  words.pop_back();
  if (words.size() <= 1) {
    std::string lines = Listed(Subcommands(commands, words.empty() ? "" : words[0] + " "), typed);
    if (!lines.empty()) return lines;
  }
  return CompleteArguments(TakeCommand(commands, words), words, typed);
}

}  // namespace tracer
