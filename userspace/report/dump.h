#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "profile/incidents.h"
#include "profile/thread_filter.h"

namespace tracer {

// Formats calls and events as JSON Lines, a batch at a time.
class CallDumper {
 public:
  // With no patterns, every function is wanted.
  CallDumper(std::vector<std::string> patterns, ThreadFilter filter)
      : patterns_(std::move(patterns)), filter_(std::move(filter)) {}

  std::string Format(const Profile& profile, absl::Span<const Call> calls);
  std::string FormatEvents(const Profile& profile, const Incidents& incidents);

 private:
  const std::string& LineStart(const Profile& profile, FunctionId id);

  std::vector<std::string> patterns_;
  ThreadFilter filter_;
  std::vector<std::optional<std::string>> line_starts_;  // Empty for an unwanted function.
};

}  // namespace tracer
