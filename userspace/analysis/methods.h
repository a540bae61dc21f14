// The ways to tell a change in a function's time from noise.
#pragma once

#include <optional>
#include <vector>

#include "analysis/comparison.h"

namespace tracer {

// The least changes that count.
struct Floors {
  double threshold = 0;
  double absolute_ns = 0;

  double Of(const Shift& shift) const { return std::max(threshold * shift.base_ns, absolute_ns); }
  bool IsSlower(const Shift& shift) const {
    return shift.low_ns() > 0 && shift.delta_ns > Of(shift);
  }
  bool IsFaster(const Shift& shift) const {
    return shift.high_ns() < 0 && -shift.delta_ns > Of(shift);
  }
};

// The functions whose time shows how fast the machine was: those that changed as most did.
struct Yardstick {
  std::vector<size_t> functions;  // Empty if too few have time enough.
  double ratio = 1;               // Of their time in the target to that in the base.
};

Yardstick FindYardstick(const MatchedRuns& runs, double threshold);

// Perun's exclusive-time outliers. Takes each change of time; one that is new has no base.
struct Delta {
  double ns = 0;
  bool is_new = false;
};
std::vector<Label> LabelOutliers(absl::Span<const Delta> deltas);

// Confidence intervals from the variation between runs. `runs` must outlive it.
class IntervalEstimator {
 public:
  IntervalEstimator(const MatchedRuns& runs, const Yardstick& yardstick, const Floors& floors,
                    bool alternated);

  // As measured, for a question of its own rather than one among all functions.
  Shift Raw(const std::array<Series, 2>& sides) const;

  // With the machine's speed taken out, where that helps. The yardstick goes without `function`.
  Shift Adjusted(const std::array<Series, 2>& sides, bool sampled,
                 std::optional<size_t> function) const;

 private:
  double LeastVariance(bool sampled) const;
  Shift Unpaired(const std::array<Series, 2>& sides, bool sampled, double risk) const;
  Shift Narrowest(const std::array<Series, 2>& sides, bool sampled, double risk) const;

  const MatchedRuns& runs_;
  const Yardstick& yardstick_;
  const bool alternated_;
  double risk_;
};

}  // namespace tracer
