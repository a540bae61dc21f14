#include "profile/figures.h"

#include <algorithm>
#include <array>
#include <map>

namespace tracer {
namespace {

// Stops at zero, and returns the rest.
uint64_t TakeOff(Time& time, uint64_t ns) {
  const uint64_t taken = std::min(time.ns.value_or(0), ns);
  if (time.ns) *time.ns -= taken;
  return ns - taken;
}

// The cost of a trap drifts, but a trivial function shows what it was during its own calls.
CallCost CostInRun(const FunctionInfo& function, const ContextTally& tally) {
  const CallCost& cost = function.cost;
  if (!function.trivial || cost.inside_ns == 0 || tally.measured_calls() == 0) return cost;
  const uint64_t inside_ns =
      (tally.inclusive_ns - std::min(tally.inclusive_ns, tally.pauses.waiting_ns())) /
      tally.measured_calls();
  // Far more is no drift, but a page fault or the like.
  if (inside_ns > 3 * uint64_t{cost.inside_ns}) return cost;
  const auto scaled = [&](uint32_t ns) {
    return static_cast<uint32_t>(Scale(ns, inside_ns, cost.inside_ns));
  };
  return {scaled(cost.total_ns), scaled(cost.inside_ns), scaled(cost.entry_ns)};
}

// What the callees of a context or function mean for its own figures.
struct CalleeEffects {
  uint64_t inclusive_ns = 0;
  uint64_t frameless_ns = 0;
  uint64_t waiting_ns = 0;
  uint64_t probes_in_exclusive_ns = 0;
  uint64_t probes_in_inclusive_ns = 0;
  Quality on_exclusive = Quality::kExact;

  void Add(const CalleeEffects& other) {
    inclusive_ns += other.inclusive_ns;
    frameless_ns += other.frameless_ns;
    waiting_ns += other.waiting_ns;
    probes_in_exclusive_ns += other.probes_in_exclusive_ns;
    probes_in_inclusive_ns += other.probes_in_inclusive_ns;
    on_exclusive = Combine(on_exclusive, other.on_exclusive);
  }

  // Returns how much could not be taken off.
  uint64_t ApplyTo(Time& exclusive) const {
    if (!exclusive.ns) return 0;
    *exclusive.ns -= std::min(*exclusive.ns, frameless_ns);
    exclusive.quality = Combine(exclusive.quality, on_exclusive);
    return TakeOff(exclusive, probes_in_exclusive_ns);
  }
};

class Calculator {
 public:
  Calculator(const Profile& profile, Times times)
      : profile_(profile),
        subtracts_(times == Times::kLessProbeCost),
        samples_(profile.functions.size()),
        of_context_(profile.contexts.size()),
        of_function_(profile.functions.size()) {
    for (const auto& [id, tally] : profile.measured.contexts) {
      const Context& context = profile.contexts[id];
      samples_[context.function][context.recursive ? 1 : 0].Merge(tally);
    }
    for (FunctionId id = 0; id < samples_.size(); ++id) {
      result_.costs.push_back(CostInRun(profile.functions[id], samples_[id][0]));
    }
  }

  ProfileFigures Run() {
    result_.functions.resize(profile_.functions.size());
    result_.contexts.resize(profile_.contexts.size());
    for (const auto& [context, function, count] : profile_.samples.by_context) {
      if (context == kRootContext || !profile_.functions[function].throttled_at_ns) continue;
      of_context_[context].on_exclusive = Quality::kUpperBound;
      of_function_[profile_.contexts[context].function].on_exclusive = Quality::kUpperBound;
    }
    // Callees come after their callers.
    for (size_t id = profile_.contexts.size(); id-- > 0;) AddContext(id);
    for (size_t id = 0; id < result_.functions.size(); ++id) {
      result_.functions[id].calls_quality = QualityOfCalls(id);
      Time& exclusive = result_.functions[id].exclusive;
      const Quality own = exclusive.quality;
      result_.unsubtracted_ns += of_function_[id].ApplyTo(exclusive);
      if (profile_.functions[id].throttled_at_ns) {
        exclusive.quality = own;
      } else if (auto& waiting_ns = result_.functions[id].waiting_ns) {
        waiting_ns = std::min(*waiting_ns, exclusive.ns.value_or(0));
      }
      KeepInclusiveAboveExclusive(result_.functions[id]);
      result_.total_ns += result_.functions[id].exclusive.ns.value_or(0);
    }
    for (const auto& [ends, edge] : edges_) result_.edges.push_back(edge);
    AddThreads();
    return std::move(result_);
  }

