// The call trees of both sides of a comparison, as one.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/run_summary.h"

namespace tracer {

struct PairedStack {
  uint32_t parent = StackNode::kNoParent;  // A lower index.
  std::string name;
  std::array<double, 2> self_ns{};  // The mean over each side's runs.
};

// A JSON report has no tree, so there each function stands under its main caller.
std::vector<PairedStack> PairStacks(absl::Span<const RunSummary> base,
                                    absl::Span<const RunSummary> target);

}  // namespace tracer
