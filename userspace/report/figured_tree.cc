#include "report/figured_tree.h"

#include <algorithm>

namespace tracer {

FiguredTree::FiguredTree(const ReportRows& report)
    : nodes(FoldRecursion(report.Stacks())), figures(nodes.size()) {
  std::vector<uint64_t> beneath_ns(nodes.size());
  // From the end, since callees come after their callers.
  for (size_t index = nodes.size(); index-- > 0;) {
    const StackNode& node = nodes[index];
    Figures& own = figures[index];
    if (node.context != kRootContext) {
      own = report.figures().contexts[node.context];
    } else {
      own.exclusive = own.self = own.cpu =
          node.self_ns > 0 ? Time{node.self_ns, Quality::kEstimate} : Time();
      own.calls = node.calls;
      own.calls_quality = node.may_have_others_calls || node.calls == 0
                              ? Quality::kEstimate
                              : report.Of(node.function).calls_quality;
    }
    // Samples also show calls that had no frame.
    const uint64_t least_ns = node.self_ns + beneath_ns[index];
    const uint64_t measured_ns = own.inclusive.ns.value_or(0);
    if (node.context == kRootContext || Matters(Minus(least_ns, measured_ns), measured_ns))
      own.inclusive = {least_ns, Quality::kEstimate};
    (node.parent == StackNode::kNoParent ? whole_ns : beneath_ns[node.parent]) +=
        own.inclusive.ns.value_or(0);
  }
}

void KeepHeaviestNodes(const StackTree& tree, const std::function<uint64_t(size_t)>& weight_of,
                       size_t limit, std::vector<bool>& is_kept) {
  std::vector<uint64_t> weights(tree.size());
  std::vector<uint32_t> ranked;
  for (uint32_t index = 0; index < tree.size(); ++index) {
    const uint32_t parent = tree[index].parent;
    weights[index] =
        std::min(weight_of(index), parent == StackNode::kNoParent ? UINT64_MAX : weights[parent]);
    if (is_kept[index]) ranked.push_back(index);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](uint32_t index) { return weights[index]; });
  for (size_t rank = limit; rank < ranked.size(); ++rank) is_kept[ranked[rank]] = false;
}

}  // namespace tracer
