#include "analysis/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>
#include <numeric>

namespace tracer {

double Mean(absl::Span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = static_cast<double>(values.size() - 1) * share;
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

double StandardDeviation(absl::Span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = Mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double Estimate::Margin(double risk) const {
  if (freedom <= 0) return std::numeric_limits<double>::infinity();
  return std::sqrt(variance) * quantile(complement(boost::math::students_t(freedom), risk / 2));
}

Estimate TrimmedMean(std::vector<double> values, double least_variance) {
  // Of five values, three would be too few to tell their spread.
  constexpr size_t kFewestToTrim = 6;
  std::ranges::sort(values);
  const size_t trimmed = values.size() < kFewestToTrim ? 0 : values.size() / 5;
  const auto all = static_cast<double>(values.size());
  const size_t kept = values.size() - 2 * trimmed;
  Estimate estimate{.value = Mean(absl::MakeSpan(values).subspan(trimmed, kept)),
                    .freedom = static_cast<double>(kept - 1)};
  if (kept < 2) return estimate;
  const double lowest = values[trimmed];
  const double highest = values[trimmed + kept - 1];
  for (double& value : values) value = std::clamp(value, lowest, highest);
  estimate.variance =
      std::max(std::pow(StandardDeviation(values), 2) * (all - 1) / (kept * estimate.freedom),
               least_variance / all);
  return estimate;
}

Estimate Difference(const Estimate& before, const Estimate& after) {
  Estimate difference{after.value - before.value, before.variance + after.variance,
                      std::min(before.freedom, after.freedom)};
  if (difference.freedom > 0 && difference.variance > 0) {
    difference.freedom = 1 / (std::pow(before.variance / difference.variance, 2) / before.freedom +
                              std::pow(after.variance / difference.variance, 2) / after.freedom);
  }
  return difference;
}

}  // namespace tracer
