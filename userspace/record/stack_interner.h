#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "base/limits.h"
#include "record/sample_names.h"

namespace tracer {

// Fills an UnnamedStacks with each frame and stack once.
class StackInterner {
 public:
  UnnamedStacks& stacks() { return stacks_; }

  // In `frames`. A new one gets the next.
  uint32_t IndexOf(SampleRecord frame) {
    frame.line = 0;
    const auto [index, is_new] = frame_indexes_.try_emplace(frame, stacks_.frames.size());
    if (is_new) stacks_.frames.push_back(frame);
    return index->second;
  }

  // `table` is one of those in `stacks`.
  StackId Intern(absl::Span<const SampleRecord> innermost_first, StackTable& table) {
    StackId stack = kEmptyStack;
    for (size_t i = std::min(innermost_first.size(), kMostStackDepth); i-- > 0;)
      stack = table.Add(stack, {IndexOf(innermost_first[i])});
    return stack;
  }

  UnnamedStacks Take() {
    frame_indexes_.clear();
    return std::exchange(stacks_, {});
  }

 private:
  UnnamedStacks stacks_;
  absl::flat_hash_map<SampleRecord, uint32_t> frame_indexes_;
};

}  // namespace tracer
