// A debugger saves the byte under each breakpoint that it sets, and puts it back as it leaves.
// Where that byte was one of our breakpoints, and we have left first, the target then dies of it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "binary/elf_file.h"

namespace tracer {

// As DescribeProcess gives it. strace, `tracer` and the program itself set no breakpoints, and do
// not count.
std::optional<std::string> DebuggerOf(pid_t pid);

// Links that keep breakpoints in a file for as long as they are open.
struct PinnedFile {
  UniqueFd file;
  FileStamp stamp;
  std::vector<uint64_t> breakpoints;  // At their addresses in the process.
  std::vector<UniqueFd> links;

  // If so, its links would plant breakpoints in other code when it is loaded again. A new stamp
  // alone does not show that, since `touch` gives one too.
  bool WasRewritten(pid_t pid);
};

// Starts a keeper: a process that keeps the links open until the result is closed, even by our
// death, and then until `pid` has no debugger.
absl::StatusOr<UniqueFd> KeepUntilDebuggerLeaves(pid_t pid, std::vector<PinnedFile> files);
bool IsKeeper(pid_t pid);

}  // namespace tracer
