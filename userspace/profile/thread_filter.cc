#include "profile/thread_filter.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "profile/arithmetic.h"
#include "profile/sample_fitting.h"

namespace tracer {
namespace {

// A call's record has the pauses of all beneath it too, and the cost of their probes.
void FindOwnPauses(const Profile& whole, Measurements& part) {
  absl::flat_hash_map<ContextId, Pauses> of_callees;
  absl::flat_hash_map<ContextId, Pauses> of_calls;
  for (const auto& [id, tally] : part.contexts) {
    const Context& context = whole.contexts[id];
    of_calls[context.folds_into.value_or(id)].Add(tally.pauses_of_calls);
    of_callees[context.parent].Add(tally.pauses_of_calls);
    of_callees[context.parent].tracer_ns +=
        tally.calls * whole.functions[context.function].cost.total_ns;
  }
  for (const auto& [id, pauses] : of_calls) {
    for (const auto kind : kPauseKinds)
      part.contexts[id].pauses.*kind = Minus(pauses.*kind, of_callees[id].*kind);
  }
}

void KeepFamiliesOf(const ThreadFilter& filter, std::vector<ProcessRun>& processes) {
  // A child's id is above its parent's.
  std::ranges::stable_sort(processes, {}, &ProcessRun::id);
  absl::flat_hash_set<uint64_t> kept;
  for (const ProcessRun& process : processes) {
    if (filter.Matches(process) || kept.contains(process.parent_id)) kept.insert(process.id);
  }
  std::erase_if(processes, [&](const ProcessRun& process) { return !kept.contains(process.id); });
}

}  // namespace

bool ThreadFilter::Matches(const ProcessRun& process) const {
  return Matches(Thread{.pid = process.pid, .tid = process.pid, .command = process.name});
}

bool ThreadFilter::Matches(const Thread& thread) const {
  const auto names_it = [&](const std::string& glob) {
    // The kernel keeps only the start of a name.
    constexpr size_t kLongestName = 15;
    return MatchesAny(glob, {thread.command}) || glob.substr(0, kLongestName) == thread.command;
  };
  return (pids.empty() || std::ranges::count(pids, thread.pid) > 0) &&
         (tids.empty() || std::ranges::count(tids, thread.tid) > 0) &&
         (commands.empty() || std::ranges::any_of(commands, names_it));
}

void FilteredProfile::AddCalls(const Profile& so_far, absl::Span<const Call> calls) {
  stored_calls_ += calls.size();
  while (matches_.size() < so_far.threads.size()) {
    matches_.push_back(filter_.Matches(so_far.threads[matches_.size()]));
  }
  for (const Call& call : calls) {
    if (!matches_[call.thread]) continue;
    const Context& context = so_far.contexts[call.context];
    ContextTally tally;
    tally.AddTimed(call);
    part_.Add(call.context, context, call.thread, tally);
    if (tally.end_unseen_calls == 0) part_.durations[context.function].Add(call.undisturbed_ns());
  }
}

void FilteredProfile::AddIncidents(const Profile& so_far, const Incidents& incidents) {
  StackCopier copier(so_far.samples.stacks.table, waits_.stacks.table);
  for (const Wait& wait : incidents.waits) {
    if (!filter_.Matches(incidents.ThreadOf(wait.task))) continue;
    waits_.waits.by_cause[wait.cause.CopiedBy(copier)].Add(
        {.long_waits = {1, wait.duration_ns}, .longest_ns = wait.duration_ns});
  }
  for (const Event& event : incidents.events) {
    if (filter_.Matches(incidents.ThreadOf(event.task))) ++events_[event.probe];
  }
}

// Leaves one context for each function.
void FilteredProfile::AddTotalsOfThreads(Profile& whole) {
  Measurements by_function;
  for (const auto& [id, tally] : whole.measured.contexts) {
    const Context& context = whole.contexts[id];
    by_function.contexts[whole.contexts.size() + context.function].Merge(tally);
    // With no callers left, nothing else says that this lies in their time.
    if (const CallCost& cost = whole.functions[context.function].cost;
        context.caller != kNoFunction)
      by_function.contexts[whole.contexts.size() + context.caller].pauses.tracer_ns +=
          tally.calls * Minus(cost.total_ns, cost.inside_ns);
  }
  // Stored calls refer to the old ones, which so keep their ids.
  const ContextId first = whole.contexts.size();
  for (FunctionId id = 0; id < whole.functions.size(); ++id) {
    whole.contexts.push_back({.parent = kOverflowContext, .function = id});
  }
  part_ = {};
  for (const auto& [ids, tally] : whole.measured.threads) {
    const auto [thread, function] = ids;
    if (!filter_.Matches(whole.threads[thread])) continue;
    const ContextTally& all = by_function.contexts[first + function];
    part_.Add(
        first + function, whole.contexts[first + function], thread,
        {.timed_calls = tally.timed_calls,
         .inclusive_ns = tally.inclusive_ns,
         .exclusive_ns = tally.exclusive_ns,
         .end_unseen_calls = all.end_unseen_calls,
         .pauses = {.tracer_ns = Scale(all.pauses.tracer_ns, tally.exclusive_ns, all.exclusive_ns)},
         .pauses_of_calls = {.tracer_ns = Scale(all.pauses_of_calls.tracer_ns, tally.inclusive_ns,
                                                all.inclusive_ns)}});
  }
  whole.measured = std::move(by_function);
  whole.has_pauses = false;
  whole.run.notes.emplace_back(
      "Not every call is stored in this trace, so a part of it has no callers, waiting or "
      "percentiles.");
}

Profile FilteredProfile::Take(Profile whole) {
  uint64_t timed_calls = 0;
  for (const auto& [id, tally] : whole.measured.contexts) timed_calls += tally.timed_calls;
  if (stored_calls_ < timed_calls) AddTotalsOfThreads(whole);

  for (auto& [id, tally] : part_.contexts) {
    const ContextTally& all = whole.measured.contexts[id];
    const uint64_t timed = std::max(all.timed_calls, tally.timed_calls);
    if (timed == 0) continue;
    const bool complete = whole.run.complete;  // Otherwise calls without a record may be open.
    tally.calls = complete ? Scale(all.calls, tally.timed_calls, timed) : tally.timed_calls;
    tally.frameless_calls = Scale(all.frameless_calls, tally.timed_calls, timed);
    for (const auto sum :
         {&PassedOver::calls, &PassedOver::inclusive_ns, &PassedOver::exclusive_ns})
      tally.passed_over.*sum = Scale(all.passed_over.*sum, tally.timed_calls, timed);
  }
  if (whole.has_pauses) FindOwnPauses(whole, part_);
  whole.measured = std::move(part_);
  if (HasEnoughSamples(whole))
    whole.run.notes.emplace_back(
        "A part of a run has no samples, and so no functions without probes.");
  whole.measured.events = std::move(events_);
  waits_.waits.were_recorded = whole.samples.waits.were_recorded;
  waits_.inlined = std::move(whole.samples.inlined);
  whole.samples = std::move(waits_);
  KeepFamiliesOf(filter_, whole.processes);
  whole.is_part_of_run = true;
  return whole;
}

}  // namespace tracer
