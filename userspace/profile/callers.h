// Who called a function, by the tree of stacks.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "profile/profile.h"
#include "profile/stack_tree.h"

namespace tracer {

// A direct call that probes could not count, since one end lacks them for some of its calls.
struct SampledEdge {
  FunctionId caller = 0;
  FunctionId callee = 0;
  uint64_t total_ns = 0;
  uint64_t total_cpu_ns = 0;
};
// None if the profile has no stacks.
std::vector<SampledEdge> FindSampledEdges(const Profile& profile, const StackTree& tree);

// By FunctionId, for those without probes: its own CPU time under each caller. That is the nearest
// in another module, since a library's own functions say little.
std::vector<std::map<FunctionId, uint64_t>> DivideAmongCallers(const Profile& profile,
                                                               const StackTree& tree);
// Likewise the one of those with most time, or else kNoFunction.
std::vector<FunctionId> FindMainCallers(const Profile& profile, const StackTree& tree);

// One row of the tree upside down, in a depth-first listing.
struct CallerRow {
  FunctionId function = 0;
  int level = 0;         // 0 for the function whose time it is, 1 for its callers, and so on.
  bool is_last = false;  // Among the callers of the row above.
  uint64_t cpu_ns = 0;
  uint64_t blocked_ns = 0;
};

struct CallerQuery {
  // If given, only these functions, with the time of all beneath them. Else all, with their own.
  std::function<bool(FunctionId)> is_wanted;
  size_t most_functions = SIZE_MAX;
  double least_share = 0;  // Of all CPU time, or of all blocked time.
};
std::vector<CallerRow> ListCallers(const StackTree& tree, const CallerQuery& query);

}  // namespace tracer
