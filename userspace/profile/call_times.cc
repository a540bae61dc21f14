#include "profile/call_times.h"

#include <algorithm>

namespace tracer {

CallSums CallSums::Of(const Call& call) {
  CallSums sums;
  sums.Add(call);
  return sums;
}

void CallSums::Add(const Call& call) {
  ++calls;
  raw_ns += call.inclusive_ns;
  pauses.Add(call.pauses);
  has_unseen_end |= (call.flags & Call::kEndUnseen) != 0;
}

uint64_t NetDurationNs(const FunctionFigures& function, uint64_t undisturbed_ns, uint64_t calls) {
  const CallCorrection& correction = function.correction;
  uint64_t ns = Minus(undisturbed_ns, calls * correction.own_cost_ns);
  // The cost that no record knows of is taken to grow with the call.
  if (correction.excess_ns > 0)
    ns = Scale(ns, correction.net_ns, correction.net_ns + correction.excess_ns);
  ns += calls * correction.per_call_ns;
  // Recursive calls overlap, so a sum of them may be longer.
  return calls == 1 ? std::min(ns, function.inclusive.ns.value_or(ns)) : ns;
}

Time TimeOfCalls(const FunctionFigures& function, const CallSums& sums) {
  const uint64_t waiting_ns =
      std::min(sums.pauses.waiting_ns(), function.inclusive_waits.waiting_ns());
  const uint64_t ns = std::max(
      NetDurationNs(function, Minus(sums.raw_ns, sums.pauses.tracer_ns), sums.calls), waiting_ns);
  const uint64_t cost_ns = std::max(Minus(sums.raw_ns, ns), sums.pauses.tracer_ns);
  Time time = Judge({.ns = ns,
                     .coverage = sums.has_unseen_end ? Quality::kLowerBound : Quality::kExact,
                     .cost_ns = cost_ns,
                     .inflated_ns = sums.pauses.inflated_ns});
  time.too_short = IsTooShortToTime(ns, cost_ns);
  return time;
}

bool AreTypical(const Histogram& durations, const FunctionFigures& function) {
  return 2 * durations.CountAndSum().first >=
         Minus(function.timed_calls, function.unfinished_calls);
}

Latencies ComputeLatencies(const FunctionFigures& function, const Histogram& durations) {
  const auto [calls, sum_ns] = durations.CountAndSum();
  // The sum is only as precise as the buckets.
  const uint64_t ended_ns = NetDurationNs(function, sum_ns + sum_ns / 32, calls);
  const bool longest_is_unfinished =
      function.unfinished_calls > 0 && calls < function.timed_calls &&
      Minus(function.inclusive.ns.value_or(0), ended_ns) / function.unfinished_calls >
          durations.max();
  const bool has_all_calls = function.correction.saw_all_ends && !longest_is_unfinished;
  const auto time = [&](uint64_t ns, Quality of_some_calls) {
    return Time{
        NetDurationNs(function, ns),
        Combine(function.correction.quality, has_all_calls ? Quality::kExact : of_some_calls),
        function.inclusive.too_short};
  };
  return {time(durations.min(), Quality::kUpperBound),
          time(durations.Percentile(50), Quality::kEstimate),
          time(durations.Percentile(90), Quality::kEstimate),
          time(durations.Percentile(99), Quality::kEstimate),
          time(durations.max(), Quality::kLowerBound),
          has_all_calls};
}

}  // namespace tracer
