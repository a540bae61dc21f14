// What all ways of starting a program share.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tracer {

// As shells have them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
int ShellExitCode(int wait_status);

// The result points into `strings`.
std::vector<char*> NullTerminated(std::vector<std::string>& strings);

absl::Status ExplainFailedExec(const std::string& program, int error);

}  // namespace tracer
