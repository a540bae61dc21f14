// What the commands that read a trace share.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"
#include "profile/profile.h"
#include "profile/thread_filter.h"
#include "tracefile/reader.h"

namespace tracer {

std::string TracePath(const Arguments& arguments);

// Of several, where a folder stands for the runs in it.
absl::StatusOr<std::vector<std::string>> FilesNamedBy(const Arguments& arguments);
absl::Status CheckIsNotInput(const std::string& output, const std::vector<std::string>& inputs);

std::vector<Option> ThreadFilterOptions(ThreadFilter& filter);

// Fails if the filter is not empty and no thread of the profile matches it.
absl::Status CheckFilter(const ThreadFilter& filter, const Profile& profile);

absl::StatusOr<Trace> ReadPartOfTrace(const std::string& path, const ThreadFilter& filter);

// Fails, with near names, if a pattern matches no function of the profile.
absl::Status CheckPatterns(const std::vector<std::string>& patterns, const Profile& profile);

// For formats that have no place for such notes.
void WarnOfOmissions(const Profile& profile);

}  // namespace tracer
