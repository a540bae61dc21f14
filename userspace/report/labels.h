#pragma once

#include <string>
#include <vector>

#include "profile/figures.h"
#include "profile/profile.h"

namespace tracer {

// By FunctionId, for each function that was called: the shortest form of its name that tells it
// from the others.
std::vector<std::string> ShortLabels(const Profile& profile, const ProfileFigures& figures);

// "file.c:12", without folders; empty if the line is not known.
std::string ShortSource(absl::string_view file, uint32_t line);

}  // namespace tracer
