// The call tree with the figures that people are shown, in text and on the page.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "report/rows.h"

namespace tracer {

struct FiguredTree {
  explicit FiguredTree(const ReportRows& report);

  // Whether only samples found the node, so that its calls are not known.
  bool IsSampled(size_t node) const {
    return nodes[node].calls == 0 && nodes[node].context == kRootContext;
  }
  bool IsRecursive(size_t node) const {
    return figures[node].recursive_calls > 0 || nodes[node].is_recursive;
  }

  StackTree nodes;               // With direct recursion folded.
  std::vector<Figures> figures;  // By node.
  // The roots' inclusive time. Exclusive times would not do, since upper bounds overlap.
  uint64_t whole_ns = 0;
};

// Leaves only the `limit` heaviest nodes of `is_kept`. No node counts as heavier than its parent,
// so those that stay still form a tree.
void KeepHeaviestNodes(const StackTree& tree, const std::function<uint64_t(size_t)>& weight_of,
                       size_t limit, std::vector<bool>& is_kept);

}  // namespace tracer
