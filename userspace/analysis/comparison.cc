#include "analysis/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "analysis/methods.h"
#include "analysis/settings.h"
#include "analysis/statistics.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"

namespace tracer {
namespace {

// Noise hides the answer if it could hide this many times the floors of a function,
constexpr double kFloorsHiddenInFunction = 3;
// or this many thresholds of the whole run, within half of its much wider margin.
constexpr double kThresholdsHiddenInWhole = 5;
// Runs from different times: beyond the first, a common slowdown leaves the answer open, and beyond
// the second it is taken to be no machine's doing.
constexpr double kThresholdsOfDrift = 2;
constexpr double kMostDrift = 1.5;

bool IsAlarming(Label label) {
  return label == Label::kSevereDegradation || label == Label::kDegradation ||
         label == Label::kNotInBaseline;
}

CallCount CountOf(const Series& series) {
  if (series.calls.empty()) return {};
  return {std::llround(Median(series.calls)), series.calls_are_whole};
}

// A count that is a lower bound can still prove that there are more calls than on the other side.
bool HasMoreCalls(const Series& series, const Series& other, double threshold) {
  return other.calls_are_whole && std::ranges::min(series.calls) > std::ranges::max(other.calls) &&
         Median(series.calls) > Median(other.calls) * (1 + threshold);
}

Cause CauseOf(const MatchedFunction& function, const Shift& shift, double threshold) {
  const auto& [base, target] = function.sides;
  if (base.calls.empty() || target.calls.empty() || !function.IsOnBothSides())
    return Cause::kUnknown;
  const bool counted = base.calls_are_whole && target.calls_are_whole;
  if (shift.delta_ns < 0) {
    if (HasMoreCalls(base, target, threshold)) return Cause::kCalledLess;
    return counted ? Cause::kFasterPerCall : Cause::kUnknown;
  }
  if (!HasMoreCalls(target, base, threshold)) {
    return counted ? Cause::kSlowerPerCall : Cause::kUnknown;
  }
  const double by_calls_alone = shift.base_ns * Median(target.calls) / Median(base.calls);
  return counted && shift.base_ns + shift.low_ns() > by_calls_alone * (1 + 2 * threshold) &&
                 shift.base_ns > 0
             ? Cause::kMoreAndSlower
             : Cause::kCalledMore;
}

class Comparer {
 public:
  Comparer(MatchedRuns runs, const ComparisonOptions& options, Method method)
      : runs_(std::move(runs)),
        options_(options),
        cutoff_ns_(options.cutoff * Mean(runs_.whole[kTarget].TimesNs())),
        floors_{options.threshold, std::max(cutoff_ns_, static_cast<double>(options.min_delta_ns))},
        yardstick_(FindYardstick(runs_, options.threshold)),
        intervals_(runs_, yardstick_, floors_, options.alternated),
        result_{.method = method} {}

  Comparison Run() {
    for (size_t index = 0; index < runs_.functions.size(); ++index) AddChange(index);
    by_intervals() ? LabelByIntervals() : LabelByOutliers();
    for (size_t index = 0; index < runs_.functions.size(); ++index) Judge(index);
    ExcuseMovedTime();
    result_.whole = by_intervals() ? intervals_.Raw(runs_.whole) : ShiftOfMeans(runs_.whole);
    DecideVerdict();
    ListChanges();
    return std::move(result_);
  }

 private:
  bool by_intervals() const { return result_.method == Method::kInterval; }

  static Shift ShiftOfMeans(const std::array<Series, 2>& sides) {
    const double base_ns = Mean(sides[kBase].TimesNs());
    return {base_ns, Mean(sides[kTarget].TimesNs()) - base_ns};
  }

  // The change that the machine's speed does not explain.
  Shift OwnShift(const std::array<Series, 2>& sides, bool sampled,
                 std::optional<size_t> function) const {
    if (by_intervals()) return intervals_.Adjusted(sides, sampled, function);
    Shift shift = ShiftOfMeans(sides);
    shift.delta_ns -= (yardstick_.ratio - 1) * Mean(sides[kBase].busy_ns);
    // One run of a function with n samples has about the root of n more or fewer than the next.
    if (sampled) {
      shift.margin_ns = 3 * std::sqrt(runs_.sample_period_ns * (shift.base_ns + shift.target_ns()));
    }
    return shift;
  }

