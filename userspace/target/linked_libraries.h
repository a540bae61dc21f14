#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "binary/module.h"
#include "os/user.h"

namespace tracer {

// The paths of the libraries that would be loaded with this file, if `user` ran it.
absl::StatusOr<std::vector<std::string>> LinkedLibraries(const Module& module,
                                                         const std::optional<User>& user);

}  // namespace tracer
