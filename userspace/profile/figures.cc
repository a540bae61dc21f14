#include "profile/figures.h"

#include <algorithm>
#include <map>

#include "profile/span_figures.h"
#include "profile/stack_joining.h"
#include "profile/thread_figures.h"

namespace tracer {
namespace {

// A context with all beneath it.
struct Subtree {
  uint64_t net_ns = 0;  // The sum of exclusive times,
  uint64_t raw_ns = 0;  // and of the raw ones.
  uint64_t cost_ns = 0;
  uint64_t self_ns = 0;
  Pauses waits;
  uint64_t longest_callee_ns = 0;

  void Add(const Subtree& callee) {
    net_ns += callee.net_ns;
    raw_ns += callee.raw_ns;
    cost_ns += callee.cost_ns;
    self_ns += callee.self_ns;
    waits.Add(callee.waits);
  }
};

// The figures of a context or function, before they are judged.
struct Readings {
  Figures counts;
  Reading inclusive;
  Reading exclusive;
  Reading cpu;
  Reading blocked;

  void Add(const Readings& other, bool is_outermost) {
    counts.calls += other.counts.calls;
    counts.recursive_calls += other.counts.recursive_calls;
    counts.timed_calls += other.counts.timed_calls;
    counts.unwound_calls += other.counts.unwound_calls;
    counts.unfinished_calls += other.counts.unfinished_calls;
    if (other.counts.waits) {
      counts.waits = counts.waits.value_or(Pauses());
      counts.waits->Add(*other.counts.waits);
    }
    if (is_outermost) counts.inclusive_waits.Add(other.counts.inclusive_waits);
    inclusive.Add(is_outermost ? other.inclusive : Reading{.ns = 0});
    exclusive.Add(other.exclusive);
    cpu.Add(other.cpu);
    blocked.Add(other.blocked);
  }
};

// For CallCorrection: sums over a function's outermost calls.
struct RecordSums {
  uint64_t calls = 0;
  uint64_t recorded_ns = 0;  // Less the cost that each record knows of.
  uint64_t net_ns = 0;
  uint64_t sampled_ns = 0;  // Of the function's CPU time, the part that is by samples.
  uint64_t unseen_ends = 0;
  bool is_scaled = false;
};

class Calculator {
 public:
  Calculator(const Profile& profile, Times times)
      : profile_(profile),
        subtracts_(times == Times::kLessProbeCost),
        times_(ComputeContextTimes(profile, times)),
        samples_(subtracts_ ? FitSamples(profile, times_) : WithoutSamples(times_)),
        has_samples_(subtracts_ && HasEnoughSamples(profile)),
        any_throttled_(std::ranges::any_of(
            profile.functions, [](const FunctionInfo& of) { return of.has_unseen_calls(); })),
        subtrees_(profile.contexts.size()),
        of_function_(profile.functions.size()),
        records_(profile.functions.size()),
        sampled_outside_ns_(profile.functions.size()),
        passed_over_exclusive_ns_(profile.functions.size()),
        calls_sparse_(profile.functions.size()) {
    for (const Context& context : profile.contexts) {
      if (context.caller != kNoFunction && profile.functions[context.function].sparse_since_ns)
        calls_sparse_[context.caller] = true;
    }
  }

  ProfileFigures Run() {
    result_.contexts.resize(profile_.contexts.size());
    result_.stacks = JoinStacks(profile_, times_, samples_);
    AddSampledParts();
    // Callees come after their callers.
    for (size_t id = profile_.contexts.size(); id-- > 0;) AddContext(id);
    for (ContextId id = 0; id < profile_.contexts.size(); ++id) AddPassedOver(id);
    const TreeTotals totals = AddUp(result_.stacks);
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
      const auto total = totals.functions.find(id);
      if (profile_.functions[id].is_span()) {
        result_.functions.push_back(
            FiguresOfSpan(profile_, times_.by_function[id], id, subtracts_));
      } else {
        AddFunction(id, total == totals.functions.end() ? StackTotal() : total->second);
      }
    }
    if (profile_.samples.period_ns > 0) {
      for (FunctionFigures& function : result_.functions) function.sampled_ns = 0;
      for (const ContextSamples& row : profile_.samples.by_context) {
        std::optional<uint64_t>& sum_ns = result_.functions[row.function].sampled_ns;
        sum_ns = sum_ns.value_or(0) + row.count * profile_.samples.period_ns;
      }
    }
    if (subtracts_) AddEvents();
    AddEdges();
    result_.sampled = std::move(samples_.parts);
    result_.costs = std::move(times_.costs);
    result_.unsubtracted_ns = times_.unsubtracted_ns;
    result_.threads = ShareAmongThreads(profile_, result_.functions);
    return std::move(result_);
  }