  void AddChange(size_t index) {
    const MatchedFunction& function = runs_.functions[index];
    own_shifts_.push_back(OwnShift(function.sides, function.measure == Measure::kSamples, index));
    result_.changes.push_back(
        {.name = function.name,
         .module = function.module,
         .source_file = function.source_file,
         .source_line = function.source_line,
         .label = function.sides[kTarget].seen ? Label::kNoChange : Label::kNotInTarget,
         .shift = by_intervals() ? own_shifts_.back() : ShiftOfMeans(function.sides),
         .measure = function.measure,
         .calls = {CountOf(function.sides[kBase]), CountOf(function.sides[kTarget])},
         .total_cpu_ns = {function.sides[kBase].total_cpu_ns,
                          function.sides[kTarget].total_cpu_ns}});
    Change& change = result_.changes.back();
    const auto culprit =
        std::ranges::max_element(function.growth_ns_by_caller, {}, [&](const auto& entry) {
          return change.shift.delta_ns < 0 ? -entry.second : entry.second;
        });
    if (culprit != function.growth_ns_by_caller.end()) change.called_from = culprit->first;
  }

  void LabelByOutliers() {
    std::vector<Change*> rows;
    std::vector<Delta> deltas;
    for (size_t index = 0; index < runs_.functions.size(); ++index) {
      Change& change = result_.changes[index];
      if (change.label == Label::kNotInTarget || change.measure == Measure::kNone) continue;
      rows.push_back(&change);
      deltas.push_back({change.shift.delta_ns, !runs_.functions[index].sides[kBase].seen});
    }
    const std::vector<Label> labels = LabelOutliers(deltas);
    for (size_t row = 0; row < rows.size(); ++row) rows[row]->label = labels[row];
  }

  void LabelByIntervals() {
    for (size_t index = 0; index < runs_.functions.size(); ++index) {
      Change& change = result_.changes[index];
      if (change.label == Label::kNotInTarget || change.measure == Measure::kNone) continue;
      const MatchedFunction& function = runs_.functions[index];
      // Its share also grows if all the rest got faster.
      const bool took_longer = !options_.alternated || intervals_.Raw(function.sides).delta_ns > 0;
      if (floors_.IsSlower(change.shift) && took_longer) {
        change.label = function.sides[kBase].seen ? Label::kDegradation : Label::kNotInBaseline;
      } else if (change.shift.high_ns() > kFloorsHiddenInFunction * floors_.Of(change.shift) ||
                 floors_.IsSlower(change.shift)) {
        change.label = Label::kTooNoisy;
      } else if (!function.sides[kBase].seen) {
        change.label = Label::kNotInBaseline;
      } else if (floors_.IsFaster(change.shift)) {
        change.label = Label::kOptimization;
      }
    }
  }

  void Judge(size_t index) {
    Change& change = result_.changes[index];
    change.fails = IsAlarming(change.label) && floors_.IsSlower(own_shifts_[index]) &&
                   change.shift.delta_ns > floors_.Of(change.shift);
    if (change.label != Label::kNoChange && change.label != Label::kTooNoisy) {
      change.cause = CauseOf(runs_.functions[index], change.shift, options_.threshold);
    }
  }

  // Inlining and renaming make one function's time another's. Their sum must grow too.
  void ExcuseMovedTime() {
    std::map<std::optional<size_t>, std::vector<size_t>> families;
    for (size_t index = 0; index < runs_.functions.size(); ++index) {
      const MatchedFunction& function = runs_.functions[index];
      if (!function.IsOnBothSides()) families[function.host].push_back(index);
    }
    for (auto& [host, members] : families) {
      if (host) members.push_back(*host);
      std::array<Series, 2> sum;
      bool sampled = false;
      for (const size_t index : members) {
        const MatchedFunction& function = runs_.functions[index];
        const bool is_within_host =
            !function.is_probed && host && runs_.functions[*host].measure == Measure::kExclusive;
        if (is_within_host && index != host) continue;
        sampled |= function.measure == Measure::kSamples;
        for (const Side side : {kBase, kTarget}) sum[side].AddTimes(function.sides[side]);
      }
      const Shift together = OwnShift(sum, sampled, host);
      for (const size_t index : members) {
        Change& change = result_.changes[index];
        // It is moved time only if the others lost most of what this one gained.
        if (!change.fails || floors_.IsSlower(together) ||
            together.delta_ns > own_shifts_[index].delta_ns / 2) {
          continue;
        }
        change.fails = false;
        change.cause = Cause::kMoved;
      }
    }
  }