 private:
  bool MayHaveMissedCalls(FunctionId function) const {
    return profile_.losses.uncounted > 0 || profile_.gaps.affect_all ||
           profile_.functions[function].armed_late || profile_.functions[function].throttled_at_ns;
  }

  Quality QualityOfCalls(FunctionId function) const {
    if (profile_.is_part_of_run && HasUnrecordedCalls(function)) return Quality::kEstimate;
    return MayHaveMissedCalls(function) || !profile_.run.complete ? Quality::kLowerBound
                                                                  : Quality::kExact;
  }

  // Whether some of its calls sent no record, and so belong to no known thread.
  bool HasUnrecordedCalls(FunctionId function) const {
    return Extrapolates(function) || profile_.losses.ring_full > 0;
  }

  // Whether a call without a time was passed over or lost, rather than still open.
  bool Extrapolates(FunctionId function) const {
    return profile_.functions[function].every > 1 || profile_.losses.untimed() > 0 ||
           (profile_.is_part_of_run && profile_.losses.ring_full > 0);
  }

  // The timed calls that stand for all calls of a context: its own, or else its function's.
  const ContextTally& SampleFor(const Context& context, const ContextTally& tally) const {
    if (tally.measured_calls() > 0) return tally;
    const auto& [outermost, recursive] = samples_[context.function];
    return (context.recursive && recursive.measured_calls() > 0) || outermost.measured_calls() == 0
               ? recursive
               : outermost;
  }

  // With the inclusive time of recursive calls too.
  Figures FiguresOf(ContextId id, const ContextTally& tally) const {
    const Context& context = profile_.contexts[id];
    // In a file that was cut, a call's record may be there before its count.
    const uint64_t calls = std::max(tally.calls, tally.measured_calls());
    Figures figures{.calls = calls,
                    .recursive_calls = context.recursive ? calls : 0,
                    .timed_calls = tally.timed_calls,
                    .unwound_calls = tally.unwound_calls,
                    .unfinished_calls = tally.unfinished_calls,
                    .calls_quality = QualityOfCalls(context.function)};
    const bool open = tally.measured_calls() < calls;
    const bool sampled =
        profile_.functions[context.function].every > 1 && tally.timed_calls < calls;
    if (sampled || (open && Extrapolates(context.function))) {
      const ContextTally& sample = SampleFor(context, tally);
      figures.inclusive.quality = figures.exclusive.quality = Quality::kEstimate;
      if (sample.measured_calls() > 0) {
        figures.inclusive.ns = Scale(sample.inclusive_ns, calls, sample.measured_calls());
        figures.exclusive.ns = Scale(sample.exclusive_ns, calls, sample.measured_calls());
      }
      return figures;
    }
    Quality quality = open || tally.end_unseen_calls > 0 || MayHaveMissedCalls(context.function)
                          ? Quality::kLowerBound
                          : Quality::kExact;
    // A call from an earlier file brings its time, but not the count of the probes beneath it.
    if (subtracts_ && profile_.run.offset_ns > 0 && tally.measured_calls() > tally.calls)
      quality = Combine(quality, Quality::kUpperBound);
    if (figures.calls_quality == Quality::kEstimate) quality = Quality::kEstimate;
    figures.inclusive = {std::max(tally.inclusive_ns, open ? of_context_[id].inclusive_ns : 0),
                         quality};
    figures.exclusive = {tally.exclusive_ns, quality};
    return figures;
  }

