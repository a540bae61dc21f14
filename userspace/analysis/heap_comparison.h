// Whether one run allocates more than another, and where.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analysis/comparison.h"
#include "profile/heap_figures.h"

namespace tracer {

// The arrays are by kBase and kTarget.
struct HeapChange {
  std::vector<std::string> stack;  // The outermost first. Empty for the whole heap.
  HeapFigure figure;
  std::array<uint64_t, 2> values{};
  bool is_regression = false;

  bool has_grown() const { return values[kTarget] > values[kBase]; }
};

struct HeapComparison {
  std::array<HeapTally, 2> totals;
  std::array<Quality, 2> qualities{};
  std::vector<HeapChange> changes;  // Those that count. Of the whole first, then the largest.
  Verdict verdict = Verdict::kNoRegression;
};

// Merged runs count as their mean.
absl::StatusOr<HeapComparison> CompareHeaps(const Profile& base, const Profile& target,
                                            const ComparisonOptions& options);

}  // namespace tracer
