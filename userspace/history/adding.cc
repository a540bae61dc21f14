#include "history/adding.h"

#include "analysis/run_files.h"
#include "base/status.h"
#include "tracefile/reader.h"

namespace tracer {
namespace {

absl::StatusOr<std::vector<Profile>> ReadCompleteRuns(const std::vector<std::string>& files,
                                                      std::set<std::string>& warnings) {
  std::vector<Profile> profiles;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(profiles.emplace_back(), ReadWholeProfile(file));
    if (const int status = profiles.back().run.exit_code.value_or(0); status != 0) {
      warnings.insert(absl::StrCat("the run in ", file, " ended with status ", status,
                                   ", so it may have done less work"));
    }
    if (profiles.back().run.complete) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(file, " is incomplete, and would mislead as a base; record it again"));
  }
  return profiles;
}

}  // namespace

absl::StatusOr<Addition> AddToHistory(const History& history, const std::string& workload,
                                      const Revision& revision,
                                      const std::vector<std::string>& files) {
  ASSIGN_OR_RETURN(const std::optional<Trend> trend, ReadTrendFile(files[0]));
  Addition added{.is_trend = trend && files.size() == 1};
  if (added.is_trend) {
    RETURN_IF_ERROR(history.AddTrend(workload, revision, *trend));
  } else {
    ASSIGN_OR_RETURN(const std::vector<Profile> profiles, ReadCompleteRuns(files, added.warnings));
    for (const Profile& profile : profiles) {
      ASSIGN_OR_RETURN(const auto more, history.Add(workload, revision, profile));
      added.warnings.insert(more.begin(), more.end());
    }
  }
  if (revision.dirty) {
    added.warnings.emplace(
        "tracked files have changes, so this is marked dirty and is never a base");
  }
  return added;
}

}  // namespace tracer
