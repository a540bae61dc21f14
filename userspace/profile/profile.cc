#include "profile/profile.h"

#include <algorithm>
#include <tuple>

namespace tracer {

namespace {

auto KeyOfRow(const ContextSamples& row) { return std::pair(row.context, row.function); }
auto KeyOfRow(const LineSamples& row) { return std::tie(row.function, row.file, row.line); }

// `more` may be in any order.
template <typename Row>
void AddInOrder(std::vector<Row>& rows, std::vector<Row> more) {
  const auto is_before = [](const Row& a, const Row& b) { return KeyOfRow(a) < KeyOfRow(b); };
  std::ranges::stable_sort(more, is_before);
  const auto old_size = std::ssize(rows);
  for (Row& row : more) {
    const auto place = std::lower_bound(rows.begin(), rows.begin() + old_size, row, is_before);
    if (place != rows.begin() + old_size && !is_before(row, *place)) {
      place->count += row.count;
    } else if (std::ssize(rows) > old_size && !is_before(rows.back(), row)) {
      rows.back().count += row.count;
    } else {
      rows.push_back(std::move(row));
    }
  }
  if (std::ssize(rows) == old_size) return;
  const auto added = rows.begin() + old_size;
  std::inplace_merge(std::lower_bound(rows.begin(), added, *added, is_before), added, rows.end(),
                     is_before);
}

}  // namespace

void ClockSamples::Add(const ContextSamples& row) { AddInOrder(by_context, {row}); }
void ClockSamples::Add(const LineSamples& row) { AddInOrder(by_line, {row}); }

uint64_t ClockSamples::CountOf(ContextId context, FunctionId function) const {
  const auto key = [](const ContextSamples& row) { return KeyOfRow(row); };
  const auto found = std::ranges::lower_bound(by_context, std::pair(context, function), {}, key);
  return found != by_context.end() && key(*found) == std::pair(context, function) ? found->count
                                                                                  : 0;
}

void ClockSamples::Merge(const ClockSamples& other) {
  if (other.period_ns > 0) period_ns = other.period_ns;
  in_probes += other.in_probes;
  unattributed += other.unattributed;
  AddInOrder(by_context, other.by_context);
  AddInOrder(by_line, other.by_line);
  for (const auto& [context, count] : other.unattributed_under)
    unattributed_under[context] += count;
  stacks.Merge(other.stacks, {});
  stackless += other.stackless;
  if (!other.event.name.empty()) event.name = other.event.name;
  event.stacks.Merge(other.event.stacks, {});
  event.lost += other.event.lost;
  StackCopier copier(other.stacks.table, stacks.table);
  waits.Merge(other.waits, copier);
  heap.Merge(other.heap, std::bind_front(&StackCopier::Copy, &copier));
  inlined.insert(other.inlined.begin(), other.inlined.end());
}

void ClockSamples::MarkFunctions(std::vector<bool>& occurs) const {
  for (const ContextSamples& row : by_context) occurs[row.function] = true;
  for (const StackTable* table : {&stacks.table, &event.stacks.table}) {
    for (const auto& [callers, frame] : table->entries()) {
      if (frame.function != kNoFunction) occurs[frame.function] = true;
    }
  }
  for (const auto& [frame, functions] : inlined) {
    for (const FunctionId function : functions) occurs[function] = true;
  }
}

std::vector<FunctionId> ClockSamples::FunctionsOn(const StackTable& table, StackId stack) const {
  std::vector<FunctionId> functions;
  for (; stack != kEmptyStack; stack = table.entries()[stack].callers) {
    const StackFrame& frame = table.entries()[stack].frame;
    if (const auto found = inlined.find(frame); found != inlined.end())
      functions.insert(functions.end(), found->second.rbegin(), found->second.rend());
    functions.push_back(frame.function);
  }
  std::ranges::reverse(functions);
  return functions;
}

size_t Profile::CountProbed() const {
  return std::ranges::count_if(functions, [](const FunctionInfo& function) {
    return !function.unprobed && !function.is_span();
  });
}

Pauses Pauses::Within(uint64_t ns) const {
  Pauses cut{.blocked_ns = std::min(blocked_ns, ns)};
  cut.runnable_ns = std::min(runnable_ns, ns - cut.blocked_ns);
  cut.tracer_ns = std::min(tracer_ns, ns - cut.waiting_ns());
  cut.inflated_ns = std::min(inflated_ns, cut.blocked_ns);
  return cut;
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
  pauses.Add(other.pauses);
  pauses_of_calls.Add(other.pauses_of_calls);
  passed_over.Add(other.passed_over);
}

void ThreadTally::Merge(const ThreadTally& other) {
  timed_calls += other.timed_calls;
  inclusive_ns += other.inclusive_ns;
  exclusive_ns += other.exclusive_ns;
  root_waiting_ns += other.root_waiting_ns;
}

void Measurements::Add(ContextId id, const Context& context, ThreadId thread,
                       const ContextTally& tally) {
  contexts[id].Merge(tally);
  threads[{thread, context.function}].Merge(
      {tally.timed_calls, context.recursive ? 0 : tally.inclusive_ns, tally.exclusive_ns,
       context.caller == kNoFunction ? tally.pauses_of_calls.waiting_ns() : 0});
}

void Measurements::Merge(const Measurements& other) {
  for (const auto& [id, tally] : other.contexts) contexts[id].Merge(tally);
  for (const auto& [id, histogram] : other.durations) durations[id].Merge(histogram);
  for (const auto& [ids, tally] : other.threads) threads[ids].Merge(tally);
  for (const auto& [probe, count] : other.events) events[probe] += count;
}

std::vector<uint64_t> EntriesByFunction(const Profile& profile) {
  std::vector<uint64_t> entries(profile.functions.size());
  for (const auto& [id, tally] : profile.measured.contexts)
    entries[profile.contexts[id].function] += tally.calls + tally.passed_over.calls;
  return entries;
}

}  // namespace tracer
