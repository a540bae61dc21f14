#include "profile/context_times.h"

#include <algorithm>

#include "profile/arithmetic.h"

namespace tracer {
namespace {

bool MayHaveMissedCalls(const Profile& profile, FunctionId function) {
  const FunctionInfo& of = profile.functions[function];
  return profile.losses.uncounted > 0 || profile.gaps.affect_all ||
         (profile.gaps.processes > 0 && !of.patched) || of.armed_late || of.throttled_at_ns;
}

// Whether a call without a time was passed over or lost, rather than still open.
bool Extrapolates(const Profile& profile, FunctionId function) {
  return profile.functions[function].every > 1 || profile.losses.untimed() > 0 ||
         (profile.is_part_of_run && profile.losses.ring_full > 0);
}

// The cost of a trap drifts, but a trivial function shows what it was during its own calls.
CallCost CostInRun(const FunctionInfo& function, const ContextTally& tally) {
  const CallCost& cost = function.cost;
  if (!function.trivial || cost.inside_ns == 0 || tally.measured_calls() == 0) return cost;
  // Rounded up, so that nothing is left.
  const uint64_t inside_ns =
      (Minus(tally.inclusive_ns, tally.pauses.waiting_ns() + tally.pauses.tracer_ns) +
       tally.measured_calls() - 1) /
      tally.measured_calls();
  // Far more is no drift, but a page fault or the like.
  if (inside_ns > 3 * uint64_t{cost.inside_ns}) return cost;
  const auto scaled = [&](uint32_t ns) {
    return static_cast<uint32_t>(Scale(ns, inside_ns, cost.inside_ns));
  };
  return {scaled(cost.total_ns), scaled(cost.inside_ns), scaled(cost.entry_ns)};
}

// The parts of an exclusive time that move together when calls are scaled up.
using TimeParts = std::array<uint64_t, 4>;
std::array<uint64_t*, 4> PartsOf(ContextTime& time) {
  return {&time.cpu_ns, &time.waits.blocked_ns, &time.waits.runnable_ns, &time.waits.inflated_ns};
}

class ContextTimer {
 public:
  ContextTimer(const Profile& profile, Times times)
      : profile_(profile), subtracts_(times == Times::kLessProbeCost) {}

  ContextTimes Run() {
    FindCosts();
    result_.of.reserve(profile_.contexts.size());
    for (ContextId id = 0; id < profile_.contexts.size(); ++id) AddCalls(id);
    // Anything that runs in a context with no calls does so in one from an earlier file.
    for (ContextTime& time : result_.of) time.has_open_calls |= time.calls == 0;
    FindCallers();
    for (const auto& [id, tally] : profile_.measured.contexts) AddEffectsOnCaller(id, tally);
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) SubtractCosts(id);
    ScaleUp();
    return std::move(result_);
  }

 private:
  void FindCosts() {
    std::vector<ContextTally> outermost(profile_.functions.size());
    for (const auto& [id, tally] : profile_.measured.contexts) {
      const Context& context = profile_.contexts[id];
      if (!context.recursive) outermost[context.function].Merge(tally);
    }
    for (FunctionId id = 0; id < outermost.size(); ++id)
      result_.costs.push_back(CostInRun(profile_.functions[id], outermost[id]));
    result_.by_function.resize(profile_.functions.size());
  }

  CallCost CostOf(FunctionId function) const {
    return subtracts_ ? result_.costs[function] : CallCost{};
  }

  Quality CoverageOf(FunctionId function, const ContextTally& tally) const {
    if (QualityOfCalls(profile_, function) == Quality::kEstimate) return Quality::kEstimate;
    const bool is_partial = tally.measured_calls() < tally.calls || tally.end_unseen_calls > 0 ||
                            MayHaveMissedCalls(profile_, function) ||
                            profile_.functions[function].sparse_since_ns;
    const Quality quality = is_partial ? Quality::kLowerBound : Quality::kExact;
    // A call from an earlier file brings its time, but not the count of the probes beneath it.
    return subtracts_ && BeganEarlier(tally) ? Combine(quality, Quality::kUpperBound) : quality;
  }

  bool BeganEarlier(const ContextTally& tally) const {
    return profile_.run.offset_ns > 0 && tally.measured_calls() > tally.calls;
  }