 private:
  void AddSampledParts() {
    for (const auto& [context, function, cpu_ns] : samples_.parts) {
      (function == kNoFunction ? result_.unattributed_ns : sampled_outside_ns_[function]) += cpu_ns;
      if (context != kRootContext) subtrees_[context].self_ns += cpu_ns;
    }
    for (const auto& [context, function, count] : profile_.samples.by_context) {
      if (context == kRootContext || !profile_.functions[function].has_unseen_calls()) continue;
      ContextTime& time = times_.of[times_.fold_targets[context]];
      time.coverage_by_callees = Combine(time.coverage_by_callees, Quality::kUpperBound);
    }
  }

  // Samples show the CPU time of a callee that was throttled, unless it is brief. They do not
  // show its waiting.
  bool MayIncludeThrottledCallee(const FunctionInfo& function, const Readings& readings) const {
    if (function.calls_throttled) return true;
    if (!function.calls_unknown || !any_throttled_) return false;
    const uint64_t exclusive_ns = readings.exclusive.ns.value_or(0);
    const uint64_t period_ns = profile_.samples.period_ns;
    const uint64_t hidden_ns =
        period_ns == 0 ? exclusive_ns : readings.blocked.ns.value_or(0) + 3 * period_ns;
    return Matters(std::min(hidden_ns, exclusive_ns), exclusive_ns);
  }

  // The subtree lacks callees past the cap on contexts, in an earlier file, or folded into a
  // context further up. The call's own record has their time.
  uint64_t InclusiveNs(const ContextTime& time, const Subtree& subtree, uint64_t cost_ns) const {
    const ContextTally& tally = time.tally;
    uint64_t raw_ns = tally.inclusive_ns;
    uint64_t elsewhere_ns = Minus(raw_ns, subtree.raw_ns);
    uint64_t direct_ns = Minus(raw_ns, cost_ns);
    if (time.is_scaled && raw_ns > tally.exclusive_ns) {
      const uint64_t measured = tally.measured_calls();
      elsewhere_ns += Scale(raw_ns - tally.exclusive_ns, time.calls - measured, measured);
      direct_ns = Scale(direct_ns, time.calls, measured);
    }
    return std::max(subtree.net_ns, std::min(direct_ns, subtree.net_ns + elsewhere_ns));
  }

  Reading ReadInclusive(ContextId id) {
    const ContextTime& time = times_.of[id];
    const Context& context = profile_.contexts[id];
    Subtree& subtree = subtrees_[id];
    subtree.Add({time.exclusive_ns(), time.tally.exclusive_ns, time.cost_ns,
                 samples_.own[id].ns + time.waits.blocked_ns, time.waits});
    const uint64_t calls = time.calls - time.folded_calls;
    const uint64_t known_cost_ns = subtracts_ ? time.tally.pauses_of_calls.tracer_ns +
                                                    calls * times_.costs[context.function].inside_ns
                                              : 0;
    const uint64_t cost_ns = std::max(subtree.cost_ns, known_cost_ns);
    const uint64_t measured_ns = InclusiveNs(time, subtree, cost_ns);
    const uint64_t ns = std::max(
        {measured_ns, subtree.self_ns + subtree.waits.runnable_ns, subtree.longest_callee_ns});
    if (context.parent < id) {
      Subtree& above = subtrees_[times_.fold_targets[context.parent]];
      above.Add(subtree);
      above.longest_callee_ns = std::max(above.longest_callee_ns, ns);
    }
    if (!context.recursive) {
      RecordSums& sums = records_[context.function];
      sums.calls += calls;
      sums.recorded_ns += Minus(std::max(time.tally.inclusive_ns, subtree.raw_ns), known_cost_ns);
      sums.net_ns += measured_ns;
    }
    // Scaled callees may add up to more than the call that was measured around them.
    const uint64_t overshoot_ns = time.coverage == Quality::kExact && !context.recursive
                                      ? Minus(measured_ns, time.tally.inclusive_ns)
                                      : 0;
    return {.ns = ns,
            .coverage = time.coverage,
            .cost_ns = cost_ns,
            .inflated_ns = subtracts_ ? subtree.waits.inflated_ns : 0,
            .guessed_ns = ns - measured_ns + overshoot_ns};
  }

