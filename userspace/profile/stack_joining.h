// Joins the contexts that probes saw and the stacks that samples saw into one tree.
//
// The probes and FitSamples have said how much time each function had under each context. Stacks
// change none of those amounts. They only say by which ways the function was reached.
#pragma once

#include "profile/context_times.h"
#include "profile/sample_fitting.h"
#include "profile/stack_tree.h"

namespace tracer {

StackTree JoinStacks(const Profile& profile, const ContextTimes& times,
                     const FittedSamples& samples);

// Of --sample-event. Its times are numbers of events.
StackTree TreeOfEvents(const Profile& profile);

// Time off the CPU. Each node's calls are its waits, and those without a stack are kNoFunction's.
StackTree TreeOfWaits(const Profile& profile);

}  // namespace tracer
