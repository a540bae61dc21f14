// Divides the CPU time of each context between its function and the callees that have no probes.
// The probes say how much there is, and the clock samples whose it is.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/context_times.h"
#include "profile/placed_samples.h"
#include "profile/profile.h"

namespace tracer {

// CPU time of a function outside its traced calls.
struct SampledPart {
  ContextId context = kRootContext;  // It ran beneath this one.
  FunctionId function = 0;           // kNoFunction for code with no name.
  uint64_t cpu_ns = 0;
};

struct OwnCpu {
  uint64_t ns = 0;           // In the code of the context's function.
  uint64_t callees_ns = 0;   // Of the exclusive time, what samples showed to be callees'.
  bool is_estimate = false;  // Samples had a say in it.
  bool by_samples = false;   // More than the probes had.
};

struct FittedSamples {
  std::vector<OwnCpu> own;         // By ContextId.
  std::vector<SampledPart> parts;  // By context, and within one the largest first.
  PlacedStacks stacks;
};

// In a very short run one sample would outweigh all that the probes measured.
bool HasEnoughSamples(const Profile& profile);

// Where the samples are the better measure of a context's CPU time, they replace that in `times`.
FittedSamples FitSamples(const Profile& profile, ContextTimes& times);
FittedSamples WithoutSamples(const ContextTimes& times);

}  // namespace tracer