  Readings Read(ContextId id) {
    const ContextTime& time = times_.of[id];
    const Context& context = profile_.contexts[id];
    const OwnCpu& own = samples_.own[id];
    const bool knows_waiting = IsWaitingKnown(profile_, context.function);
    const uint64_t inflated_ns = subtracts_ ? time.waits.inflated_ns : 0;
    // The figures of a throttled function are lower bounds, whatever its callees did.
    const Quality coverage = profile_.functions[context.function].has_unseen_calls()
                                 ? time.coverage
                                 : Combine(time.coverage, time.coverage_by_callees);
    const Quality of_cpu = knows_waiting ? coverage : Combine(coverage, Quality::kUpperBound);
    Readings readings{
        .counts = {.calls = time.calls,
                   .recursive_calls = context.recursive ? time.calls : time.folded_calls,
                   .timed_calls = time.tally.timed_calls,
                   .unwound_calls = time.tally.unwound_calls,
                   .unfinished_calls = time.tally.unfinished_calls,
                   .waits = knows_waiting ? std::optional(time.waits) : std::nullopt},
        .inclusive = ReadInclusive(id),
        .exclusive = {time.exclusive_ns(), coverage, time.cost_ns, inflated_ns, 0, own.callees_ns},
        .cpu = {own.ns, own.is_estimate ? Quality::kEstimate : of_cpu, time.cost_ns},
        .blocked = {time.waits.blocked_ns, knows_waiting ? coverage : Quality::kEstimate, 0,
                    inflated_ns}};
    readings.counts.inclusive_waits = subtrees_[id].waits;
    if (!time.has_time && readings.inclusive.ns == 0U)
      readings.inclusive.ns = readings.exclusive.ns = readings.cpu.ns = {};
    return readings;
  }

  // Without samples, nothing suggests that its first calls were most of them.
  uint64_t SlackOfThrottled(FunctionId id) const {
    return has_samples_ ? sampled_outside_ns_[id] : UINT64_MAX;
  }

  Figures JudgeAll(FunctionId id, Readings readings) const {
    const FunctionInfo& function = profile_.functions[id];
    if (!function.has_unseen_calls() && MayIncludeThrottledCallee(function, readings)) {
      for (Reading* own : {&readings.exclusive, &readings.cpu, &readings.blocked})
        own->coverage = Combine(own->coverage, Quality::kUpperBound);
    }
    if (function.has_unseen_calls()) {
      readings.inclusive.slack_ns = readings.exclusive.slack_ns = readings.cpu.slack_ns =
          SlackOfThrottled(id);
    }
    Reading self = readings.cpu;
    if (self.ns) self.Add(readings.blocked);
    // Only the split into CPU and blocked time is in doubt here, and not their sum.
    if (!IsWaitingKnown(profile_, id) && self.ns == readings.exclusive.ns)
      self = readings.exclusive;

    Figures figures = readings.counts;
    figures.calls_quality = QualityOfCalls(profile_, id);
    figures.probe_cost_ns = readings.inclusive.cost_ns;
    figures.inclusive = Judge(readings.inclusive);
    figures.exclusive = Judge(readings.exclusive);
    figures.cpu = Judge(readings.cpu);
    figures.blocked = Judge(readings.blocked);
    figures.self = Judge(self);
    const uint64_t cost_ns =
        std::max(figures.probe_cost_ns,
                 function.sparse_since_ns ? 0 : figures.calls * function.cost.entry_ns);
    if (subtracts_ && figures.inclusive.ns && IsTooShortToTime(*figures.inclusive.ns, cost_ns)) {
      figures.inclusive.too_short = figures.exclusive.too_short = true;
      // Samples do not depend on the cost of probes.
      figures.cpu.too_short = figures.self.too_short = readings.cpu.coverage != Quality::kEstimate;
    }
    return figures;
  }

