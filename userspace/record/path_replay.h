// From the steps that the kernel counted between probes, to all that ran on the way.
#pragma once

#include <utility>
#include <vector>

#include "bpf/shared.h"
#include "code/path_sites.h"
#include "profile/paths.h"

namespace tracer {

using CountedStep = std::pair<path_key, path_step>;

// `steps` and `account` are those of one function. Its id is left to the caller.
FunctionPaths ReplayPaths(const Module& module, const PathSites& sites, uint64_t calls,
                          std::vector<CountedStep> steps, const function_account& account);

}  // namespace tracer
