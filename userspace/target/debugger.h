// A debugger saves the byte under each breakpoint that it sets, and puts it back as it leaves.
// Where that byte was one of our breakpoints, and we have left first, the target then dies of it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

// As "gdb (pid 7)". strace, `tracer` and the program itself set no breakpoints, and do not count.
std::optional<std::string> DebuggerOf(pid_t pid);

// Starts a process that keeps `links` open until the result is closed, even by our death, and then
// until `pid` has no debugger.
absl::StatusOr<UniqueFd> KeepUntilDebuggerLeaves(pid_t pid, const std::vector<UniqueFd>& links);

}  // namespace tracer
