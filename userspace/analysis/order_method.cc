#include "analysis/order_method.h"

#include <algorithm>
#include <cmath>

#include "analysis/statistics.h"

namespace tracer {
namespace {

// Of the area under a fitted curve.
constexpr double kMaybeMoved = 0.10;
constexpr double kMoved = 0.25;

struct FitPair {
  const GrowthFit* before = nullptr;
  const GrowthFit* after = nullptr;

  static FitPair Of(const std::optional<GrowthFit>& before, const std::optional<GrowthFit>& after) {
    const bool overlap = before && after &&
                         before->points.front().size < after->points.back().size &&
                         after->points.front().size < before->points.back().size;
    return overlap && !before->IsPoor() && !after->IsPoor() ? FitPair{&*before, &*after}
                                                            : FitPair{};
  }

  explicit operator bool() const { return before != nullptr; }

  // 1 for a higher order, -1 for a lower one. A name alone may change by chance, as from n to n log
  // n.
  int OrderChange(double least_step) const {
    const double step = after->exponent - before->exponent;
    if (before->model == after->model ||
        std::abs(step) <= std::max(least_step, std::hypot(before->margin, after->margin) / 2) ||
        (step > 0) != (after->model > before->model)) {
      return 0;
    }
    return step > 0 ? 1 : -1;
  }

  // The mean height of each curve, over the sizes that both have.
  Shift Areas() const {
    constexpr int kSteps = 100;
    const double first = std::max(before->points.front().size, after->points.front().size);
    const double last = std::min(before->points.back().size, after->points.back().size);
    Shift shift;
    for (int step = 0; step < kSteps; ++step) {
      const double size = std::lerp(first, last, (step + 0.5) / kSteps);
      shift.base_ns += before->ModelAt(size) / kSteps;
      shift.delta_ns += (after->ModelAt(size) - before->ModelAt(size)) / kSteps;
    }
    return shift;
  }

  double AreaRatio() const { return Areas().target_ns() / Areas().base_ns; }
};

Label LabelOfArea(double ratio) {
  if (std::abs(ratio - 1) <= kMaybeMoved) return Label::kNoChange;
  if (std::abs(ratio - 1) <= kMoved)
    return ratio > 1 ? Label::kMaybeDegradation : Label::kMaybeOptimization;
  return ratio > 1 ? Label::kDegradation : Label::kOptimization;
}

CallCount CallsOf(const FunctionTrend* function, double size) {
  if (function == nullptr || !function->calls || function->calls->points.back().size != size)
    return {};
  return {std::llround(function->calls->points.back().cost)};
}

std::string OrderOf(const FunctionTrend& function) {
  if (function.time && !function.time->IsPoor()) return NameOf(function.time->model);
  // Time grows at least as calls do, so they stand in for it unless it seems to grow faster.
  if (!function.calls || (function.time && function.time->model > function.calls->model)) return "";
  return NameOf(function.calls->model);
}

class OrderComparer {
 public:
  OrderComparer(const Trend& base, const Trend& target, const ComparisonOptions& options)
      : base_(base), target_(target), options_(options) {
    for (const FunctionTrend& function : base.functions)
      before_.emplace(std::pair(function.name, function.inlined_in), &function);
    std::vector<double> ratios;
    for (const FunctionTrend& function : target.functions) {
      if (!function.inlined_in.empty()) continue;
      predicted_ns_ += function.predicted_ns;
      const FunctionTrend* before = Before(function);
      if (const FitPair times =
              before != nullptr ? FitPair::Of(before->time, function.time) : FitPair())
        ratios.push_back(times.AreaRatio());
    }
    if (ratios.size() >= 3) drift_ = Median(ratios);
  }

  Comparison Run() {
    Comparison result{.method = Method::kOrder, .runs = {1, 1}};
    for (const FunctionTrend& function : target_.functions) {
      if (function.predicted_ns >= options_.cutoff * predicted_ns_)
        result.changes.push_back(ChangeOf(Before(function), function));
    }
    std::ranges::stable_sort(result.changes, std::greater(), [](const Change& change) {
      return std::pair(change.fails, change.cause == Cause::kHigherOrder);
    });
    result.whole.base_ns = static_cast<double>(Summarise(base_).TotalNs());
    result.whole.delta_ns =
        static_cast<double>(Summarise(target_).TotalNs()) - result.whole.base_ns;
    if (const FitPair whole = FitPair::Of(base_.whole, target_.whole)) result.whole = whole.Areas();
    if (std::ranges::any_of(result.changes, &Change::fails)) {
      result.verdict = Verdict::kRegression;
    } else if (std::ranges::count(result.changes, Label::kTooNoisy, &Change::label) > 0) {
      result.verdict = Verdict::kTooNoisy;
    }
    return result;
  }

