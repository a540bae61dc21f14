#pragma once

#include "absl/status/statusor.h"
#include "probes/hit_costs.h"
#include "probes/mechanism.h"
#include "probes/programs.h"

namespace tracer {

// Probes a few functions of this very program, and times calls to them. Before the recording.
absl::StatusOr<HitCosts> MeasureHitCosts(Programs& programs, ProbeMechanism& uprobes);

}  // namespace tracer