  CalleeEffects EffectsOnCaller(const Context& context, const ContextTally& tally,
                                const Figures& figures) const {
    CalleeEffects effects{.inclusive_ns = context.recursive ? 0 : figures.inclusive.ns.value_or(0)};
    if (tally.frameless_calls > 0 && figures.inclusive.ns) {
      effects.frameless_ns = Scale(*figures.inclusive.ns, tally.frameless_calls, figures.calls);
    }
    const FunctionInfo& function = profile_.functions[context.function];
    if (!function.throttled_at_ns && (tally.frameless_calls > 0 || function.every > 1)) {
      effects.on_exclusive = Quality::kEstimate;
    } else if (function.throttled_at_ns || tally.end_unseen_calls > tally.unfinished_calls) {
      // What the callee did after it was last seen stays with the caller.
      effects.on_exclusive = Quality::kUpperBound;
    }
    return effects;
  }

  CallCost CostOf(const Context& context) const {
    return subtracts_ ? result_.costs[context.function] : CallCost{};
  }

  // Callees stop at zero, so too high a cost takes more off the one than off the other.
  void KeepInclusiveAboveExclusive(Figures& figures) const {
    if (subtracts_ && figures.inclusive.ns && figures.recursive_calls == 0) {
      figures.inclusive.ns = std::max(figures.inclusive.ns, figures.exclusive.ns);
    }
  }

  // Their estimated time has it, though they never paid it.
  uint64_t InsideCostOfFrameless(const Context& context, const ContextTally& tally) const {
    return tally.frameless_calls * CostOf(context).inside_ns;
  }

  // Takes a context's own probes off its times, and those beneath it off its inclusive time.
  // Returns the cost that lies outside its calls.
  uint64_t AccountForProbes(ContextId id, const ContextTally& tally, Figures& figures) {
    const CallCost cost = CostOf(profile_.contexts[id]);
    const uint64_t inside_ns = figures.calls * cost.inside_ns;
    figures.probe_cost_ns = inside_ns + of_context_[id].probes_in_inclusive_ns;
    TakeOff(figures.inclusive, figures.probe_cost_ns);
    result_.unsubtracted_ns += TakeOff(figures.exclusive, inside_ns);
    const uint64_t frameless = std::min(tally.frameless_calls, figures.calls);
    return frameless * cost.entry_ns +
           (figures.calls - frameless) * (cost.total_ns - std::min(cost.total_ns, cost.inside_ns));
  }

  void AddContext(ContextId id) {
    const auto found = profile_.measured.contexts.find(id);
    const ContextTally tally =
        found == profile_.measured.contexts.end() ? ContextTally{} : found->second;
    const Context& context = profile_.contexts[id];
    Figures figures = FiguresOf(id, tally);
    if (figures.calls == 0) return;
    const uint64_t probes_around_ns = AccountForProbes(id, tally, figures);
    CalleeEffects effects = EffectsOnCaller(context, tally, figures);
    effects.probes_in_exclusive_ns = probes_around_ns;
    effects.probes_in_inclusive_ns =
        probes_around_ns + figures.probe_cost_ns - InsideCostOfFrameless(context, tally);
    effects.waiting_ns = tally.pauses.waiting_ns() + of_context_[id].waiting_ns;
    if (!profile_.functions[context.function].changes_thread && !profile_.is_part_of_run) {
      // Calls without a frame are taken to wait like the others.
      const uint64_t framed = figures.calls - std::min(figures.calls, tally.frameless_calls);
      figures.waiting_ns =
          framed == 0 ? 0 : Scale(tally.pauses.waiting_ns(), figures.calls, framed);
    }
    figures.waiting_inclusive_ns = context.recursive ? 0 : effects.waiting_ns;
    if (context.parent < profile_.contexts.size()) of_context_[context.parent].Add(effects);
    if (context.recursive) {
      figures.inclusive = {.ns = 0};
      figures.probe_cost_ns = 0;
    }

    result_.functions[context.function].Add(figures);
    result_.contexts[context.folds_into.value_or(id)].Add(figures);
    of_context_[id].ApplyTo(result_.contexts[id].exclusive);
    if (!context.recursive) KeepInclusiveAboveExclusive(result_.contexts[id]);
    if (context.caller == kNoFunction) return;
    of_function_[context.caller].Add(effects);
    Edge& edge =
        edges_
            .try_emplace({context.caller, context.function}, Edge{context.caller, context.function})
            .first->second;
    edge.calls += figures.calls;
    edge.inclusive.Add(figures.inclusive);
  }

