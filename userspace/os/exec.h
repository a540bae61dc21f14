// What all ways of starting a program share.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace tracer {

// As shells have them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// The descriptors that become a program's input, output and errors.
using Streams = std::array<int, 3>;
constexpr Streams kInheritedStreams = {0, 1, 2};

// The result points into `strings`.
std::vector<char*> NullTerminated(std::vector<std::string>& strings);

// Searches the PATH of `environment`. For use after a fork; it returns only if it fails.
void Exec(const std::vector<char*>& arguments, std::vector<char*>& environment);

absl::Status ExplainFailedExec(const std::string& program, int error);

}  // namespace tracer
