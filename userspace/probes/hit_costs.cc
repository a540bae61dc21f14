#include "probes/hit_costs.h"

#include <algorithm>

namespace tracer {

bool LeavesOnlyByRet(const PlannedFunction& function) {
  const std::vector<PlannedExit>& exits = function.probed_exits().exits;
  return !exits.empty() && std::ranges::none_of(exits, [](const auto& exit) {
    return exit.site.jump || exit.site.emulated;
  });
}

CallCost HitCosts::OfCall(const PlannedFunction& function) const {
  const bool emulated = function.entry.emulated;
  const uint32_t step_ns = OfHit(false) - std::min(OfHit(false), emulated_ns);
  const auto with_stepped_entry = [step_ns](CallCost cost) {
    return CallCost{cost.total_ns + step_ns, cost.inside_ns + step_ns};
  };
  const std::vector<PlannedExit>& exits = function.probed_exits().exits;
  CallCost cost;
  if (function.is_patched() && LeavesOnlyByRet(function)) {
    cost = two_traps;
  } else if (function.uses_uretprobe()) {
    cost = emulated ? emulated_and_uretprobe : with_stepped_entry(emulated_and_uretprobe);
  } else if (!function.is_patched() && exits.size() == 1 &&
             exits[0].site.address == function.entry.address) {
    // After a jump the call goes on, so the rest of the hit is within it.
    cost = {OfHit(emulated), exits[0].site.jump ? OfHit(emulated) : 0};
  } else if (LeavesOnlyByRet(function)) {
    cost = emulated ? emulated_and_ret : stepped_and_ret;
  } else {
    cost = {OfHit(emulated), OfHit(emulated) - std::min(OfHit(emulated), emulated_ns / 2)};
  }
  cost.entry_ns = OfHit(emulated);
  return cost;
}

}  // namespace tracer
