// From the steps that the kernel counted between probes, to all that ran on the way.
#pragma once

#include "code/path_sites.h"
#include "probes/path_steps.h"
#include "profile/paths.h"

namespace tracer {

// The function's id is left to the caller.
FunctionPaths ReplayPaths(const Module& module, const PathSites& sites, uint64_t calls,
                          CountedPathSteps counted);

}  // namespace tracer
