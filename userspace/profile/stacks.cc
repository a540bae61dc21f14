#include "profile/stacks.h"

namespace tracer {

StackId StackTable::Add(StackId callers, StackFrame frame) {
  const auto [id, is_new] =
      ids_.try_emplace({callers, frame.function, frame.place}, entries_.size());
  if (is_new) entries_.push_back({callers, frame});
  return id->second;
}

StackId StackCopier::Copy(StackId stack) {
  if (stack == kEmptyStack) return stack;
  if (const auto found = copies_.find(stack); found != copies_.end()) return found->second;
  auto [callers, frame] = from_.entries()[stack];
  if (functions_ != nullptr && frame.function != kNoFunction)
    frame.function = (*functions_)[frame.function];
  const StackId copy = to_.Add(Copy(callers), frame);
  return copies_[stack] = copy;
}

void SampledStacks::Merge(const SampledStacks& other, const Translation& translation) {
  StackCopier copier(other.table, table, translation.functions);
  for (const auto& [key, count] : other.counts) {
    const bool keeps_context = translation.contexts == nullptr || key.context == kRootContext;
    const uint64_t added = translation.count ? translation.count(count) : count;
    if (added == 0) continue;
    counts[{keeps_context ? key.context : (*translation.contexts)[key.context],
            copier.Copy(key.stack), key.is_whole}] += added;
  }
}

uint64_t SampledStacks::CountAll() const {
  uint64_t all = 0;
  for (const auto& [key, count] : counts) all += count;
  return all;
}

uint64_t SampledStacks::CountWhole() const {
  uint64_t whole = 0;
  for (const auto& [key, count] : counts) whole += key.is_whole ? count : 0;
  return whole;
}

}  // namespace tracer