  void AddContext(ContextId id) {
    const Context& context = profile_.contexts[id];
    const auto tally = profile_.measured.contexts.find(id);
    const uint64_t calls = tally == profile_.measured.contexts.end()
                               ? 0
                               : std::max(tally->second.calls, tally->second.measured_calls());
    Reading of_edge{.ns = 0};
    if (!context.folds_into) {
      Readings readings = Read(id);
      const ContextTime& time = times_.of[id];
      // A call may have begun in an earlier file, and still be open.
      if (time.calls == 0) {
        if (readings.inclusive.ns == 0U) return;
        readings.inclusive.coverage = readings.exclusive.coverage = Quality::kLowerBound;
      }
      of_function_[context.function].Add(readings, !context.recursive);
      RecordSums& sums = records_[context.function];
      // The 1 keeps a function "by samples" where they found no time in it at all.
      sums.sampled_ns += samples_.own[id].by_samples ? samples_.own[id].ns + 1 : 0;
      sums.is_scaled |= time.is_scaled;
      sums.unseen_ends += Minus(time.tally.end_unseen_calls, time.tally.unfinished_calls) +
                          time.tally.unrecorded_calls;
      if (!context.recursive) of_edge = readings.inclusive;
      result_.contexts[id] = JudgeAll(context.function, readings);
      result_.contexts[id].calls_quality = context.caller == kNoFunction
                                               ? QualityOfShare(context.function)
                                               : QualityOfEdge(context.caller, context.function);
    }
    if (context.caller == kNoFunction || calls == 0) return;
    auto& [edge_calls, edge_time] = edges_[{context.caller, context.function}];
    edge_calls += calls;
    edge_time.Add(of_edge);
  }

  // Otherwise the error of the probes' cost would swamp its calls' times, once they are scaled up.
  bool AreTimedCallsLongEnough(FunctionId id) const {
    const auto durations = profile_.measured.durations.find(id);
    const CallCost& cost = times_.costs[id];
    return durations != profile_.measured.durations.end() && !durations->second.empty() &&
           durations->second.Percentile(50) >= cost.inside_ns + uint64_t{cost.total_ns};
  }

  // The time of these calls lies in their caller's, which has its figures by now.
  void AddPassedOver(ContextId id) {
    const Context& context = profile_.contexts[id];
    const auto tally = profile_.measured.contexts.find(id);
    if (tally == profile_.measured.contexts.end() || tally->second.passed_over.calls == 0) return;
    const PassedOver& passed = tally->second.passed_over;
    Figures& figures = result_.contexts[times_.fold_targets[id]];
    Readings& of_function = of_function_[context.function];
    const bool is_recursive = context.recursive || context.folds_into;
    for (Figures* counts : {&figures, &of_function.counts}) {
      counts->calls += passed.calls;
      if (is_recursive) counts->recursive_calls += passed.calls;
    }
    Reading added{.ns = 0, .coverage = Quality::kEstimate};
    if (!is_recursive && figures.inclusive.ns && AreTimedCallsLongEnough(context.function)) {
      const uint64_t cost_ns =
          subtracts_ ? passed.calls * times_.costs[context.function].inside_ns : 0;
      const uint64_t room_ns =
          context.parent < id
              ? result_.contexts[context.parent].inclusive.ns.value_or(0)
              : profile_.run.duration_ns * std::max<size_t>(profile_.threads.size(), 1);
      added.ns =
          std::min(Minus(passed.inclusive_ns, cost_ns), Minus(room_ns, *figures.inclusive.ns));
      const uint64_t exclusive_ns = std::min(Minus(passed.exclusive_ns, cost_ns), *added.ns);
      figures.inclusive.Add({added.ns, Quality::kEstimate});
      figures.exclusive.Add({exclusive_ns, Quality::kEstimate});
      of_function.inclusive.Add(added);
      passed_over_exclusive_ns_[context.function] += exclusive_ns;
    }
    if (context.caller == kNoFunction) return;
    auto& [edge_calls, edge_time] = edges_[{context.caller, context.function}];
    edge_calls += passed.calls;
    if (added.ns > 0U) edge_time.Add(added);
  }

