// Opening paths that a target or a stranger's file chooses, while we may be root.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace tracer {

// Finds a file without opening it: an open alone can block on a FIFO, or make a device act.
// Invalid, with errno set, if there is none.
UniqueFd Locate(const std::string& path);

// Opens what was located, for reading. InvalidArgument unless it is a regular file that contains
// data, which those in /proc and /sys do not.
absl::StatusOr<UniqueFd> OpenRegularFile(const UniqueFd& located, absl::string_view name);

// The root folder of a process, which may be a container's or a chroot's.
class RootFolder {
 public:
  explicit RootFolder(const std::string& path = "/");

  // From a path as /proc shows it to us, to the one that the process would use.
  std::string AsSeenInside(absl::string_view path) const;

  // No symbolic link, ".." or link in /proc leads out of the root.
  UniqueFd Locate(const std::string& path) const;

 private:
  UniqueFd folder_;
};

}  // namespace tracer