 private:
  const FunctionTrend* Before(const FunctionTrend& function) const {
    const auto found = before_.find({function.name, function.inlined_in});
    return found == before_.end() ? nullptr : found->second;
  }

  Change ChangeOf(const FunctionTrend* before, const FunctionTrend& after) const {
    Change change{after.inlined_in.empty() ? after.name : after.name + " in " + after.inlined_in,
                  after.module, after.source_file, after.source_line};
    change.calls = {CallsOf(before, target_.largest_size), CallsOf(&after, target_.largest_size)};
    change.shift.base_ns = before != nullptr ? before->largest_ns : 0;
    change.shift.delta_ns = after.largest_ns - change.shift.base_ns;
    change.orders = {before != nullptr ? OrderOf(*before) : "", OrderOf(after)};
    const FitPair calls = before != nullptr ? FitPair::Of(before->calls, after.calls) : FitPair();
    const FitPair times = before != nullptr ? FitPair::Of(before->time, after.time) : FitPair();
    if (times) change.shift = times.Areas();
    const int by_calls = calls ? calls.OrderChange(0.05) : 0;
    const int order_change = by_calls != 0 || !times ? by_calls : times.OrderChange(0.4);
    if (order_change != 0) {
      const FitPair& witness = by_calls != 0 ? calls : times;
      change.orders = {NameOf(witness.before->model), NameOf(witness.after->model)};
      change.label = order_change > 0 ? Label::kSevereDegradation : Label::kSevereOptimization;
      change.cause = order_change > 0 ? Cause::kHigherOrder : Cause::kLowerOrder;
      change.fails = order_change > 0;
    } else if (times) {
      JudgeAreas(calls, times, change);
    } else {
      JudgeWithoutTimes(before, after, calls, change);
    }
    return change;
  }

  // Times from two occasions differ by more than a quarter too often to fail on their own.
  void JudgeAreas(const FitPair& calls, const FitPair& times, Change& change) const {
    const double ratio = times.AreaRatio() / drift_;
    const bool more_calls = calls && calls.AreaRatio() > 1 + kMoved;
    change.label = LabelOfArea(more_calls ? std::max(ratio, calls.AreaRatio()) : ratio);
    if (more_calls) change.cause = Cause::kCalledMore;
    change.fails =
        change.label == Label::kDegradation &&
        (more_calls || (ratio > 1 + std::max(kMoved, options_.threshold) +
                                    3 * (times.before->model_error + times.after->model_error) &&
                        change.shift.delta_ns > static_cast<double>(options_.min_delta_ns)));
  }

  // It may have been too quick to measure in the base, or not there at all.
  void JudgeWithoutTimes(const FunctionTrend* before, const FunctionTrend& after,
                         const FitPair& calls, Change& change) const {
    const auto grew_before = [](const FunctionTrend& old) { return old.is_superlinear; };
    const bool is_heir =
        before == nullptr && std::ranges::any_of(base_.functions, grew_before) &&
        !(target_.whole && base_.whole && target_.whole->exponent > base_.whole->exponent + 0.3);
    const bool was_small = before == nullptr || 4 * before->largest_ns < after.largest_ns;
    if (after.is_superlinear && !is_heir && was_small &&
        (before == nullptr || !before->is_superlinear)) {
      change.label = before == nullptr ? Label::kNotInBaseline : Label::kSevereDegradation;
      change.cause = Cause::kHigherOrder;
      change.fails = true;
    } else if (before == nullptr) {
      change.label = Label::kNotInBaseline;
    } else if (calls) {
      change.label = LabelOfArea(calls.AreaRatio());
      change.fails = change.label == Label::kDegradation;
      if (change.fails) change.cause = Cause::kCalledMore;
    } else if (after.predicted_ns > predicted_ns_ / 10 &&
               after.largest_ns > (1 + kMoved) * before->largest_ns) {
      change.label = Label::kTooNoisy;
    }
  }

  const Trend& base_;
  const Trend& target_;
  const ComparisonOptions& options_;
  std::map<std::pair<std::string, std::string>, const FunctionTrend*> before_;
  double predicted_ns_ = 0;
  double drift_ = 1;  // How the times of most functions moved, as when the machine did.
};

}  // namespace

absl::StatusOr<Comparison> CompareOrders(const Trend& base, const Trend& target,
                                         const ComparisonOptions& options) {
  if (options.method.value_or(Method::kOrder) != Method::kOrder) {
    return absl::InvalidArgumentError("these are trends, which only --method order compares");
  }
  Comparison result = OrderComparer(base, target, options).Run();
  if (base.largest_size != target.largest_size) {
    result.warnings.emplace_back(
        "the two were measured up to different sizes; give both the same --vary");
  }
  return result;
}

}  // namespace tracer
