// One measure for all functions, whether probes or only the clock sampler saw them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "profile/figures.h"
#include "profile/profile.h"

namespace tracer {

struct SelfTime {
  // In its own code, on the CPU or waiting. Unlike exclusive time, it never holds that of a callee
  // which the sampler saw, so the self times of all functions add up to the whole.
  Time self;
  std::optional<uint64_t> cpu_ns;  // From samples alone.
  bool by_samples = false;  // `self` is those and its waiting, not a part of its exclusive time.
};

// In a very short run one sample would outweigh all that the probes measured, so none is used.
bool HasEnoughSamples(const Profile& profile);

// By FunctionId.
std::vector<SelfTime> ComputeSelfTimes(const Profile& profile, const ProfileFigures& figures);

}  // namespace tracer
