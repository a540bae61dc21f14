// Putting probes into a process that is being held.
#pragma once

#include <sys/types.h>

#include "absl/status/status.h"
#include "plan/probe_plan.h"
#include "probes/programs.h"
#include "profile/profile.h"
#include "target/launch.h"

namespace tracer {

// Lets a process that has just started go on until its libraries are mapped, but no constructor
// has run.
absl::Status RunUntilLibrariesAreMapped(LaunchedProcess& process, Programs& programs);

// Arms the plan, and lists each of its functions in the profile as probed or as skipped.
// Fails if not one function could be armed.
absl::Status ArmPlan(const ProbePlan& plan, pid_t pid, Programs& programs, Profile& profile);

}  // namespace tracer
