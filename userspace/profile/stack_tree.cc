#include "profile/stack_tree.h"

#include <algorithm>

namespace tracer {
namespace {

constexpr uint32_t kNoParent = StackNode::kNoParent;

void AddOwnFigures(const StackNode& from, StackNode& into) {
  into.may_have_others_calls |= from.may_have_others_calls;
  into.calls += from.calls;
  into.self_ns += from.self_ns;
  into.cpu_ns += from.cpu_ns;
}

}  // namespace

std::vector<bool> FindOutermostNodes(const StackTree& tree) {
  std::vector<std::vector<uint32_t>> children(tree.size() + 1);
  for (uint32_t index = 0; index < tree.size(); ++index)
    children[std::min<size_t>(tree[index].parent, tree.size())].push_back(index);
  std::vector<bool> outermost(tree.size());
  absl::flat_hash_map<FunctionId, uint32_t> on_stack;
  for (uint32_t at = tree.size(); at != tree.size() || !children[at].empty();) {
    if (children[at].empty()) {
      --on_stack[tree[at].function];
      at = std::min<size_t>(tree[at].parent, tree.size());
    } else {
      const uint32_t child = children[at].back();
      children[at].pop_back();
      outermost[child] = on_stack[tree[child].function]++ == 0;
      at = child;
    }
  }
  return outermost;
}

uint32_t StackTreeBuilder::Child(uint32_t parent, FunctionId function, bool is_inlined) {
  const auto [entry, is_new] = indexes_.try_emplace({parent, function}, tree_.size());
  if (is_new) tree_.push_back({.parent = parent, .function = function, .is_inlined = is_inlined});
  return entry->second;
}

StackTree StackTreeBuilder::Finish() {
  std::vector<bool> kept(tree_.size());
  for (size_t index = tree_.size(); index-- > 0;) {
    StackNode& node = tree_[index];
    node.total_ns += node.self_ns;
    node.total_cpu_ns += node.cpu_ns;
    if (node.total_ns > 0 || node.calls > 0) kept[index] = true;
    if (node.parent == kNoParent || !kept[index]) continue;
    tree_[node.parent].total_ns += node.total_ns;
    tree_[node.parent].total_cpu_ns += node.total_cpu_ns;
    kept[node.parent] = true;
  }
  StackTree result;
  std::vector<uint32_t> new_indexes(tree_.size());
  for (size_t index = 0; index < tree_.size(); ++index) {
    if (!kept[index]) continue;
    new_indexes[index] = result.size();
    StackNode& node = result.emplace_back(tree_[index]);
    if (node.parent != kNoParent) node.parent = new_indexes[node.parent];
  }
  return result;
}

uint32_t HostOf(const StackTree& tree, uint32_t node) {
  while (node != kNoParent && tree[node].is_inlined) node = tree[node].parent;
  return node;
}

StackTree WithoutInlined(const StackTree& tree) {
  if (std::ranges::none_of(tree, &StackNode::is_inlined)) return tree;
  StackTreeBuilder builder;
  std::vector<uint32_t> hosts;
  hosts.reserve(tree.size());
  for (const StackNode& node : tree) {
    const uint32_t above = node.parent == kNoParent ? kNoParent : hosts[node.parent];
    hosts.push_back(node.is_inlined && above != kNoParent ? above
                                                          : builder.Child(above, node.function));
    AddOwnFigures(node, builder[hosts.back()]);
  }
  return builder.Finish();
}

StackTree FoldRecursion(const StackTree& tree) {
  StackTreeBuilder builder;
  std::vector<uint32_t> folded;
  folded.reserve(tree.size());
  for (const StackNode& node : tree) {
    const uint32_t above = node.parent == kNoParent ? kNoParent : folded[node.parent];
    const uint32_t caller = HostOf(builder.tree(), above);
    const bool folds = caller != kNoParent && builder[caller].function == node.function;
    const size_t nodes_before = builder.tree().size();
    folded.push_back(folds ? caller : builder.Child(above, node.function, node.is_inlined));
    StackNode& into = builder[folded.back()];
    into.context = builder.tree().size() > nodes_before ? node.context : kRootContext;
    into.is_recursive |= folds;
    AddOwnFigures(node, into);
  }
  return builder.Finish();
}

TreeTotals AddUp(const StackTree& tree) {
  TreeTotals totals;
  const std::vector<bool> outermost = FindOutermostNodes(tree);
  for (size_t index = 0; index < tree.size(); ++index) {
    const StackNode& node = tree[index];
    const auto add_to = [&](StackTotal& sum) {
      sum.calls += node.calls;
      sum.total_ns += outermost[index] ? node.total_ns : 0;
      sum.total_cpu_ns += outermost[index] ? node.total_cpu_ns : 0;
    };
    add_to(totals.functions[node.function]);
    if (node.parent != kNoParent) add_to(totals.edges[{tree[node.parent].function, node.function}]);
  }
  return totals;
}

}  // namespace tracer