  void AddCalls(ContextId id) {
    const Context& context = profile_.contexts[id];
    result_.fold_targets.push_back(context.folds_into ? result_.fold_targets[*context.folds_into]
                                                      : id);
    result_.of.emplace_back();
    if (!context.folds_into) result_.by_function[context.function].push_back(id);
    const auto found = profile_.measured.contexts.find(id);
    // A span's time is also that of the functions that ran meanwhile.
    if (found == profile_.measured.contexts.end() || profile_.functions[context.function].is_span())
      return;

    ContextTally tally = found->second;
    ContextTime& time = result_.of[result_.fold_targets[id]];
    const FunctionInfo& function = profile_.functions[context.function];
    // In a file that was cut, a call's record may be there before its count.
    const uint64_t calls = std::max(tally.calls, tally.measured_calls());
    const bool lacks_times = tally.measured_calls() < calls;
    const bool is_scaled = (function.every > 1 && tally.timed_calls < calls) ||
                           (lacks_times && Extrapolates(profile_, context.function));
    if (calls > 0) {
      time.coverage = Combine(time.coverage,
                              is_scaled ? Quality::kEstimate : CoverageOf(context.function, tally));
    }
    time.is_scaled |= is_scaled && lacks_times;
    time.has_open_calls |= lacks_times && !is_scaled;
    time.has_earlier_calls |= BeganEarlier(tally);
    time.ends_unseen |= function.throttled_at_ns || tally.end_unseen_calls > tally.unfinished_calls;
    time.calls += calls;
    time.cost_ns += tally.measured_calls() * CostOf(context.function).inside_ns +
                    (subtracts_ ? tally.pauses.tracer_ns : 0);
    if (context.folds_into) time.folded_calls += calls;
    // Such calls may lie within each other.
    if (context.folds_into || context.recursive) {
      tally.inclusive_ns = tally.passed_over.inclusive_ns = 0;
      tally.pauses_of_calls = {};
    }
    time.tally.Merge(tally);
  }

  void FindCallers() {
    std::vector<ContextId> busiest;
    for (const std::vector<ContextId>& contexts : result_.by_function) {
      const auto most = std::ranges::max_element(
          contexts, {}, [this](ContextId id) { return result_.of[id].tally.exclusive_ns; });
      busiest.push_back(most == contexts.end() ? kRootContext : *most);
    }
    for (const Context& context : profile_.contexts) {
      if (context.parent < profile_.contexts.size()) {
        result_.callers.push_back(result_.fold_targets[context.parent]);
      } else {
        result_.callers.push_back(context.caller == kNoFunction ? kRootContext
                                                                : busiest[context.caller]);
      }
    }
  }

  void AddEffectsOnCaller(ContextId id, const ContextTally& tally) {
    const uint64_t calls = std::max(tally.calls, tally.measured_calls());
    if (result_.callers[id] == kRootContext || calls == 0) return;
    ContextTime& caller = result_.of[result_.callers[id]];
    const FunctionInfo& function = profile_.functions[profile_.contexts[id].function];
    const CallCost cost = CostOf(profile_.contexts[id].function);
    const uint64_t frameless = std::min(tally.frameless_calls, calls);
    caller.cost_ns +=
        frameless * cost.entry_ns + (calls - frameless) * Minus(cost.total_ns, cost.inside_ns);
    Quality effect = Quality::kExact;
    if (!function.has_unseen_calls() && (frameless > 0 || function.every > 1)) {
      effect = Quality::kEstimate;
    } else if (function.has_unseen_calls() || tally.end_unseen_calls > tally.unfinished_calls) {
      effect = Quality::kUpperBound;
    }
    caller.coverage_by_callees = Combine(caller.coverage_by_callees, effect);
  }

