#include "record/run_state.h"

#include "profile/arithmetic.h"

namespace tracer {
namespace {

ArmingGaps GapsSince(const ArmingGaps& before, ArmingGaps now) {
  now.processes -= before.processes;
  now.execs -= before.execs;
  now.library_changes -= before.library_changes;
  return now.total() == 0 && before.total() > 0 ? ArmingGaps() : now;
}

}  // namespace

void DescribeInterval(const RunState& from, const RunState& to, Profile& profile) {
  profile.run.offset_ns = from.elapsed_ns;
  profile.run.duration_ns = to.elapsed_ns - from.elapsed_ns;
  // Samples may have raised the estimate at one time, and not bear that out later.
  profile.run.overhead_ns = Minus(to.overhead_ns, from.overhead_ns);
  profile.run.budget_ns = to.budget_ns - from.budget_ns;
  profile.gaps = GapsSince(from.gaps, to.gaps);
  for (const auto kind : kLossKinds) profile.losses.*kind = to.losses.*kind - from.losses.*kind;
}

}  // namespace tracer
