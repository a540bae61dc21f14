#include <algorithm>
#include <cmath>

#include "analysis/methods.h"
#include "analysis/statistics.h"

namespace tracer {

std::vector<Label> LabelOutliers(absl::Span<const Delta> deltas) {
  // Iglewicz and Hoaglin's modified z-score, and Tukey's fences.
  constexpr double kMadsInDeviation = 0.6745;
  constexpr double kSevereScore = 3.5;
  constexpr double kFenceRanges = 1.5;
  if (deltas.empty()) return {};
  std::vector<double> all;
  for (const Delta& delta : deltas) all.push_back(delta.ns);
  const double median = Median(all);
  std::vector<double> distances = all;
  for (double& distance : distances) distance = std::abs(distance - median);
  const double mad = Median(distances);
  const double first = Quantile(all, 0.25);
  const double third = Quantile(all, 0.75);
  const auto is_severe = [&](double ns) {
    return kMadsInDeviation * std::abs(ns - median) > kSevereScore * mad;
  };
  const auto is_outside = [&](double ns) {
    const double reach = kFenceRanges * (third - first);
    return ns < first - reach || ns > third + reach;
  };
  std::erase_if(all, [&](double ns) { return is_severe(ns) || is_outside(ns); });
  const double deviation = StandardDeviation(all);

  std::vector<Label> labels;
  for (const auto& [ns, is_new] : deltas) {
    if (is_new) {
      labels.push_back(Label::kNotInBaseline);
    } else if (is_severe(ns)) {
      labels.push_back(ns > 0 ? Label::kSevereDegradation : Label::kSevereOptimization);
    } else if (is_outside(ns)) {
      labels.push_back(ns > 0 ? Label::kDegradation : Label::kOptimization);
    } else if (all.size() > 1 && std::abs(ns) > 2 * deviation) {
      labels.push_back(ns > 0 ? Label::kMaybeDegradation : Label::kMaybeOptimization);
    } else {
      labels.push_back(Label::kNoChange);
    }
  }
  return labels;
}

}  // namespace tracer
