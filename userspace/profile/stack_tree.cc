#include "profile/stack_tree.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace tracer {
namespace {

constexpr uint32_t kNoParent = StackNode::kNoParent;

class TreeBuilder {
 public:
  TreeBuilder(const Profile& profile, const ProfileFigures& figures,
              absl::Span<const SelfTime> self_times)
      : profile_(profile), figures_(figures), self_times_(self_times) {}

  StackTree Run() {
    for (ContextId id = 0; id < profile_.contexts.size(); ++id) AddContext(id);
    if (HasEnoughSamples(profile_)) AddSamples();
    ShareOutSelfTimes();
    return WithoutIdleNodes();
  }

 private:
  // What shows where in the tree a function's self time lies.
  struct Evidence {
    uint64_t exclusive_ns = 0;
    uint64_t own_samples_ns = 0;  // With its waiting.
    uint64_t other_samples_ns = 0;
  };

  uint32_t NodeFor(uint32_t parent, FunctionId function) {
    const auto [entry, is_new] = indexes_.try_emplace({parent, function}, tree_.size());
    if (is_new) {
      tree_.push_back({parent, function});
      evidence_.emplace_back();
    }
    return entry->second;
  }

  uint32_t NodeOf(ContextId context) const {
    return context < nodes_.size() ? nodes_[context] : kNoParent;
  }

  void AddContext(ContextId id) {
    const Context& context = profile_.contexts[id];
    nodes_.push_back(context.folds_into ? NodeOf(*context.folds_into)
                                        : NodeFor(NodeOf(context.parent), context.function));
    const Figures& measured = figures_.contexts[id];
    tree_[nodes_[id]].calls += measured.calls;
    evidence_[nodes_[id]].exclusive_ns += measured.exclusive.ns.value_or(0);
    evidence_[nodes_[id]].own_samples_ns += measured.waiting_ns.value_or(0);
  }

  // Returns the node that they belong to.
  uint32_t AddSamplesUnder(ContextId context, FunctionId function, uint64_t count) {
    const uint64_t ns = count * profile_.samples.period_ns;
    uint32_t node = NodeOf(context);
    if (node == kNoParent || tree_[node].function != function) {
      if (node != kNoParent) evidence_[node].other_samples_ns += ns;
      node = NodeFor(node, function);
    }
    evidence_[node].own_samples_ns += ns;
    return node;
  }

  void AddSamples() {
    const ClockSamples& samples = profile_.samples;
    for (const auto& [context, function, count] : samples.by_context)
      AddSamplesUnder(context, function, count);
    uint64_t left = samples.unattributed;
    const auto add_unnamed = [&](ContextId context, uint64_t count) {
      const uint32_t node = AddSamplesUnder(context, kNoFunction, count);
      tree_[node].self_ns += count * samples.period_ns;
      left -= count;
    };
    for (const auto& [context, count] : samples.unattributed_under)
      add_unnamed(context, std::min(count, left));
    add_unnamed(kRootContext, left);
  }

  uint64_t WeightOf(size_t node) const {
    const Evidence& seen = evidence_[node];
    if (self_times_[tree_[node].function].by_samples) return seen.own_samples_ns;
    return seen.exclusive_ns - std::min(seen.exclusive_ns, seen.other_samples_ns);
  }

  void ShareOutSelfTimes() {
    std::vector<uint64_t> weight_left(self_times_.size());
    std::vector<uint64_t> time_left;
    for (const SelfTime& time : self_times_) time_left.push_back(time.self.ns.value_or(0));
    for (size_t node = 0; node < tree_.size(); ++node) {
      if (tree_[node].function != kNoFunction) weight_left[tree_[node].function] += WeightOf(node);
    }
    for (size_t node = 0; node < tree_.size(); ++node) {
      const FunctionId function = tree_[node].function;
      if (function == kNoFunction) continue;
      uint64_t& left = time_left[function];
      tree_[node].self_ns =
          weight_left[function] == 0 ? left : Scale(left, WeightOf(node), weight_left[function]);
      left -= tree_[node].self_ns;
      weight_left[function] -= WeightOf(node);
    }
  }

  StackTree WithoutIdleNodes() {
    std::vector<bool> kept(tree_.size());
    for (size_t index = tree_.size(); index-- > 0;) {
      StackNode& node = tree_[index];
      node.total_ns += node.self_ns;
      if (node.total_ns > 0 || node.calls > 0) kept[index] = true;
      if (node.parent == kNoParent || !kept[index]) continue;
      tree_[node.parent].total_ns += node.total_ns;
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

  const Profile& profile_;
  const ProfileFigures& figures_;
  const absl::Span<const SelfTime> self_times_;
  StackTree tree_;
  std::vector<Evidence> evidence_;
  std::vector<uint32_t> nodes_;  // By ContextId.
  absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> indexes_;
};

bool IsOutermost(const StackTree& tree, const StackNode& node) {
  for (uint32_t above = node.parent; above != kNoParent; above = tree[above].parent) {
    if (tree[above].function == node.function) return false;
  }
  return true;
}

}  // namespace

StackTree BuildStackTree(const Profile& profile, const ProfileFigures& figures,
                         absl::Span<const SelfTime> self_times) {
  return TreeBuilder(profile, figures, self_times).Run();
}

TreeTotals AddUp(const StackTree& tree) {
  TreeTotals totals;
  for (const StackNode& node : tree) {
    const uint64_t total_ns = IsOutermost(tree, node) ? node.total_ns : 0;
    totals.functions[node.function] += total_ns;
    if (node.parent == kNoParent) continue;
    EdgeTotal& edge = totals.edges[{tree[node.parent].function, node.function}];
    edge.calls += node.calls;
    edge.total_ns += total_ns;
  }
  return totals;
}

}  // namespace tracer