  // What one context cannot pay, the function's others do. Else errors would add up in one sense.
  void SubtractCosts(FunctionId function) {
    uint64_t left_ns = 0;
    uint64_t unpaid_ns = 0;
    for (const ContextId id : result_.by_function[function]) {
      ContextTime& time = result_.of[id];
      const uint64_t raw_ns = time.tally.exclusive_ns;
      if (IsWaitingKnown(profile_, function)) {
        // In older traces the waiting overlaps with the cost, as it has preemptions within probes.
        time.waits = time.tally.pauses.Within(
            profile_.run.splits_waiting ? raw_ns : Minus(raw_ns, time.cost_ns));
      }
      const uint64_t on_cpu_ns = raw_ns - time.waits.waiting_ns();
      time.cpu_ns = Minus(on_cpu_ns, time.cost_ns);
      left_ns += time.cpu_ns;
      if (!time.has_open_calls && !time.is_scaled) unpaid_ns += Minus(time.cost_ns, on_cpu_ns);
    }
    result_.unsubtracted_ns += Minus(unpaid_ns, left_ns);
    for (const ContextId id : result_.by_function[function])
      result_.of[id].cpu_ns = Scale(result_.of[id].cpu_ns, Minus(left_ns, unpaid_ns), left_ns);
  }

  // What the calls without a time would add, if they were like those with one: the context's own,
  // or else its function's.
  std::vector<TimeParts> EstimateMissingTimes() {
    std::vector<TimeParts> missing(result_.of.size());
    for (const std::vector<ContextId>& contexts : result_.by_function) {
      TimeParts sums{};
      uint64_t measured_calls = 0;
      for (const ContextId id : contexts) {
        measured_calls += result_.of[id].tally.measured_calls();
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += *PartsOf(result_.of[id])[i];
      }
      for (const ContextId id : contexts) {
        ContextTime& time = result_.of[id];
        if (!time.is_scaled) continue;
        time.has_time = measured_calls > 0;
        const uint64_t own_calls = time.tally.measured_calls();
        for (size_t i = 0; i < sums.size(); ++i) {
          missing[id][i] = own_calls > 0
                               ? Scale(*PartsOf(time)[i], time.calls - own_calls, own_calls)
                               : Scale(sums[i], time.calls, measured_calls);
        }
      }
    }
    return missing;
  }

  // A call without a frame left its time in its caller's, so it cannot have taken more than that.
  void ScaleUp() {
    std::vector<TimeParts> missing = EstimateMissingTimes();
    std::vector<TimeParts> in_caller(missing.size());
    std::vector<TimeParts> wanted(missing.size());
    for (ContextId id = 0; id < missing.size(); ++id) {
      ContextTime& time = result_.of[id];
      if (!time.is_scaled) continue;
      const ContextId caller = result_.callers[id];
      const uint64_t untimed = time.calls - time.tally.measured_calls();
      const bool has_caller = caller != kRootContext && !result_.of[caller].has_open_calls;
      const uint64_t frameless = has_caller ? std::min(time.tally.frameless_calls, untimed) : 0;
      for (size_t i = 0; i < TimeParts().size(); ++i) {
        in_caller[id][i] = Scale(missing[id][i], frameless, untimed);
        *PartsOf(time)[i] += missing[id][i] - in_caller[id][i];
        if (has_caller) wanted[caller][i] += in_caller[id][i];
      }
    }
    for (ContextId id = 0; id < missing.size(); ++id) {
      const ContextId caller = result_.callers[id];
      for (size_t i = 0; i < TimeParts().size(); ++i) {
        if (in_caller[id][i] == 0) continue;
        uint64_t& available = *PartsOf(result_.of[caller])[i];
        const uint64_t moved = Granted(in_caller[id][i], available, wanted[caller][i]);
        wanted[caller][i] -= in_caller[id][i];
        available -= moved;
        *PartsOf(result_.of[id])[i] += moved;
      }
    }
  }

  const Profile& profile_;
  const bool subtracts_;
  ContextTimes result_;
};

}  // namespace

ContextTimes ComputeContextTimes(const Profile& profile, Times times) {
  return ContextTimer(profile, times).Run();
}

Quality QualityOfCalls(const Profile& profile, FunctionId function) {
  if (profile.is_part_of_run && HasUnrecordedCalls(profile, function)) return Quality::kEstimate;
  return MayHaveMissedCalls(profile, function) || !profile.run.complete ? Quality::kLowerBound
                                                                        : Quality::kExact;
}

bool HasUnrecordedCalls(const Profile& profile, FunctionId function) {
  return Extrapolates(profile, function) || profile.losses.ring_full > 0 ||
         profile.functions[function].sparse_since_ns;
}

bool IsWaitingKnown(const Profile& profile, FunctionId function) {
  return profile.has_pauses && !profile.functions[function].changes_thread;
}

}  // namespace tracer
