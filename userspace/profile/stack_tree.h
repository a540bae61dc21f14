// All self time in one tree, whether probes or only the clock sampler saw it.
#pragma once

#include <map>
#include <vector>

#include "profile/context_times.h"
#include "profile/sample_fitting.h"

namespace tracer {

struct StackNode {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  uint32_t parent = kNoParent;  // A lower index.
  FunctionId function = 0;      // kNoFunction for samples in code with no name.
  uint64_t calls = 0;
  uint64_t self_ns = 0;
  uint64_t total_ns = 0;  // With the self time of all beneath it.
  uint64_t cpu_ns = 0;    // These are the parts of those two on a CPU.
  uint64_t total_cpu_ns = 0;
};

// The nodes of each function add up to its self time, so every export agrees with the report.
using StackTree = std::vector<StackNode>;
StackTree BuildStackTree(const Profile& profile, const ContextTimes& times,
                         const FittedSamples& samples);

struct StackTotal {
  uint64_t calls = 0;
  uint64_t total_ns = 0;
  uint64_t total_cpu_ns = 0;
};

// Time counts where a function is outermost, so that recursion adds none.
struct TreeTotals {
  std::map<FunctionId, StackTotal> functions;
  std::map<std::pair<FunctionId, FunctionId>, StackTotal> edges;  // By caller and callee.
};

TreeTotals AddUp(const StackTree& tree);

}  // namespace tracer
