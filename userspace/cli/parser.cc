#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "cli/console.h"

namespace tracer {
namespace {

std::string Help(const Command::Description& description, const std::vector<Option>& options) {
  std::string help = absl::StrCat(description.summary, "\n\nUsage: ", description.usage, "\n",
                                  description.examples.empty() ? "" : "\nExamples:\n");
  for (const auto& [command, effect] : description.examples)
    absl::StrAppend(&help, "  ", command, "\n      ", effect, "\n");
  absl::string_view group;
  for (const Option& option : InHelpOrder(options)) {
    if (std::exchange(group, option.group) != option.group)
      absl::StrAppend(&help, "\n", group, ":\n");
    const std::string names =
        absl::StrCat(absl::StartsWith(option.names, "--") ? "    " : "",
                     absl::StrReplaceAll(option.names, {{",", ", "}}), " ", option.value_name);
    constexpr int kNamesWidth = 30;
    constexpr int kHelpWidth = 47;
    const std::string indent = "\n" + std::string(kNamesWidth + 3, ' ');
    absl::StrAppendFormat(&help, "  %-*s %s\n", kNamesWidth, names,
                          absl::StrReplaceAll(Wrap(option.help, kHelpWidth), {{"\n  ", indent}}));
  }
  return help;
}

absl::Status UnknownOption(const std::string& word, const std::vector<Option>& options,
                           absl::string_view see_help) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const Option& option : options) names.push_back(option.LongName());
  return absl::InvalidArgumentError(absl::StrCat(
      word, " is no option; ", Suggest(word.substr(0, word.find('=')), names, see_help)));
}

}  // namespace

absl::StatusOr<int> ParseAndRun(Command& command, std::vector<std::string> words) {
  const Command::Description description = command.Describe();
  const std::string see_help = absl::StrCat("see 'tracer ", description.name, " --help'");
  const std::vector<Option> options = command.Options();

  // Words are taken as extras, because a positional argument such as "[1,2]" would be split up.
  CLI::App app;
  app.allow_extras()->prefix_command(description.takes_command);
  std::vector<const CLI::Option*> parsed;
  for (const Option& option : options) {
    CLI::Option* added = option.value_name.empty()
                             ? app.add_flag(option.names)->disable_flag_override()
                             : app.add_option(option.names);
    parsed.push_back(added->take_all());
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    RETURN_IF_ERROR(Print(Help(description, options)));
    return 0;
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(absl::StrCat(error.what(), "; ", see_help));
  }

  Arguments arguments;
  bool options_ended = false;
  for (const std::string& word : app.remaining()) {
    if (!options_ended && word == "--") {
      options_ended = true;
      continue;
    }
    if (!options_ended && absl::StartsWith(word, "-"))
      return UnknownOption(word, options, see_help);
    if (!description.takes_command && arguments.words.size() == description.max_words) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", word, "' is one word too many; ", see_help));
    }
    arguments.words.push_back(word);
    options_ended |= description.takes_command;
  }
  for (size_t i = 0; i < options.size(); ++i) {
    const std::string name = options[i].LongName();
    for (const std::string& value : parsed[i]->results()) {
      if (const absl::Status set = options[i].set(value); !set.ok()) return WithContext(set, name);
      if (options[i].Has(kSecret)) continue;
      arguments.options.push_back(options[i].value_name.empty() ? name
                                                                : absl::StrCat(name, "=", value));
    }
  }
  return command.Run(arguments);
}

}  // namespace tracer
