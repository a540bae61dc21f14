// Estimates from a few noisy values.
#pragma once

#include <vector>

#include "absl/types/span.h"

namespace tracer {

// These need at least one value.
double Mean(absl::Span<const double> values);
// Interpolated at (n - 1) * share.
double Quantile(std::vector<double> values, double share);
inline double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

// With Bessel's correction; 0 for fewer than two values.
double StandardDeviation(absl::Span<const double> values);

struct Estimate {
  double value = 0;
  double variance = 0;  // Of the estimate, not of the values.
  double freedom = 0;

  // How far the truth may be from `value`, in all but `risk` of cases. Infinite with no freedom.
  double Margin(double risk) const;
};

// The mean without the highest and lowest fifth, so that a disturbed run does no harm. Its variance
// is Yuen's, and takes each value to vary by at least `least_variance`.
Estimate TrimmedMean(std::vector<double> values, double least_variance = 0);

// `after` less `before`, for independent estimates, with Welch's degrees of freedom.
Estimate Difference(const Estimate& before, const Estimate& after);

}  // namespace tracer
