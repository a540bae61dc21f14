#include "profile/span_figures.h"

namespace tracer {

FunctionFigures FiguresOfSpan(const Profile& profile, absl::Span<const ContextId> contexts,
                              FunctionId span, bool subtracts_cost) {
  ContextTally all;
  for (const ContextId id : contexts) {
    const auto found = profile.measured.contexts.find(id);
    if (found != profile.measured.contexts.end()) all.Merge(found->second);
  }
  const Pauses pauses = all.pauses_of_calls.Within(all.inclusive_ns);
  const uint64_t cost_ns = subtracts_cost ? pauses.tracer_ns : 0;
  const Quality of_calls =
      profile.losses.events > 0 ? Quality::kLowerBound : QualityOfCalls(profile, span);
  Reading reading{all.inclusive_ns - cost_ns, Quality::kExact, cost_ns, pauses.inflated_ns};
  const Quality of_each = Judge(reading).quality;
  reading.coverage = all.end_unseen_calls > 0 ? Quality::kLowerBound : of_calls;

  FunctionFigures figures;
  figures.calls = std::max(all.calls, all.timed_calls);
  figures.timed_calls = all.timed_calls;
  figures.unfinished_calls = all.unfinished_calls;
  figures.calls_quality = of_calls;
  figures.inclusive = figures.exclusive = Judge(reading);
  figures.cpu = figures.self = figures.blocked = figures.total = figures.total_cpu = {0};
  if (profile.has_pauses) figures.waits = figures.inclusive_waits = pauses;
  figures.probe_cost_ns = cost_ns;
  figures.correction = {.net_ns = all.inclusive_ns - cost_ns,
                        .quality = of_each,
                        .saw_all_ends = of_calls == Quality::kExact};
  return figures;
}

}  // namespace tracer
