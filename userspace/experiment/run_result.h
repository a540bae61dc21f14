// What a `tracer record` has to tell the tracer that started it. Its standard error is its
// command's too, so it writes JSON lines to a descriptor of their own: {"warning": TEXT} or
// {"error": TEXT}.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "os/child.h"

namespace tracer {

struct RunResult {
  std::vector<std::string> warnings;
  std::string error;  // Empty unless the recording itself failed.
};

// For the parent, before it starts the child. Returns the file that the child will write.
absl::StatusOr<UniqueFd> AskForRunResult(ChildOptions& child);
absl::StatusOr<RunResult> ReadRunResult(const UniqueFd& file);

// For the child.
class RunResultWriter {
 public:
  // Call it before any thread or program starts. No program then inherits the request.
  static RunResultWriter TakeFromEnvironment();

  // False if no parent asked, or the write failed.
  bool AddWarning(absl::string_view text) const { return Add("warning", text); }
  bool SetError(absl::string_view text) const { return Add("error", text); }

 private:
  bool Add(const char* kind, absl::string_view text) const;

  UniqueFd file_;
};

}  // namespace tracer
