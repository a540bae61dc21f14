// What probes cost on this machine.
#pragma once

#include <cstdint>

#include "plan/probe_plan.h"
#include "profile/profile.h"

namespace tracer {

// If so, all its calls cost the same. Otherwise a CallCost has only the entry, and the BPF programs
// add the cost of the exit that a call takes.
bool LeavesOnlyByRet(const PlannedFunction& function);

struct HitCosts {
  // Each of one whole call.
  CallCost emulated_and_ret;
  CallCost stepped_and_ret;
  CallCost emulated_and_uretprobe;
  CallCost two_traps;
  uint32_t emulated_ns = 0;

  uint32_t OfHit(bool emulated) const {
    return emulated ? emulated_ns : stepped_and_ret.total_ns / 2;
  }
  CallCost OfCall(const PlannedFunction& function) const;
};

}  // namespace tracer
