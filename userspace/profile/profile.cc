#include "profile/profile.h"

#include <algorithm>
#include <tuple>

namespace tracer {

namespace {

template <typename Row, typename Key>
void AddInOrder(std::vector<Row>& rows, const Row& row, Key key) {
  const auto place = std::ranges::lower_bound(rows, key(row), std::less(), key);
  if (place != rows.end() && key(*place) == key(row)) {
    place->count += row.count;
  } else {
    rows.insert(place, row);
  }
}

}  // namespace

void ClockSamples::Add(const ContextSamples& row) {
  AddInOrder(by_context, row,
             [](const ContextSamples& of) { return std::pair(of.context, of.function); });
}

void ClockSamples::Add(const LineSamples& row) {
  AddInOrder(by_line, row,
             [](const LineSamples& of) { return std::tie(of.function, of.file, of.line); });
}

void ClockSamples::Merge(const ClockSamples& other) {
  if (other.period_ns > 0) period_ns = other.period_ns;
  in_probes += other.in_probes;
  unattributed += other.unattributed;
  for (const ContextSamples& row : other.by_context) Add(row);
  for (const LineSamples& row : other.by_line) Add(row);
  for (const auto& [context, count] : other.unattributed_under)
    unattributed_under[context] += count;
}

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

std::vector<uint64_t> EntriesByFunction(const Profile& profile) {
  std::vector<uint64_t> entries(profile.functions.size());
  for (const auto& [id, tally] : profile.measured.contexts)
    entries[profile.contexts[id].function] += tally.calls;
  return entries;
}

}  // namespace tracer
