#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"

namespace tracer {

// Applies the options among `words` and runs the command, or prints its help.
absl::StatusOr<int> ParseAndRun(Command& command, std::vector<std::string> words);

}  // namespace tracer
