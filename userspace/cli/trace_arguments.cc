#include "cli/trace_arguments.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "cli/console.h"
#include "record/recording.h"
#include "report/notes.h"
#include "report/rows.h"

namespace tracer {

std::string TracePath(const Arguments& arguments) {
  return arguments.words.empty() ? RecordOptions().output : arguments.words[0];
}

absl::Status CheckPatterns(const std::vector<std::string>& patterns, const Profile& profile) {
  for (const std::string& pattern : patterns) {
    std::vector<std::string> names;
    const bool matches = std::ranges::any_of(profile.functions, [&](const FunctionInfo& function) {
      const std::vector<std::string> spellings = SpellingsOf(function);
      names.push_back(spellings.back());
      return MatchesAny(pattern, spellings);
    });
    if (matches) continue;
    const std::vector<std::string> near =
        NearNames(absl::StrReplaceAll(pattern, {{"*", ""}}), names);
    return absl::NotFoundError(absl::StrCat("-f '", pattern, "' matches no traced function; ",
                                            near.empty()
                                                ? "'tracer report --all' lists them"
                                                : absl::StrCat("did you mean ", near[0], "?")));
  }
  return absl::OkStatus();
}

void WarnOfGaps(const Profile& profile) {
  for (const std::string& note : NotesOnGaps(profile)) PrintWarning(note);
}

}  // namespace tracer
