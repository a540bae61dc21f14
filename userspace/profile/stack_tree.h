// All time in one tree, whether probes or only the clock sampler saw it.
#pragma once

#include <map>
#include <vector>

#include "profile/figures.h"
#include "profile/self_time.h"

namespace tracer {

struct StackNode {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  uint32_t parent = kNoParent;  // A lower index.
  FunctionId function = 0;      // kNoFunction for samples in code with no name.
  uint64_t calls = 0;
  uint64_t self_ns = 0;
  uint64_t total_ns = 0;
};

// The nodes of each function add up to its self time exactly, so every export agrees with the
// report. `figures` and `self_times` must be those of `profile`.
using StackTree = std::vector<StackNode>;
StackTree BuildStackTree(const Profile& profile, const ProfileFigures& figures,
                         absl::Span<const SelfTime> self_times);

struct EdgeTotal {
  uint64_t calls = 0;
  uint64_t total_ns = 0;
};

// Time counts where a function is outermost, so that recursion adds none.
struct TreeTotals {
  std::map<FunctionId, uint64_t> functions;
  std::map<std::pair<FunctionId, FunctionId>, EdgeTotal> edges;  // By caller and callee.
};

TreeTotals AddUp(const StackTree& tree);

}  // namespace tracer
