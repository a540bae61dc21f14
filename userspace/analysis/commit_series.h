// The time of functions from commit to commit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/comparison.h"

namespace tracer {

struct CommitRuns {
  std::string commit;
  bool dirty = false;
  std::string date;
  std::string subject;
  std::vector<RunSummary> runs;
  std::optional<Comparison> check;  // With its base, if that was asked for and there is one.
};

// Over the runs of one commit. Self time is the one measure that every kind of run has.
struct CommitPoint {
  uint64_t self_ns = 0;  // The median.
  uint64_t least_ns = 0;
  uint64_t most_ns = 0;
  CallCount calls;
};

struct FunctionSeries {
  std::string name;
  std::vector<std::optional<CommitPoint>> points;  // By commit; nothing where it was not seen.
};

struct CommitSeries {
  std::string workload;
  std::vector<CommitRuns> commits;  // Newest first.
  FunctionSeries whole;
  std::vector<FunctionSeries> functions;  // The most time first.
};

// With no patterns, it takes the functions with the most time, and those that fail a check.
absl::StatusOr<CommitSeries> FollowFunctions(std::vector<CommitRuns> commits,
                                             const std::vector<std::string>& patterns);

}  // namespace tracer
