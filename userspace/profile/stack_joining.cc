#include "profile/stack_joining.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "profile/arithmetic.h"

namespace tracer {
namespace {

constexpr uint32_t kNoNode = StackNode::kNoParent;

// Returns the node of each stack.
std::vector<uint32_t> AddStacks(const Profile& profile, const StackTable& table,
                                StackTreeBuilder& builder) {
  std::vector<uint32_t> nodes;
  nodes.reserve(table.entries().size());
  for (const auto& [callers, frame] : table.entries()) {
    const uint32_t parent = callers == kEmptyStack ? kNoNode : nodes[callers];
    const uint32_t caller = HostOf(builder.tree(), parent);
    // As in the contexts, a function with probes that calls itself has one node.
    const bool folds = caller != kNoNode && builder[caller].function == frame.function &&
                       frame.function != kNoFunction && !profile.functions[frame.function].unprobed;
    uint32_t node = folds ? caller : builder.Child(parent, frame.function);
    if (const auto at_place = profile.samples.inlined.find(frame);
        at_place != profile.samples.inlined.end()) {
      for (const FunctionId inlined : at_place->second) {
        if (profile.functions[inlined].symbol != profile.functions[frame.function].symbol)
          node = builder.Child(node, inlined, true);
      }
    }
    nodes.push_back(node);
  }
  return nodes;
}

class StackJoiner {
 public:
  StackJoiner(const Profile& profile, const ContextTimes& times, const FittedSamples& samples)
      : profile_(profile), times_(times), samples_(samples), homes_(profile.contexts.size()) {}

  StackTree Run() {
    if (!samples_.stacks.empty()) AddSampledStacks();
    for (const auto& [key, stacks] : samples_.stacks) {
      for (const PlacedStack& stack : stacks) {
        if (stack.is_whole) AddWay(key, JoinWhole(key.first, stack), stack.count);
      }
    }
    for (ContextId id = 0; id < profile_.contexts.size(); ++id) AddContext(id);
    for (const auto& [key, stacks] : samples_.stacks) {
      for (const PlacedStack& stack : stacks) {
        if (!stack.is_whole) AddWay(key, JoinCut(key.first, stack), stack.count);
      }
    }
    for (ContextId id = 0; id < profile_.contexts.size(); ++id) {
      if (!profile_.contexts[id].folds_into)
        Divide({id, profile_.contexts[id].function}, samples_.own[id].ns, homes_[id].node);
    }
    for (const auto& [context, function, cpu_ns] : samples_.parts)
      Divide({context, function}, cpu_ns, builder_.Child(HomeOf(context), function));
    return builder_.Finish();
  }

 private:
  using Key = std::pair<ContextId, FunctionId>;

  // The node that has a context's calls and blocked time. Samples may have found it at several.
  struct Home {
    uint32_t node = kNoNode;
    uint64_t samples = 0;
    bool is_one_of_several = false;
  };

  void AddSampledStacks() {
    const SampledStacks& sampled = profile_.samples.stacks;
    nodes_of_stacks_ = AddStacks(profile_, sampled.table, builder_);
    samples_beneath_.resize(builder_.tree().size());
    for (const auto& [key, count] : sampled.counts)
      samples_beneath_[nodes_of_stacks_[key.stack]] += count;
    for (size_t node = samples_beneath_.size(); node-- > 0;) {
      if (const uint32_t parent = builder_[node].parent; parent != kNoNode)
        samples_beneath_[parent] += samples_beneath_[node];
    }
  }

  uint32_t HomeOf(ContextId id) const { return id < homes_.size() ? homes_[id].node : kNoNode; }

  std::vector<uint32_t> PathOf(const PlacedStack& stack) const {
    std::vector<uint32_t> path;
    for (uint32_t node = nodes_of_stacks_[stack.stack]; node != kNoNode;
         node = builder_.tree()[node].parent) {
      path.push_back(node);
    }
    std::ranges::reverse(path);
    return path;
  }

  // Goes on from `node` by the same functions as `path`, which may begin elsewhere.
  uint32_t Follow(uint32_t node, absl::Span<const uint32_t> path) {
    if (!path.empty() && builder_[path[0]].parent == node) return path.back();
    for (const uint32_t step : path)
      node = builder_.Child(node, builder_[step].function, builder_[step].is_inlined);
    return node;
  }

  // Each call that probes saw is on a whole stack too, in the same order. One that is not, as when
  // its end went unseen, is put in, so that its time stays within it.
  uint32_t JoinWhole(ContextId innermost, const PlacedStack& stack) {
    // Each costs a search of the whole stack.
    constexpr int kMostMissing = 8;
    std::vector<ContextId> calls;
    for (ContextId id = innermost; id < homes_.size(); id = profile_.contexts[id].parent)
      calls.push_back(times_.fold_targets[id]);
    const std::vector<uint32_t> path = PathOf(stack);
    absl::Span<const uint32_t> rest = path;
    uint32_t node = kNoNode;
    int missing = 0;
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      const FunctionId function = profile_.contexts[*call].function;
      const auto is_it = [&](uint32_t step) { return builder_[step].function == function; };
      const auto* found = missing < kMostMissing ? std::ranges::find_if(rest, is_it) : rest.end();
      if (found == rest.end()) {
        ++missing;
        node = builder_.Child(node, function);
      } else {
        const size_t steps = found + 1 - rest.begin();
        node = Follow(node, rest.first(steps));
        rest.remove_prefix(steps);
      }
      Offer(*call, node, stack.count);
    }
    return Follow(node, rest);
  }

