#include "profile/profile.h"

namespace tracer {

void ContextTally::Merge(const ContextTally& other) {
  calls += other.calls;
  frameless_calls += other.frameless_calls;
  timed_calls += other.timed_calls;
  inclusive_ns += other.inclusive_ns;
  exclusive_ns += other.exclusive_ns;
  unwound_calls += other.unwound_calls;
  unfinished_calls += other.unfinished_calls;
  end_unseen_calls += other.end_unseen_calls;
  unrecorded_calls += other.unrecorded_calls;
  waiting_ns += other.waiting_ns;
}

void ThreadTally::Merge(const ThreadTally& other) {
  timed_calls += other.timed_calls;
  inclusive_ns += other.inclusive_ns;
  exclusive_ns += other.exclusive_ns;
}

void Measurements::Add(ContextId id, const Context& context, ThreadId thread,
                       const ContextTally& tally) {
  contexts[id].Merge(tally);
  threads[{thread, context.function}].Merge(
      {tally.timed_calls, context.recursive ? 0 : tally.inclusive_ns, tally.exclusive_ns});
}

void Measurements::Merge(const Measurements& other) {
  for (const auto& [id, tally] : other.contexts) contexts[id].Merge(tally);
  for (const auto& [id, histogram] : other.durations) durations[id].Merge(histogram);
  for (const auto& [ids, tally] : other.threads) threads[ids].Merge(tally);
}

}  // namespace tracer
