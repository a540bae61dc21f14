#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "os/user.h"

namespace tracer {

// The file system, with no more rights than the user has: the one behind sudo, or else whoever
// started us. An output is never written through a symbolic link.
class UserFiles {
 public:
  // Whether CreateOutput can be expected to work. Changes nothing.
  absl::Status CheckOutput(const std::string& path) const;

  // Hands a new file to `begin`, and puts it at `path` only if that succeeds. A device or a pipe at
  // `path` is handed over as it is.
  absl::Status CreateOutput(const std::string& path,
                            const std::function<absl::Status(UniqueFd)>& begin) const;

  absl::Status WriteOutput(const std::string& path, absl::string_view content) const;

  // With any that are missing above it. It may exist already.
  absl::Status CreateFolder(const std::string& path) const;

  // For any other work on files, such as reading or removing them.
  absl::Status Access(const std::function<absl::Status()>& action) const;
  // Likewise, for work that may be left undone.
  void TryAccess(const std::function<void()>& action) const;

 private:
  absl::Status AccessToWrite(const std::function<absl::Status()>& action) const;

  std::optional<User> user_ = SudoUser();
};

}  // namespace tracer
