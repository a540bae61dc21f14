#pragma once

#include "analysis/comparison.h"
#include "analysis/trend.h"

namespace tracer {

// Whether some function's cost grows by a higher order than it did, or is higher at all sizes.
absl::StatusOr<Comparison> CompareOrders(const Trend& base, const Trend& target,
                                         const ComparisonOptions& options);

}  // namespace tracer
