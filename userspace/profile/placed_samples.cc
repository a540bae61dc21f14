#include "profile/placed_samples.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace tracer {
namespace {

class SamplePlacer {
 public:
  SamplePlacer(const Profile& profile, const ContextTimes& times)
      : profile_(profile), times_(times), result_{std::vector<SamplesOfContext>(times.of.size())} {
    for (ContextId id = 0; id < times.of.size(); ++id) {
      const FunctionId function = profile.contexts[id].function;
      if (profile.functions[function].every > 1)
        sampled_callees_[{times.callers[id], function}] = times.fold_targets[id];
    }
  }

  PlacedSamples Run() {
    std::vector<ContextSamples> rows = profile_.samples.by_context;
    std::vector<uint64_t> outside_calls(profile_.functions.size());
    for (auto& [context, function, count] : rows) {
      context =
          TrueContext(context == kRootContext ? context : times_.fold_targets[context], function);
      if (!IsOf(context, function)) outside_calls[function] += count;
    }
    for (const auto& [context, function, count] : rows) {
      // A few samples fall just before an entry probe, or just after an exit.
      constexpr uint64_t kFewestOutsideCalls = 3;
      if (IsOf(context, function) || !SawAllCalls(function) ||
          outside_calls[function] >= kFewestOutsideCalls) {
        Add(context, function, count);
      }
    }
    uint64_t unnamed = profile_.samples.unattributed;
    for (const auto& [context, count] : profile_.samples.unattributed_under) {
      Add(times_.fold_targets[context], kNoFunction, std::min(count, unnamed));
      unnamed -= std::min(count, unnamed);
    }
    Add(kRootContext, kNoFunction, unnamed);
    AddStacks();
    return std::move(result_);
  }

 private:
  void AddStacks() {
    const SampledStacks& stacks = profile_.samples.stacks;
    for (const auto& [key, count] : stacks.counts) {
      const FunctionId function = stacks.table.entries()[key.stack].frame.function;
      ContextId context =
          key.context == kRootContext ? key.context : times_.fold_targets[key.context];
      if (function != kNoFunction) context = TrueContext(context, function);
      result_.stacks[{context, function}].push_back({key.stack, key.is_whole, count});
    }
  }

  bool IsOf(ContextId context, FunctionId function) const {
    return context != kRootContext && profile_.contexts[context].function == function;
  }

  bool SawAllCalls(FunctionId id) const {
    return !profile_.functions[id].unprobed && !profile_.functions[id].has_unseen_calls();
  }

  ContextId TrueContext(ContextId context, FunctionId function) const {
    if (IsOf(context, function) || profile_.functions[function].unprobed) return context;
    // A call that --every passed over has no frame, but its time goes to its context.
    const auto callee = sampled_callees_.find({context, function});
    if (callee != sampled_callees_.end() && SawAllCalls(function)) return callee->second;
    if (context == kRootContext) {
      // In older traces, samples in Go have no context.
      const std::vector<ContextId>& contexts = times_.by_function[function];
      const bool lost_its_context = profile_.functions[function].changes_thread &&
                                    !profile_.run.splits_waiting && SawAllCalls(function);
      return lost_its_context && !contexts.empty()
                 ? std::ranges::max(contexts, {},
                                    [this](ContextId id) { return times_.of[id].cpu_ns; })
                 : context;
    }
    // The frame of a call that is over may stay, and then seems to call its own caller.
    if (!SawAllCalls(function) && !times_.of[context].ends_unseen) return context;
    return times_.fold_targets[FindOnStack(profile_, context, function).value_or(context)];
  }

  void Add(ContextId context, FunctionId function, uint64_t count) {
    if (count == 0) return;
    SamplesOfContext& samples =
        context == kRootContext ? result_.under_none : result_.under[context];
    const uint64_t ns = count * profile_.samples.period_ns;
    samples.total_ns += ns;
    if (!IsOf(context, function)) samples.in_callees_ns[function] += ns;
  }

  const Profile& profile_;
  const ContextTimes& times_;
  absl::flat_hash_map<std::pair<ContextId, FunctionId>, ContextId> sampled_callees_;  // By caller.
  PlacedSamples result_;
};

}  // namespace

std::optional<ContextId> FindOnStack(const Profile& profile, ContextId context,
                                     FunctionId function) {
  for (; context < profile.contexts.size(); context = profile.contexts[context].parent) {
    if (profile.contexts[context].function == function) return context;
  }
  return std::nullopt;
}

PlacedSamples PlaceSamples(const Profile& profile, const ContextTimes& times) {
  return SamplePlacer(profile, times).Run();
}

}  // namespace tracer
