#include "cli/manual.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tracer {
namespace {

// One line, which cannot be taken for a request.
std::string RoffLine(absl::string_view text) {
  return absl::StrCat(
      "\\&", absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", " "}}),
      "\n");
}

std::string UsageAsRoff(absl::string_view usage) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(usage, "\n\n");
  std::string text;
  for (const absl::string_view line : absl::StrSplit(parts.first, '\n'))
    absl::StrAppend(&text, ".B\n", RoffLine(absl::StripAsciiWhitespace(line)), ".br\n");
  return parts.second.empty() ? text : absl::StrCat(text, ".PP\n", RoffLine(parts.second));
}

}  // namespace

std::string ManualOf(const std::vector<std::unique_ptr<Command>>& commands) {
  std::set<std::pair<std::string, std::string>> of_record;
  std::string text;
  for (const auto& command : commands) {
    const Command::Description description = command->Describe();
    absl::StrAppend(&text, ".SS tracer ", description.name, "\n", RoffLine(description.summary),
                    ".PP\n", UsageAsRoff(description.usage));
    for (const auto& [example, effect] : description.examples)
      absl::StrAppend(&text, ".TP\n", RoffLine(example), RoffLine(effect));
    std::vector<std::string> shared;
    absl::string_view group;
    for (const Option& option : InHelpOrder(command->Options())) {
      if (command == commands[0]) {
        if (std::exchange(group, option.group) != option.group)
          absl::StrAppend(&text, ".PP\n.I ", RoffLine(group));
        of_record.emplace(option.names, option.help);
      } else if (of_record.contains({option.names, option.help})) {
        shared.push_back(option.LongName());
        continue;
      }
      absl::StrAppend(&text, ".TP\n.B ",
                      RoffLine(absl::StrCat(absl::StrReplaceAll(option.names, {{",", ", "}}), " ",
                                            option.value_name)),
                      RoffLine(option.help));
    }
    if (!shared.empty())
      absl::StrAppend(&text, ".PP\n",
                      RoffLine("As for record: " + absl::StrJoin(shared, ", ") + "."));
  }
  return text;
}

}  // namespace tracer
