#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/run_summary.h"

namespace tracer {

// If so, a function that one side lacks may have run there all the same.
bool SelectDifferently(absl::Span<const RunSummary> base, absl::Span<const RunSummary> target);

// What makes these runs a poor match: other recording options or machines, and runs gone wrong.
// Also other arguments, unless they were `alternated`, for which the user gave both commands.
std::vector<std::string> WarningsOnSettings(absl::Span<const RunSummary> base,
                                            absl::Span<const RunSummary> target, bool alternated);

}  // namespace tracer
