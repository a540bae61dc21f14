#pragma once

#include <cstdint>

#include "profile/profile.h"

namespace tracer {

// How things stand. All counts are from the start of the run.
struct RunState {
  uint64_t elapsed_ns = 0;
  uint64_t overhead_ns = 0;
  uint64_t budget_ns = 0;
  ArmingGaps gaps;
  Losses losses;
};

// Makes the profile say that it covers the time between the two.
void DescribeInterval(const RunState& from, const RunState& to, Profile& profile);

}  // namespace tracer