  // Of the calls that one of its contexts or edges has.
  Quality QualityOfShare(FunctionId id) const {
    const Quality quality = QualityOfCalls(profile_, id);
    return profile_.functions[id].sparse_since_ns && quality == Quality::kExact ? Quality::kEstimate
                                                                                : quality;
  }

  // What a passed-over call calls is seen as called by the nearest caller that has a frame.
  Quality QualityOfEdge(FunctionId caller, FunctionId callee) const {
    const FunctionInfo& from = profile_.functions[caller];
    const bool may_be_misplaced = from.sparse_since_ns || calls_sparse_[caller];
    return Combine(QualityOfShare(callee), may_be_misplaced ? Quality::kEstimate : Quality::kExact);
  }

  CallCorrection CorrectionFor(FunctionId id, const Figures& figures) const {
    const RecordSums& sums = records_[id];
    const Reading& inclusive = of_function_[id].inclusive;
    CallCorrection correction{
        .own_cost_ns = subtracts_ ? times_.costs[id].inside_ns : 0,
        .net_ns = sums.net_ns,
        .quality =
            Judge({sums.net_ns, Quality::kExact, inclusive.cost_ns, inclusive.inflated_ns}).quality,
        .saw_all_ends =
            sums.unseen_ends == 0 && !sums.is_scaled && QualityOfShare(id) == Quality::kExact};
    // The records of some calls say nothing of the cost in the others.
    if (sums.is_scaled || (profile_.run.splits_waiting && figures.timed_calls < figures.calls))
      return correction;
    const uint64_t excess_ns = Minus(sums.recorded_ns, sums.net_ns);
    // A call that is long because it waits has had no more probes than the others. In the first
    // release's traces, waiting may itself be the cost of probes.
    const uint64_t waiting_ns =
        profile_.run.splits_waiting ? figures.inclusive_waits.waiting_ns() : 0;
    const uint64_t evenly_ns = Granted(excess_ns, waiting_ns, sums.net_ns);
    correction.own_cost_ns += Scale(evenly_ns, 1, sums.calls);
    correction.excess_ns = excess_ns - evenly_ns;
    correction.per_call_ns = Scale(Minus(sums.net_ns, sums.recorded_ns), 1, sums.calls);
    return correction;
  }

