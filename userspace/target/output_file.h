// Creating files on a user's behalf. Everything happens with that user's rights, and a symbolic
// link is never followed.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "target/user.h"

namespace tracer {

// Whether CreateOutput can be expected to work. Changes nothing.
absl::Status CheckOutput(const std::string& path, const std::optional<User>& user);

// Hands a new file to `begin`, and puts it at `path` only if that succeeds. A device or a pipe at
// `path` is handed over as it is.
absl::Status CreateOutput(const std::string& path, const std::optional<User>& user,
                          const std::function<absl::Status(UniqueFd)>& begin);

absl::Status WriteOutput(const std::string& path, const std::optional<User>& user,
                         absl::string_view content);

// With any that are missing above it. It may exist already.
absl::Status CreateFolder(const std::string& path, const std::optional<User>& user);

}  // namespace tracer
