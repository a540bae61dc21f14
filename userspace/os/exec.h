// What all ways of starting a program share.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

// As shells have them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// The descriptors that become a program's input, output and errors.
using Streams = std::array<int, 3>;
constexpr Streams kInheritedStreams = {0, 1, 2};

struct Forked {
  pid_t pid = 0;
  UniqueFd failure;  // A pipe that the exec closes.

  // Waits until the child has run its program or ended. The errno, if it could not run it.
  std::optional<int> WaitForExecError() const;
};

// Searches the PATH of `environment`. `prepare` runs in the child, where it must not allocate, and
// fails by returning false with errno set.
absl::StatusOr<Forked> ForkAndExec(std::vector<std::string> command,
                                   std::vector<std::string> environment,
                                   const std::function<bool()>& prepare);

// Readable once the process has exited.
UniqueFd OpenPidFd(pid_t pid);

absl::Status ExplainFailedExec(const std::string& program, int error);

}  // namespace tracer
