#include "analysis/paired_stacks.h"

#include "absl/container/flat_hash_map.h"
#include "analysis/matching.h"

namespace tracer {
namespace {

StackTree TreeOfMainCallers(const RunSummary& run) {
  StackTree tree;
  std::vector<std::optional<uint32_t>> nodes(run.functions.size());
  for (size_t first = 0; first < nodes.size(); ++first) {
    // Up to one that has its node, or that closes a circle and so gets no parent.
    std::vector<size_t> chain;
    uint32_t parent = StackNode::kNoParent;
    for (size_t index = first;; index = run.functions[index].callers[0]) {
      if (nodes[index]) {
        parent = *nodes[index];
        break;
      }
      nodes[index] = StackNode::kNoParent;
      chain.push_back(index);
      if (run.functions[index].callers.empty()) break;
    }
    for (auto index = chain.rbegin(); index != chain.rend(); ++index) {
      tree.push_back({parent, static_cast<FunctionId>(*index), 0, run.functions[*index].self_ns});
      nodes[*index] = parent = tree.size() - 1;
    }
  }
  return tree;
}

}  // namespace

std::vector<PairedStack> PairStacks(absl::Span<const RunSummary> base,
                                    absl::Span<const RunSummary> target) {
  std::vector<PairedStack> stacks;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> indexes;
  for (const auto& [side, runs] : {std::pair{kBase, base}, {kTarget, target}}) {
    for (const RunSummary& run : runs) {
      std::vector<std::string> names;
      for (const FunctionSummary& function : run.functions)
        names.push_back(StableName(function.name));
      for (const std::string& name : run.other_names) names.push_back(StableName(name));
      std::vector<uint32_t> paired;
      for (const StackNode& node : run.stacks.empty() ? TreeOfMainCallers(run) : run.stacks) {
        const uint32_t parent =
            node.parent == StackNode::kNoParent ? node.parent : paired[node.parent];
        // Code with no name is passed over.
        if (node.function == kNoFunction) {
          paired.push_back(parent);
          continue;
        }
        const auto [index, is_new] =
            indexes.try_emplace({parent, names[node.function]}, stacks.size());
        if (is_new) stacks.push_back({parent, names[node.function]});
        stacks[index->second].self_ns[side] +=
            static_cast<double>(node.self_ns) / static_cast<double>(runs.size());
        paired.push_back(index->second);
      }
    }
  }
  return stacks;
}

}  // namespace tracer
