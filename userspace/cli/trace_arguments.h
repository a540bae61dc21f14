// What the commands that read a trace share.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"
#include "profile/profile.h"

namespace tracer {

std::string TracePath(const Arguments& arguments);

// Fails, with near names, if a pattern matches no function of the profile.
absl::Status CheckPatterns(const std::vector<std::string>& patterns, const Profile& profile);

// For formats that have no place for such notes.
void WarnOfGaps(const Profile& profile);

}  // namespace tracer
