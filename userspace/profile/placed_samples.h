// Clock samples by the context whose exclusive time contains them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "profile/context_times.h"
#include "profile/profile.h"

namespace tracer {

struct SamplesOfContext {
  uint64_t total_ns = 0;                         // With those in its own function.
  std::map<FunctionId, uint64_t> in_callees_ns;  // kNoFunction for code with no name.
};

struct PlacedStack {
  StackId stack = 0;
  bool is_whole = false;
  uint64_t count = 0;
};
// By context, and by the function that they end in.
using PlacedStacks = std::map<std::pair<ContextId, FunctionId>, std::vector<PlacedStack>>;

struct PlacedSamples {
  std::vector<SamplesOfContext> under;  // By ContextId.
  SamplesOfContext under_none;
  PlacedStacks stacks;
};

// The context itself or its nearest ancestor that is of that function.
std::optional<ContextId> FindOnStack(const Profile& profile, ContextId context,
                                     FunctionId function);

// Corrects or drops the samples whose context would show a call that never happened.
PlacedSamples PlaceSamples(const Profile& profile, const ContextTimes& times);

}  // namespace tracer
