// The calls among planned functions, as far as their code shows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "plan/probe_plan.h"

namespace tracer {

struct GraphNode {
  std::vector<size_t> callees;
  size_t instructions = 0;
  bool is_straight = true;  // It has no loop, and calls nothing but `callees`.
};

// One for each function.
std::vector<GraphNode> BuildStaticGraph(absl::Span<const PlannedFunction> functions);

// Longest paths once back edges are removed. `main` is at level 0, and what no known call reaches,
// such as a callback, at 1.
std::vector<uint32_t> ComputeLevels(absl::Span<const GraphNode> graph, std::optional<size_t> main);

// The instructions of a function and of all its callees, if none has a loop or is recursive.
std::vector<std::optional<uint64_t>> ComputeConstantSizes(absl::Span<const GraphNode> graph);

}  // namespace tracer
