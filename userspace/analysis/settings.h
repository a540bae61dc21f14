#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/run_summary.h"

namespace tracer {

// What makes these runs a poor match: other recording options or machines, and runs gone wrong.
std::vector<std::string> WarningsOnSettings(absl::Span<const RunSummary> base,
                                            absl::Span<const RunSummary> target);

}  // namespace tracer