  void AddFunction(FunctionId id, const StackTotal& total) {
    Readings readings = of_function_[id];
    const uint64_t outside_ns = sampled_outside_ns_[id];
    const bool lost_probes = profile_.functions[id].has_unseen_calls();
    const bool is_only_on_stacks = profile_.functions[id].unprobed && total.total_ns > 0;
    if (outside_ns > 0 || is_only_on_stacks || (lost_probes && has_samples_))
      readings.cpu.Add({outside_ns, Quality::kEstimate});
    const bool is_sparse = profile_.functions[id].sparse_since_ns.has_value();
    if (is_sparse && readings.exclusive.ns) {
      readings.exclusive.Add(
          {std::max(outside_ns, passed_over_exclusive_ns_[id]), Quality::kEstimate});
    }
    // Samples show time outside the calls that the probes saw.
    const uint64_t least_ns = std::max(total.total_ns + readings.counts.inclusive_waits.runnable_ns,
                                       readings.exclusive.ns.value_or(0));
    if (!profile_.functions[id].unprobed && least_ns > readings.inclusive.ns.value_or(0)) {
      const uint64_t guessed_ns = least_ns - readings.inclusive.ns.value_or(0);
      readings.inclusive.Add({.ns = guessed_ns, .guessed_ns = guessed_ns});
    }

    FunctionFigures figures{JudgeAll(id, readings)};
    if (is_sparse && subtracts_) {
      // Only samples know its time then, and without stacks only that in its own code.
      figures.exclusive.too_short = figures.inclusive.ns && !AreTimedCallsLongEnough(id);
      const bool is_on_stacks =
          profile_.samples.has_stacks() && total.total_cpu_ns > profile_.samples.period_ns;
      figures.inclusive.too_short = figures.exclusive.too_short && !is_on_stacks;
    }
    figures.by_samples = 2 * (outside_ns + records_[id].sampled_ns) > figures.cpu.ns.value_or(0);
    const bool is_timed = figures.inclusive.ns.has_value();
    figures.total = is_timed ? figures.inclusive : figures.self;
    if (figures.total.ns) figures.total.ns = total.total_ns;
    Reading total_cpu = is_timed ? readings.inclusive : readings.cpu;
    if (total_cpu.ns) total_cpu.ns = total.total_cpu_ns;
    total_cpu.inflated_ns = 0;
    if (!IsWaitingKnown(profile_, id)) total_cpu.coverage = readings.cpu.coverage;
    figures.total_cpu = Judge(total_cpu);
    figures.correction = CorrectionFor(id, figures);

    result_.total_ns += figures.exclusive.ns.value_or(0);
    result_.total_self_ns += figures.self.ns.value_or(0);
    result_.total_cpu_ns += figures.cpu.ns.value_or(0);
    result_.runnable_ns += figures.waits.value_or(Pauses()).runnable_ns;
    result_.functions.push_back(figures);
  }

  void AddEvents() {
    const StackTree& tree = result_.event_stacks = TreeOfEvents(profile_);
    for (uint32_t node = 0; node < tree.size(); ++node) {
      result_.total_events += tree[node].self_ns;
      if (const FunctionId id = tree[HostOf(tree, node)].function; id != kNoFunction)
        result_.functions[id].events += tree[node].self_ns;
    }
    for (const auto& [id, total] : AddUp(tree).functions) {
      if (id != kNoFunction) result_.functions[id].inclusive_events = total.total_ns;
    }
  }

  void AddEdges() {
    result_.total_self_ns += result_.unattributed_ns;
    result_.total_cpu_ns += result_.unattributed_ns;
    for (auto [ends, sums] : edges_) {
      const auto [caller, callee] = ends;
      auto& [calls, reading] = sums;
      if (profile_.functions[callee].has_unseen_calls())
        reading.slack_ns = SlackOfThrottled(callee);
      Time inclusive = Judge(reading);
      // Past the cap on contexts, nothing else ties the two together.
      const Time& of_caller = result_.functions[caller].inclusive;
      if (inclusive.ns && of_caller.ns) inclusive.ns = std::min(inclusive.ns, of_caller.ns);
      inclusive.too_short = result_.functions[callee].inclusive.too_short;
      result_.edges.push_back({caller, callee, calls, inclusive, QualityOfEdge(caller, callee)});
    }
  }

  const Profile& profile_;
  const bool subtracts_;
  ContextTimes times_;
  FittedSamples samples_;
  const bool has_samples_;
  const bool any_throttled_;
  std::vector<Subtree> subtrees_;  // By ContextId.
  std::vector<Readings> of_function_;
  std::vector<RecordSums> records_;
  std::vector<uint64_t> sampled_outside_ns_;
  std::vector<uint64_t> passed_over_exclusive_ns_;
  std::vector<bool> calls_sparse_;
  std::map<std::pair<FunctionId, FunctionId>, std::pair<uint64_t, Reading>> edges_;
  ProfileFigures result_;
};

}  // namespace

void Figures::Add(const Figures& other) {
  calls += other.calls;
  timed_calls += other.timed_calls;
  calls_quality = Combine(calls_quality, other.calls_quality);
  inclusive.Add(other.inclusive);
  exclusive.Add(other.exclusive);
}

ProfileFigures ComputeFigures(const Profile& profile, Times times) {
  return Calculator(profile, times).Run();
}

}  // namespace tracer
