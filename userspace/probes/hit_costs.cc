#include "probes/hit_costs.h"

#include <algorithm>

namespace tracer {

CallCost HitCosts::OfCall(const PlannedFunction& function) const {
  const bool emulated = function.entry.emulated;
  const uint32_t step_ns = OfHit(false) - std::min(OfHit(false), emulated_ns);
  const auto with_stepped_entry = [step_ns](CallCost cost) {
    return CallCost{cost.total_ns + step_ns, cost.inside_ns + step_ns};
  };
  const bool returns = std::ranges::any_of(
      function.exits, [](const PlannedExit& exit) { return !exit.site.emulated; });
  CallCost cost;
  if (function.uses_uretprobe) {
    cost = emulated ? emulated_and_uretprobe : with_stepped_entry(emulated_and_uretprobe);
  } else if (function.exits.size() == 1 &&
             function.exits[0].site.address == function.entry.address) {
    // After a jump the call goes on, so the rest of the hit is within it.
    cost = {OfHit(emulated), function.exits[0].site.jump ? OfHit(emulated) : 0};
  } else if (returns) {
    cost = emulated ? emulated_and_ret : stepped_and_ret;
  } else {
    const uint32_t total_ns = OfHit(emulated) + (function.exits.empty() ? 0 : emulated_ns);
    cost = {total_ns, total_ns - emulated_ns / 2};
  }
  cost.entry_ns = OfHit(emulated);
  return cost;
}

}  // namespace tracer
