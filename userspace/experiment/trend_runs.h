// The runs that a trend is fitted to.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/trend.h"
#include "experiment/child_recorder.h"
#include "experiment/sizes.h"

namespace tracer {

struct TrendOptions {
  std::vector<std::string> command;
  uint32_t runs = 3;                        // At each size.
  uint64_t count_time_ns = 30'000'000'000;  // For counting the hot functions.
  bool is_exact = false;  // Nothing is throttled, so there is nothing more to count.
  bool counts_blocks = false;
  std::function<void(absl::string_view)> progress;
};

absl::StatusOr<Trend> MeasureTrend(const Variation& variation, const TrendOptions& options,
                                   ChildRecorder& recorder);

struct SizeArgument {
  std::string function;
  std::string argument;  // Its name, or its position from 1.
};

// From one run: the duration of single calls against one of their arguments.
absl::StatusOr<Trend> MeasureAgainstArgument(const SizeArgument& size, const TrendOptions& options,
                                             ChildRecorder& recorder);

}  // namespace tracer
