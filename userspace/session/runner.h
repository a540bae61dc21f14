// Carrying out a session's steps.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "session/session.h"

namespace tracer {

enum class Result { kPassed, kFailed, kTooNoisy, kError, kNotRun };

struct StepOutcome {
  Result result = Result::kNotRun;
  uint64_t duration_ns = 0;
  std::vector<Finding> findings;
};

struct SessionOutcome {
  std::vector<StepOutcome> steps;  // One for each of the session's.
  absl::Status error;              // It ends the session, which a failed check does not.
  int exit_code = 0;
};

struct RunnerOptions {
  int output = 1;  // The descriptor for what the steps print.
  std::function<void(absl::string_view)> progress;
};

// Changes the current folder. When it returns, all that it started has ended.
absl::StatusOr<SessionOutcome> RunSession(const Session& session, const RunnerOptions& options);

}  // namespace tracer