  // Threads know only their timed calls, so each takes that share of its functions' totals.
  void AddThreads() {
    std::vector<ThreadTally> sums(profile_.functions.size());
    for (const auto& [ids, tally] : profile_.measured.threads) sums[ids.second].Merge(tally);
    result_.threads.resize(profile_.threads.size());
    for (const auto& [ids, tally] : profile_.measured.threads) {
      const auto [thread, function] = ids;
      const Figures& whole = result_.functions[function];
      const ThreadTally& sum = sums[function];
      const bool scaled =
          HasUnrecordedCalls(function) && sum.timed_calls > 0 && sum.timed_calls < whole.calls;
      const auto share = [scaled](const Time& all, uint64_t part, uint64_t parts) {
        return Time{parts == 0 ? 0 : Scale(all.ns.value_or(0), part, parts),
                    scaled ? Quality::kEstimate : all.quality};
      };
      result_.threads[thread].push_back(
          {function,
           {.calls =
                scaled ? Scale(whole.calls, tally.timed_calls, sum.timed_calls) : tally.timed_calls,
            .timed_calls = tally.timed_calls,
            .inclusive = share(whole.inclusive, tally.inclusive_ns, sum.inclusive_ns),
            .exclusive = share(whole.exclusive, tally.exclusive_ns, sum.exclusive_ns),
            .calls_quality = scaled ? Quality::kEstimate : whole.calls_quality}});
    }
    for (auto& functions : result_.threads)
      std::ranges::sort(functions, {}, &ThreadFunction::function);
  }

  const Profile& profile_;
  const bool subtracts_;
  std::vector<std::array<ContextTally, 2>> samples_;  // Outermost and recursive, by function.
  std::vector<CalleeEffects> of_context_;
  std::vector<CalleeEffects> of_function_;
  std::map<std::pair<FunctionId, FunctionId>, Edge> edges_;
  ProfileFigures result_;
};

}  // namespace

Quality Combine(Quality a, Quality b) {
  if (a == b || b == Quality::kExact) return a;
  return a == Quality::kExact ? b : Quality::kEstimate;
}

absl::string_view NameOf(Quality quality) {
  constexpr std::array kNames = {"exact", "lower_bound", "upper_bound", "estimate"};
  return kNames[static_cast<size_t>(quality)];
}

void Time::Add(const Time& other) {
  if (other.ns) ns = ns.value_or(0) + *other.ns;
  quality = Combine(quality, other.quality);
}

void Figures::Add(const Figures& other) {
  calls += other.calls;
  recursive_calls += other.recursive_calls;
  timed_calls += other.timed_calls;
  unwound_calls += other.unwound_calls;
  unfinished_calls += other.unfinished_calls;
  calls_quality = Combine(calls_quality, other.calls_quality);
  if (other.waiting_ns) waiting_ns = waiting_ns.value_or(0) + *other.waiting_ns;
  waiting_inclusive_ns += other.waiting_inclusive_ns;
  probe_cost_ns += other.probe_cost_ns;
  inclusive.Add(other.inclusive);
  exclusive.Add(other.exclusive);
}

uint64_t NetDurationNs(const ProfileFigures& figures, FunctionId function, uint64_t raw_ns,
                       uint64_t calls) {
  const Figures& whole = figures.functions[function];
  const uint64_t own_ns = figures.costs[function].inside_ns;
  const uint64_t net_ns = whole.inclusive.ns.value_or(0);
  const uint64_t beneath_ns =
      whole.probe_cost_ns -
      std::min(whole.probe_cost_ns, (whole.calls - whole.recursive_calls) * own_ns);
  raw_ns -= std::min(raw_ns, calls * own_ns);
  return beneath_ns > 0 ? Scale(raw_ns, net_ns, net_ns + beneath_ns) : raw_ns;
}

ProfileFigures ComputeFigures(const Profile& profile, Times times) {
  return Calculator(profile, times).Run();
}

}  // namespace tracer
