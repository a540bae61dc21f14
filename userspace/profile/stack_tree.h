// All self time in one tree, whether probes or only the clock sampler saw it.
#pragma once

#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/ids.h"

namespace tracer {

struct StackNode {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  uint32_t parent = kNoParent;  // A lower index.
  FunctionId function = 0;      // kNoFunction for samples in code with no name.
  uint64_t calls = 0;
  uint64_t self_ns = 0;
  uint64_t total_ns = 0;  // With the self time of all beneath it.
  uint64_t cpu_ns = 0;    // These are the parts of those two on a CPU.
  uint64_t total_cpu_ns = 0;
  ContextId context = kRootContext;    // If it stands for one context, and for all of that.
  bool may_have_others_calls = false;  // Probes do not know by which of several ways they came.
  bool is_recursive = false;           // Only after FoldRecursion.
  bool is_inlined = false;             // Its self time counts as that of the node that it is in.
};

// The nodes of each function add up to its self time, so every export agrees with the report.
using StackTree = std::vector<StackNode>;

class StackTreeBuilder {
 public:
  // Adds it if it is new.
  uint32_t Child(uint32_t parent, FunctionId function, bool is_inlined = false);
  StackNode& operator[](size_t node) { return tree_[node]; }
  const StackTree& tree() const { return tree_; }
  // Fills in the totals, and leaves out the nodes that have neither time nor calls.
  StackTree Finish();

 private:
  StackTree tree_;
  absl::flat_hash_map<std::pair<uint32_t, FunctionId>, uint32_t> indexes_;
};

// The node itself, unless it is inlined. Then the one whose code it is in.
uint32_t HostOf(const StackTree& tree, uint32_t node);
StackTree WithoutInlined(const StackTree& tree);
// A function that calls itself directly gets one node for all those levels.
StackTree FoldRecursion(const StackTree& tree);
// Those with no other node of their function above them.
std::vector<bool> FindOutermostNodes(const StackTree& tree);

struct StackTotal {
  uint64_t calls = 0;
  uint64_t total_ns = 0;
  uint64_t total_cpu_ns = 0;
};

// Time counts where a function is outermost, so that recursion adds none.
struct TreeTotals {
  std::map<FunctionId, StackTotal> functions;
  std::map<std::pair<FunctionId, FunctionId>, StackTotal> edges;  // By caller and callee.
};

TreeTotals AddUp(const StackTree& tree);

}  // namespace tracer
