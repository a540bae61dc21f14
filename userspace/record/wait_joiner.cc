#include "record/wait_joiner.h"

#include <algorithm>

namespace tracer {

WaitStack WaitJoiner::TakeStack(const SampleId& id) {
  const auto found = stacks_.find(id.task);
  if (found == stacks_.end() || found->second.first != id.time_ns) return {};
  return std::move(stacks_.extract(found).mapped().second);
}

void WaitJoiner::AddWait(WaitRecord record) {
  WaitStack waker_stack = TakeStack(record.waker_stack);
  std::vector<JoinedWait>& list = record.resumption == 0 ? joined_ : unresumed_[record.task];
  list.push_back({std::move(record), std::move(waker_stack)});
}

void WaitJoiner::AddResumption(const ResumptionRecord& record) {
  const WaitStack stack = TakeStack(record.stack);
  auto waits = unresumed_.extract(record.stack.task);
  if (!waits) return;
  for (JoinedWait& wait : waits.mapped()) {
    // Otherwise its own resumption found no room in the ring.
    if (wait.record.resumption == record.number) {
      wait.stack = stack;
      wait.image_ns = record.image_ns;
      if (wait.record.reason != kWaitForCpu) wait.object = record.object;
    }
    joined_.push_back(std::move(wait));
  }
}

std::vector<JoinedWait> WaitJoiner::Take(uint64_t given_up_before_ns) {
  absl::erase_if(stacks_,
                 [&](const auto& entry) { return entry.second.first < given_up_before_ns; });
  absl::erase_if(unresumed_, [&](auto& entry) {
    if (entry.second.front().record.end_ns >= given_up_before_ns) return false;
    std::ranges::move(entry.second, std::back_inserter(joined_));
    return true;
  });
  return std::exchange(joined_, {});
}

}  // namespace tracer
