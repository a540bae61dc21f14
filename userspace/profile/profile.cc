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
}

void ThreadTally::Merge(const ThreadTally& other) {
  timed_calls += other.timed_calls;
  inclusive_ns += other.inclusive_ns;
  exclusive_ns += other.exclusive_ns;
}

void Measurements::Add(const Call& call, const Context& context) {
  ContextTally& tally = contexts[call.context];
  ++tally.timed_calls;
  tally.inclusive_ns += call.inclusive_ns;
  tally.exclusive_ns += call.exclusive_ns;
  if ((call.flags & Call::kUnwound) != 0) ++tally.unwound_calls;
  if ((call.flags & Call::kUnfinished) != 0) ++tally.unfinished_calls;
  if ((call.flags & Call::kEndUnseen) != 0) {
    ++tally.end_unseen_calls;
  } else {
    durations[context.function].Add(call.inclusive_ns);
  }
  threads[{call.thread, context.function}].Merge(
      {1, context.recursive ? 0 : call.inclusive_ns, call.exclusive_ns});
}

void Measurements::Merge(const Measurements& other) {
  for (const auto& [id, tally] : other.contexts) contexts[id].Merge(tally);
  for (const auto& [id, histogram] : other.durations) durations[id].Merge(histogram);
  for (const auto& [ids, tally] : other.threads) threads[ids].Merge(tally);
}

}  // namespace tracer
