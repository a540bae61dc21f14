// Path reconstruction. A probe on every basic block would cost too much, so only some branches and
// the exits of a function have one. The kernel counts *steps*: a call went on at one offset, came
// to a probed site, and went on from there at another (bpf/paths.bpf.h). This file replays the
// steps through the flow graph, to get the counts of all instructions, edges and paths.
//
// - Only one route leads from the start of a step to its site without passing another site.
//   PathSites guarantees this, so a step's count holds for its whole route.
// - Each step names the step before it, so the steps form a tree, and a chain of steps is a path. A
//   path ends at an exit, or at an edge that goes back to the head of a loop.
// - Calls that came to an instruction but to no later site were cut short, as by an exception. They
//   count only for the instructions that are sure to have run.
//
// Example: `A; if (x) B; C; return` has sites at the branch and at the `ret`. In ten calls, the
// step from the entry to the branch goes on at B seven times and at C three times, and each has a
// child step to the `ret`. The replay gives A 10, B 7 and C 10, and the paths A B C 7 and A C 3.
#pragma once

#include "code/path_sites.h"
#include "probes/path_steps.h"
#include "profile/paths.h"

namespace tracer {

// The caller fills in the function's id in the result.
FunctionPaths ReplayPaths(const Module& module, const PathSites& sites, uint64_t calls,
                          CountedPathSteps counted);

}  // namespace tracer