  // The context stands in for the outer frames.
  uint32_t JoinCut(ContextId context, const PlacedStack& stack) {
    const std::vector<uint32_t> path = PathOf(stack);
    auto inner = path.begin();
    for (auto step = path.begin(); step != path.end() && context != kRootContext; ++step) {
      if (builder_[*step].function == profile_.contexts[context].function) inner = step + 1;
    }
    return Follow(HomeOf(context), absl::MakeSpan(path).subspan(inner - path.begin()));
  }

  void Offer(ContextId id, uint32_t node, uint64_t count) {
    Home& home = homes_[id];
    home.is_one_of_several |= home.node != kNoNode && home.node != node;
    const uint64_t samples = node < samples_beneath_.size() ? samples_beneath_[node] : count;
    if (samples < home.samples) return;
    home.node = node;
    home.samples = samples;
  }

  void AddWay(const Key& key, uint32_t node, uint64_t count) {
    const uint32_t host = HostOf(builder_.tree(), node);
    if (host == kNoNode || builder_[host].function != key.second)
      node = builder_.Child(node, key.second);
    ways_[key].emplace_back(node, count);
  }

  void AddContext(ContextId id) {
    const Context& context = profile_.contexts[id];
    Home& home = homes_[id];
    if (context.folds_into) {
      home = homes_[times_.fold_targets[id]];
      return;
    }
    if (home.node == kNoNode) home.node = builder_.Child(HomeOf(context.parent), context.function);
    const ContextTime& time = times_.of[id];
    StackNode& node = builder_[home.node];
    const bool is_first = homes_taken_.insert(home.node).second;
    node.context = is_first && !home.is_one_of_several ? id : kRootContext;
    node.may_have_others_calls |= home.is_one_of_several;
    node.calls += time.calls + time.tally.passed_over.calls;
    node.self_ns += time.waits.blocked_ns;
  }

  // Among the ways by which its samples were reached, or else all to `direct`.
  void Divide(const Key& key, uint64_t cpu_ns, uint32_t direct) {
    const auto found = ways_.find(key);
    const Ways only_direct = {{direct, 1}};
    const Ways& ways = found == ways_.end() ? only_direct : found->second;
    uint64_t samples_left = 0;
    for (const auto& [node, count] : ways) samples_left += count;
    for (const auto& [node, count] : ways) {
      const uint64_t share_ns = count >= samples_left ? cpu_ns : Scale(cpu_ns, count, samples_left);
      builder_[node].cpu_ns += share_ns;
      builder_[node].self_ns += share_ns;
      cpu_ns -= share_ns;
      samples_left -= count;
    }
  }

  using Ways = absl::InlinedVector<std::pair<uint32_t, uint64_t>, 1>;  // Nodes, with their samples.

  const Profile& profile_;
  const ContextTimes& times_;
  const FittedSamples& samples_;
  StackTreeBuilder builder_;
  std::vector<uint32_t> nodes_of_stacks_;
  std::vector<uint64_t> samples_beneath_;  // By node, for those that stacks alone made.
  std::vector<Home> homes_;                // By ContextId.
  absl::flat_hash_set<uint32_t> homes_taken_;
  absl::flat_hash_map<Key, Ways> ways_;
};

}  // namespace

StackTree JoinStacks(const Profile& profile, const ContextTimes& times,
                     const FittedSamples& samples) {
  return StackJoiner(profile, times, samples).Run();
}

StackTree TreeOfEvents(const Profile& profile) {
  const SampledStacks& sampled = profile.samples.event.stacks;
  StackTreeBuilder builder;
  const std::vector<uint32_t> nodes = AddStacks(profile, sampled.table, builder);
  for (const auto& [key, count] : sampled.counts) {
    builder[nodes[key.stack]].self_ns += count;
    builder[nodes[key.stack]].cpu_ns += count;
  }
  return builder.Finish();
}

StackTree TreeOfWaits(const Profile& profile) {
  StackTreeBuilder builder;
  const std::vector<uint32_t> nodes = AddStacks(profile, profile.samples.stacks.table, builder);
  for (const WaitFigures& waits : ComputeWaitFigures(profile.samples.waits)) {
    const StackId stack = waits.cause.stack;
    const uint32_t node = stack == kEmptyStack ? builder.Child(kNoNode, kNoFunction) : nodes[stack];
    builder[node].self_ns += waits.ns;
    builder[node].calls += waits.count;
  }
  return builder.Finish();
}

}  // namespace tracer
