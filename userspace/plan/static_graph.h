// The calls among planned functions, as far as their code shows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "code/call_graph.h"
#include "plan/probe_plan.h"

namespace tracer {

// What the rules for dropping functions need of a body, which is too large to keep.
struct BodySummary {
  size_t instructions = 0;
  bool is_straight = true;                // It has no loop and no system call.
  std::vector<Destination> destinations;  // Of its calls, and of the jumps that may leave it.
  uint64_t fingerprint = 0;               // Set only if there is an earlier build to compare with.
};

// Without the fingerprint.
BodySummary SummariseBody(const Module& module, const FunctionBody& body);

struct GraphNode {
  std::vector<size_t> callees;
  size_t instructions = 0;
  bool is_straight = true;  // It has no loop, and calls nothing but `callees`.
};

// One for each function, as `bodies` has.
std::vector<GraphNode> BuildStaticGraph(absl::Span<const PlannedFunction> functions,
                                        absl::Span<const BodySummary> bodies);

// Longest paths once back edges are removed. `main` is at level 0, and what no known call reaches,
// such as a callback, at 1.
std::vector<uint32_t> ComputeLevels(absl::Span<const GraphNode> graph, std::optional<size_t> main);

// The instructions of a function and of all its callees, if none has a loop or is recursive.
std::vector<std::optional<uint64_t>> ComputeConstantSizes(absl::Span<const GraphNode> graph);

}  // namespace tracer
