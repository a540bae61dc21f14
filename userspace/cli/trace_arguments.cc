#include "cli/trace_arguments.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "analysis/run_files.h"
#include "base/text.h"
#include "cli/console.h"
#include "record/recording.h"
#include "report/notes.h"
#include "report/rows.h"

namespace tracer {

std::string TracePath(const Arguments& arguments) {
  return arguments.words.empty() ? OutputOptions().path : arguments.words[0];
}

absl::StatusOr<std::vector<std::string>> FilesNamedBy(const Arguments& arguments) {
  return FilesOfAllRuns(arguments.words.empty() ? std::vector{TracePath(arguments)}
                                                : arguments.words);
}

absl::Status CheckIsNotInput(const std::string& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code ignored; std::filesystem::equivalent(output, input, ignored)) {
      return absl::InvalidArgumentError(
          absl::StrCat("-o would replace ", input, ", which is being read; choose another path"));
    }
  }
  return absl::OkStatus();
}

std::vector<Option> ThreadFilterOptions(ThreadFilter& filter) {
  return {
      {"-p,--pid", "PID[,PID]", "Only these processes", AppendIds(filter.pids)},
      {"--tid", "TID[,TID]", "Only these threads", AppendIds(filter.tids)},
      {"--comm", "GLOB", "Only processes with this command name", AppendText(filter.commands)},
  };
}

absl::Status CheckFilter(const ThreadFilter& filter, const Profile& profile) {
  const auto matches = [&filter](const auto& task) { return filter.Matches(task); };
  if (filter.empty() || std::ranges::any_of(profile.threads, matches) ||
      std::ranges::any_of(profile.processes, matches))
    return absl::OkStatus();
  return absl::NotFoundError(
      "no traced thread matches --pid, --tid and --comm; 'tracer report --view threads' lists "
      "them");
}

absl::StatusOr<Trace> ReadPartOfTrace(const std::string& path, const ThreadFilter& filter) {
  if (filter.empty()) return ReadTrace(path);
  FilteredProfile part(filter);
  const auto add = [&part](const Profile& so_far, absl::Span<const Call> calls) {
    part.AddCalls(so_far, calls);
    return absl::OkStatus();
  };
  const auto add_incidents = [&part](const Profile& so_far, const Incidents& incidents) {
    part.AddIncidents(so_far, incidents);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(Trace trace, ReadTrace(path, add, add_incidents));
  RETURN_IF_ERROR(CheckFilter(filter, trace.profile));
  trace.profile = part.Take(std::move(trace.profile));
  return trace;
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
    return absl::NotFoundError(
        absl::StrCat("-f '", pattern, "' matches no traced function; ",
                     Suggest(absl::StrReplaceAll(pattern, {{"*", ""}}), names,
                             "'tracer report --uncalled' lists them")));
  }
  return absl::OkStatus();
}

void WarnOfOmissions(const Profile& profile) {
  for (const std::string& note : NotesOnOmissions(profile)) PrintWarning(note);
}

}  // namespace tracer
