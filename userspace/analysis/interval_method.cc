#include <algorithm>
#include <cmath>

#include "analysis/methods.h"
#include "analysis/statistics.h"

namespace tracer {
namespace {

// Of any interval missing the truth. Only half of that would be a false alarm.
constexpr double kRisk = 0.02;
// The total is asked about on top of that.
constexpr double kRiskOfTotal = 0.004;

}  // namespace

Yardstick FindYardstick(const MatchedRuns& runs, double threshold) {
  constexpr double kLeastShare = 0.01;
  constexpr size_t kFewest = 3;  // Of two functions, either could be the one that changed.
  struct Candidate {
    size_t index;
    double log_ratio;
    double weight;
    double unsteadiness;
  };
  std::vector<Candidate> candidates;
  for (size_t index = 0; index < runs.functions.size(); ++index) {
    const MatchedFunction& function = runs.functions[index];
    const auto has_enough = [&](Side side) {
      return std::ranges::min(function.sides[side].busy_ns) > 0 &&
             Mean(function.sides[side].busy_ns) >= kLeastShare * Mean(runs.whole[side].busy_ns);
    };
    if (function.measure == Measure::kNone || !has_enough(kBase) || !has_enough(kTarget)) continue;
    const double base_ns = TrimmedMean(function.sides[kBase].busy_ns).value;
    const double target_ns = TrimmedMean(function.sides[kTarget].busy_ns).value;
    // Longer times are steadier, but no one function may outvote the others.
    candidates.push_back({index, std::log(target_ns / base_ns),
                          std::sqrt(std::min(base_ns / Mean(runs.whole[kBase].busy_ns), 0.1)),
                          StandardDeviation(function.sides[kBase].busy_ns) / base_ns +
                              StandardDeviation(function.sides[kTarget].busy_ns) / target_ns});
  }
  if (candidates.size() < kFewest) return {};
  // One that varies far more than most would pass its own noise on to all.
  std::ranges::sort(candidates, {}, &Candidate::unsteadiness);
  const double limit = 2 * candidates[candidates.size() / 2].unsteadiness;
  while (candidates.size() > kFewest && candidates.back().unsteadiness > limit)
    candidates.pop_back();
  double all_weight = 0;
  for (const Candidate& candidate : candidates) all_weight += candidate.weight;

  std::ranges::sort(candidates, {}, &Candidate::log_ratio);
  auto middle = candidates.begin();
  double passed = middle->weight;
  while (passed < all_weight / 2) passed += (++middle)->weight;
  const double usual = middle->log_ratio;
  const auto distance = [usual](const Candidate& other) {
    return std::abs(other.log_ratio - usual);
  };
  std::ranges::sort(candidates, {}, distance);
  Yardstick yardstick{.ratio = std::exp(usual)};
  double weight = 0;
  for (const Candidate& candidate : candidates) {
    if (weight > all_weight / 2 && distance(candidate) > threshold) break;
    yardstick.functions.push_back(candidate.index);
    weight += candidate.weight;
  }
  return yardstick;
}

IntervalEstimator::IntervalEstimator(const MatchedRuns& runs, const Yardstick& yardstick,
                                     const Floors& floors, bool alternated)
    : runs_(runs), yardstick_(yardstick), alternated_(alternated) {
  // Bonferroni's correction, for the functions that are large enough to raise an alarm.
  const auto tested = std::ranges::count_if(runs.functions, [&](const MatchedFunction& function) {
    return Mean(function.sides[kTarget].TimesNs()) > floors.absolute_ns;
  });
  risk_ = kRisk / std::max<double>(static_cast<double>(tested), 1);
}

// A few runs may well have the same number of samples, though that is no exact time.
double IntervalEstimator::LeastVariance(bool sampled) const {
  return sampled ? std::pow(runs_.sample_period_ns, 2) / 4 : 0;
}

Shift IntervalEstimator::Unpaired(const std::array<Series, 2>& sides, bool sampled,
                                  double risk) const {
  const Estimate base = TrimmedMean(sides[kBase].TimesNs(), LeastVariance(sampled));
  const Estimate change =
      Difference(base, TrimmedMean(sides[kTarget].TimesNs(), LeastVariance(sampled)));
  return {base.value, change.value, change.Margin(risk)};
}

Shift IntervalEstimator::Narrowest(const std::array<Series, 2>& sides, bool sampled,
                                   double risk) const {
  const Shift unpaired = Unpaired(sides, sampled, risk);
  if (!alternated_) return unpaired;
  std::vector<double> differences = sides[kTarget].TimesNs();
  std::ranges::transform(differences, sides[kBase].TimesNs(), differences.begin(), std::minus());
  const Estimate change = TrimmedMean(differences, 2 * LeastVariance(sampled));
  // Pairs cancel a drift, but have half the degrees of freedom.
  const Shift paired{unpaired.base_ns, std::max(change.value, -unpaired.base_ns),
                     change.Margin(risk)};
  return paired.margin_ns < unpaired.margin_ns ? paired : unpaired;
}

Shift IntervalEstimator::Raw(const std::array<Series, 2>& sides) const {
  return Narrowest(sides, false, kRiskOfTotal);
}

Shift IntervalEstimator::Adjusted(const std::array<Series, 2>& sides, bool sampled,
                                  std::optional<size_t> function) const {
  const Shift raw = Narrowest(sides, sampled, risk_);
  std::array<Series, 2> others;
  for (const size_t index : yardstick_.functions) {
    if (index == function) continue;
    for (const Side side : {kBase, kTarget}) {
      others[side].AddTimes(runs_.functions[index].sides[side]);
      std::ranges::fill(others[side].waiting_ns, 0);
    }
  }
  if (others[kBase].busy_ns.empty()) return raw;
  // In alternating runs the machine favours neither side, so a clear difference is the build's.
  if (const Shift speed = Raw(others); alternated_ && std::abs(speed.delta_ns) > speed.margin_ns) {
    return raw;
  }
  const double usual_ns = TrimmedMean(others[kBase].busy_ns).value;
  std::array<Series, 2> at_usual_speed = sides;
  for (const Side side : {kBase, kTarget}) {
    for (size_t run = 0; run < sides[side].busy_ns.size(); ++run) {
      at_usual_speed[side].busy_ns[run] *= usual_ns / others[side].busy_ns[run];
    }
  }
  const Shift adjusted = Unpaired(at_usual_speed, sampled, risk_);
  // Runs made at different times vary less among themselves than the machine did in between.
  return !alternated_ || adjusted.margin_ns < raw.margin_ns ? adjusted : raw;
}

}  // namespace tracer
