#pragma once

#include "absl/status/statusor.h"
#include "probes/hit_costs.h"
#include "probes/programs.h"

namespace tracer {

// Times the real programs on empty functions of this process. It takes some 30 ms, must come before
// anything else is in scope, and leaves only contexts of CALIBRATION_FUNCTION behind.
absl::StatusOr<HitCosts> Calibrate(Programs& programs, bool with_uretprobes);

}  // namespace tracer