  void DecideVerdict() {
    const auto decide = [this](Verdict verdict, std::string reason = "") {
      result_.verdict = verdict;
      result_.reason = std::move(reason);
    };
    const Shift& whole = result_.whole;
    const bool whole_is_slower = floors_.IsSlower(whole);
    const double drift = yardstick_.ratio - 1;
    const std::string all_slower =
        absl::StrFormat("most functions are %.0f%% slower alike", 100 * drift);
    const double hidden_ns = std::max(kThresholdsHiddenInWhole * options_.threshold * whole.base_ns,
                                      kFloorsHiddenInFunction * floors_.absolute_ns);
    if (std::ranges::any_of(result_.changes, &Change::fails)) {
      decide(Verdict::kRegression);
    } else if (whole_is_slower && by_intervals() && options_.alternated) {
      decide(Verdict::kRegression, "the whole run is slower, though no one function stands out");
    } else if (whole_is_slower && yardstick_.ratio > kMostDrift) {
      decide(Verdict::kRegression, all_slower);
    } else if (whole_is_slower && drift > kThresholdsOfDrift * options_.threshold) {
      decide(Verdict::kTooNoisy, all_slower + ", which may be the machine's doing");
    } else if (std::ranges::count(result_.changes, Label::kTooNoisy, &Change::label) > 0) {
      decide(Verdict::kTooNoisy);
    } else if (whole.delta_ns + whole.margin_ns.value_or(0) / 2 > hidden_ns) {
      decide(Verdict::kTooNoisy, whole_is_slower || !by_intervals()
                                     ? "the whole run is slower, but no one function stands out"
                                     : "the time of the whole run varies too much");
    }
  }

  // A function without probes that a few samples hit on one side may well have run on both.
  bool IsStraySample(size_t index) const {
    constexpr double kFewSamples = 9;  // From here on, three deviations do not reach to zero.
    const MatchedFunction& function = runs_.functions[index];
    const Change& change = result_.changes[index];
    if (options_.cutoff == 0 || function.is_probed || function.IsOnBothSides() || change.fails ||
        change.label == Label::kTooNoisy)
      return false;
    const std::vector<double> times_ns =
        function.sides[function.sides[kBase].seen ? kBase : kTarget].TimesNs();
    return std::reduce(times_ns.begin(), times_ns.end()) < kFewSamples * runs_.sample_period_ns;
  }

  void ListChanges() {
    std::vector<Change>& changes = result_.changes;
    const std::vector<Change> modules = by_intervals() ? std::vector<Change>() : ChangesOfModules();
    std::vector<std::string> unmeasured;
    for (const Change& change : changes) {
      if (change.measure == Measure::kNone) unmeasured.push_back(change.name);
    }
    if (!unmeasured.empty()) {
      result_.warnings.push_back(absl::StrCat(
          "not compared, for want of both probes and clock samples in some run: ",
          FirstFew(std::move(unmeasured)), "; record with --exact, or without --sample-rate 0"));
    }
    const auto is_shown = [this](const Change& change) {
      return change.measure != Measure::kNone &&
             (std::abs(change.shift.delta_ns) >= cutoff_ns_ || change.label == Label::kTooNoisy);
    };
    std::vector<Change> shown;
    for (size_t index = 0; index < changes.size(); ++index) {
      if (is_shown(changes[index]) && !IsStraySample(index)) shown.push_back(changes[index]);
    }
    changes = std::move(shown);
    std::ranges::stable_sort(changes, std::greater(), [](const Change& change) {
      return std::pair(change.fails, change.shift.delta_ns);
    });
    std::ranges::copy_if(modules, std::back_inserter(changes), is_shown);
  }

