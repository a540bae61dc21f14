// Which runs `history check` compares, and how it answers `git bisect`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/comparison.h"
#include "history/history.h"

namespace tracer {

struct HistoryCheck {
  std::string workload;
  std::string commit;  // The one to check; empty for the working tree.
  std::string base;    // Where the search for a base starts: see History::FindBase.
  // Traces, folders of them, or one trend. With none, what is stored at the commit is checked, or
  // else `usual_trace`.
  std::vector<std::string> paths;
  std::string usual_trace;
  ComparisonOptions comparison;
};

// Nothing if there is no base.
absl::StatusOr<std::optional<Comparison>> CompareWithBase(const History& history,
                                                          const HistoryCheck& check);

// During a bisection, an error or a noisy result becomes "skip this commit", since git would take
// any other failure to mean that the commit is bad.
absl::StatusOr<int> ExitCodeForGit(const History& history, absl::StatusOr<int> exit_code);

}  // namespace tracer
