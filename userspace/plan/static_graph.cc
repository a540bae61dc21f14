#include "plan/static_graph.h"

#include <algorithm>

#include "code/flow_graph.h"
#include "plan/tail_calls.h"

namespace tracer {
namespace {

// Depth first from each start in turn: every node comes after those it leads to, back edges aside.
std::vector<size_t> PostOrder(absl::Span<const GraphNode> graph, absl::Span<const size_t> starts) {
  std::vector<size_t> order;
  std::vector<bool> seen(graph.size());
  std::vector<std::pair<size_t, size_t>> path;
  for (const size_t start : starts) {
    if (!seen[start]) path.emplace_back(start, 0);
    seen[start] = true;
    while (!path.empty()) {
      const auto [node, next] = path.back();
      ++path.back().second;
      if (const auto& successors = graph[node].callees; next == successors.size()) {
        order.push_back(node);
        path.pop_back();
      } else if (!seen[successors[next]]) {
        seen[successors[next]] = true;
        path.emplace_back(successors[next], 0);
      }
    }
  }
  return order;
}

// From `first`, then from the nodes that nothing calls, then from the rest.
std::vector<size_t> CalleesFirst(absl::Span<const GraphNode> graph, std::optional<size_t> first) {
  std::vector<bool> called(graph.size());
  for (const GraphNode& node : graph) {
    for (const size_t callee : node.callees) called[callee] = true;
  }
  std::vector<size_t> starts;
  if (first) starts.push_back(*first);
  for (const bool wanted : {false, true}) {
    for (size_t i = 0; i < graph.size(); ++i) {
      if (called[i] == wanted) starts.push_back(i);
    }
  }
  return PostOrder(graph, starts);
}

}  // namespace

BodySummary SummariseBody(const Module& module, const FunctionBody& body) {
  BodySummary summary{.instructions = body.instructions().size(),
                      .is_straight = !FlowGraph(body).HasLoop()};
  for (const Instruction& instruction : body.instructions()) {
    summary.is_straight &= instruction.operation != Operation::kSystemCall &&
                           instruction.operation != Operation::kRepeatedString;
    if (instruction.IsCall() || instruction.flow == Flow::kIndirectJump ||
        (instruction.IsDirectJump() && !body.Contains(instruction.target))) {
      summary.destinations.push_back(DestinationOf(module, instruction));
    }
  }
  return summary;
}

std::vector<GraphNode> BuildStaticGraph(absl::Span<const PlannedFunction> functions,
                                        absl::Span<const BodySummary> bodies) {
  const TracedFunctions traced(functions);
  std::vector<GraphNode> graph(functions.size());
  for (size_t i = 0; i < functions.size(); ++i) {
    const Module& module = *functions[i].selected.module;
    GraphNode& node = graph[i];
    node.instructions = bodies[i].instructions;
    node.is_straight = bodies[i].is_straight;
    for (const Destination& destination : bodies[i].destinations) {
      if (const PlannedFunction* callee = traced.Find(module, destination)) {
        node.callees.push_back(callee - functions.data());
      } else if (destination.import != "__stack_chk_fail") {
        node.is_straight = false;
      }
    }
  }
  return graph;
}

std::vector<uint32_t> ComputeLevels(absl::Span<const GraphNode> graph, std::optional<size_t> main) {
  std::vector<size_t> order = CalleesFirst(graph, main);
  std::ranges::reverse(order);
  std::vector<uint32_t> levels(graph.size(), 1);
  std::vector<bool> settled(graph.size());
  for (const size_t node : order) {
    if (node == main) levels[node] = 0;
    settled[node] = true;
    for (const size_t callee : graph[node].callees) {
      if (!settled[callee]) levels[callee] = std::max(levels[callee], levels[node] + 1);
    }
  }
  return levels;
}

std::vector<std::optional<uint64_t>> ComputeConstantSizes(absl::Span<const GraphNode> graph) {
  std::vector<std::optional<uint64_t>> sizes(graph.size());
  for (const size_t node : CalleesFirst(graph, std::nullopt)) {
    const std::vector<size_t>& callees = graph[node].callees;
    if (!graph[node].is_straight ||
        !std::ranges::all_of(callees, [&](size_t callee) { return sizes[callee].has_value(); })) {
      continue;
    }
    uint64_t size = graph[node].instructions;
    for (const size_t callee : callees)
      size = std::min<uint64_t>(size + *sizes[callee], UINT32_MAX);
    sizes[node] = size;
  }
  return sizes;
}

}  // namespace tracer