  std::vector<Change> ChangesOfModules() const {
    std::map<absl::string_view, Change> by_name;
    for (const Change& change : result_.changes) {
      const absl::string_view name = FileName(change.module);
      Change& total =
          by_name.try_emplace(name, Change{std::string(name), change.module}).first->second;
      if (change.measure == Measure::kNone || change.label == Label::kNotInTarget) continue;
      total.shift.base_ns += change.shift.base_ns;
      total.shift.delta_ns += change.shift.delta_ns;
    }
    std::vector<Change> totals;
    for (auto& [name, total] : by_name) {
      total.label = total.shift.delta_ns > 0 ? Label::kTotalDegradation : Label::kTotalOptimization;
      totals.push_back(std::move(total));
    }
    return totals;
  }

  const MatchedRuns runs_;
  const ComparisonOptions& options_;
  const double cutoff_ns_;
  const Floors floors_;
  const Yardstick yardstick_;
  const IntervalEstimator intervals_;
  std::vector<Shift> own_shifts_;  // These, and the result's changes, are by function at first.
  Comparison result_;
};

}  // namespace

const char* NameOf(Method method) {
  constexpr std::array kNames = {"outliers", "interval", "order"};
  return kNames[static_cast<size_t>(method)];
}

const char* NameOf(Label label) {
  constexpr std::array kNames = {"NoChange",           "NotInBaseline",     "NotInTarget",
                                 "SevereDegradation",  "Degradation",       "MaybeDegradation",
                                 "SevereOptimization", "Optimization",      "MaybeOptimization",
                                 "TotalDegradation",   "TotalOptimization", "TooNoisy"};
  return kNames[static_cast<size_t>(label)];
}

const char* NameOf(Cause cause) {
  constexpr std::array kNames = {"",
                                 "called more",
                                 "called less",
                                 "slower per call",
                                 "faster per call",
                                 "called more, and slower per call",
                                 "moved from another function",
                                 "higher order",
                                 "lower order"};
  return kNames[static_cast<size_t>(cause)];
}

const char* NameOf(Verdict verdict) {
  constexpr std::array kNames = {"no_regression", "regression", "too_noisy"};
  return kNames[static_cast<size_t>(verdict)];
}

absl::StatusOr<Comparison> Compare(absl::Span<const RunSummary> base,
                                   absl::Span<const RunSummary> target,
                                   const ComparisonOptions& options) {
  const bool repeated = base.size() > 1 && target.size() > 1;
  const Method method = options.method.value_or(repeated ? Method::kInterval : Method::kOutliers);
  if (method == Method::kOrder) {
    return absl::InvalidArgumentError(
        "--method order compares two results of 'tracer trend --save'");
  }
  if (method == Method::kInterval && !repeated) {
    return absl::InvalidArgumentError(
        "--method interval needs at least two runs of each side; record more, or use --method "
        "outliers");
  }
  const bool is_partial = std::ranges::any_of(base, &RunSummary::is_partial) ||
                          std::ranges::any_of(target, &RunSummary::is_partial);
  std::vector<RunSummary> common;
  if (is_partial) {
    common.assign(base.begin(), base.end());
    common.insert(common.end(), target.begin(), target.end());
    KeepCommonFunctions(absl::MakeSpan(common));
    base = absl::MakeSpan(common).first(base.size());
    target = absl::MakeSpan(common).last(target.size());
  }
  MatchedRuns runs = MatchRuns(base, target);
  if (std::ranges::none_of(runs.functions, &MatchedFunction::IsOnBothSides)) {
    const auto is_cut = [](const RunSummary& summary) { return !summary.run.complete; };
    return absl::FailedPreconditionError(
        absl::StrCat("base and target have no function in common; ",
                     std::ranges::any_of(base, is_cut) || std::ranges::any_of(target, is_cut)
                         ? "a trace is incomplete, so record it again"
                         : "compare runs of one program, with its symbols"));
  }
  Comparison comparison = Comparer(std::move(runs), options, method).Run();
  comparison.stacks = PairStacks(base, target);
  comparison.runs = {base.size(), target.size()};
  if (is_partial) {
    comparison.warnings.emplace_back(
        "a report was made with --limit or a filter, so only the functions that it lists are "
        "compared");
  }
  std::ranges::move(WarningsOnSettings(base, target, options.alternated),
                    std::back_inserter(comparison.warnings));
  return comparison;
}

}  // namespace tracer
