// A debugger saves the byte under each breakpoint that it sets, and puts it back as it leaves.
// Where that byte was one of our breakpoints, and we have left first, the target then dies of it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

// As DescribeProcess gives it. strace, `tracer` and the program itself set no breakpoints, and do
// not count.
std::optional<std::string> DebuggerOf(pid_t pid);

// Links that keep breakpoints in a file for as long as they are open.
struct PinnedFile {
  UniqueFd file;
  std::vector<std::pair<uint64_t, std::string>> probed_code;  // By offset, as it was when probed.
  std::vector<UniqueFd> links;

  // If so, its links would plant breakpoints in other code when it is loaded again. The file's
  // times do not tell, since `touch` changes them too.
  bool WasRewritten() const;
};

// Starts a keeper: a process that keeps the links open until the result is closed, even by our
// death, and then until `pid` has no debugger.
absl::StatusOr<UniqueFd> KeepUntilDebuggerLeaves(pid_t pid, std::vector<PinnedFile> files);
bool IsKeeper(pid_t pid);

}  // namespace tracer
