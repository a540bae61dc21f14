#include "profile/stack_tree.h"

#include "absl/container/flat_hash_map.h"

namespace tracer {
namespace {

constexpr uint32_t kNoParent = StackNode::kNoParent;

// Also fills in the totals.
StackTree WithoutEmptyNodes(StackTree tree) {
  std::vector<bool> kept(tree.size());
  for (size_t index = tree.size(); index-- > 0;) {
    StackNode& node = tree[index];
    node.total_ns += node.self_ns;
    node.total_cpu_ns += node.cpu_ns;
    if (node.total_ns > 0 || node.calls > 0) kept[index] = true;
    if (node.parent == kNoParent || !kept[index]) continue;
    tree[node.parent].total_ns += node.total_ns;
    tree[node.parent].total_cpu_ns += node.total_cpu_ns;
    kept[node.parent] = true;
  }
  StackTree result;
  std::vector<uint32_t> new_indexes(tree.size());
  for (size_t index = 0; index < tree.size(); ++index) {
    if (!kept[index]) continue;
    new_indexes[index] = result.size();
    StackNode& node = result.emplace_back(tree[index]);
    if (node.parent != kNoParent) node.parent = new_indexes[node.parent];
  }
  return result;
}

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

}  // namespace

StackTree BuildStackTree(const Profile& profile, const ContextTimes& times,
                         const FittedSamples& samples) {
  StackTree tree;
  absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> indexes;
  std::vector<uint32_t> nodes;  // By ContextId.
  const auto add = [&](ContextId above, FunctionId function, uint64_t cpu_ns) {
    const uint32_t parent = above < nodes.size() ? nodes[above] : kNoParent;
    const auto [entry, is_new] = indexes.try_emplace({parent, function}, tree.size());
    if (is_new) tree.push_back({parent, function});
    tree[entry->second].cpu_ns += cpu_ns;
    tree[entry->second].self_ns += cpu_ns;
    return entry->second;
  };
  for (ContextId id = 0; id < profile.contexts.size(); ++id) {
    const Context& context = profile.contexts[id];
    const uint32_t node = context.folds_into
                              ? nodes[times.fold_targets[id]]
                              : add(context.parent, context.function, samples.own[id].ns);
    nodes.push_back(node);
    tree[node].calls += times.of[id].calls + times.of[id].tally.passed_over.calls;
    tree[node].self_ns += times.of[id].waits.blocked_ns;
  }
  for (const SampledPart& part : samples.parts) add(part.context, part.function, part.cpu_ns);
  return WithoutEmptyNodes(std::move(tree));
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
