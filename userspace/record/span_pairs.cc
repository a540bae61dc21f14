#include "record/span_pairs.h"

#include "profile/arithmetic.h"

namespace tracer {
namespace {

// On one thread. Beyond it the oldest is given up.
constexpr size_t kMostOpenStarts = 1024;

}  // namespace

void SpanPairs::NoteLosses(const ValuesRecord& hit) {
  OfThread& thread = threads_[{hit.pid, hit.tid}];
  // After a lost hit, an end might get the wrong start.
  if (std::exchange(thread.lost_events, hit.lost_events) != hit.lost_events) thread.spans.clear();
}

void SpanPairs::Begin(FunctionId span, const ValuesRecord& hit, std::vector<Value> arguments) {
  Starts& starts = threads_[{hit.pid, hit.tid}].spans[span];
  starts.open.push_back({hit.time_ns, hit.pauses, std::move(arguments)});
  starts.latest_hit_was_start = true;
  if (starts.open.size() <= kMostOpenStarts) return;
  starts.open.pop_front();
  ++unended_[span];
}

PairedSpan SpanPairs::Pair(FunctionId span, const TaskIds& task, Starts& starts, uint64_t end_ns,
                           Pauses pauses) {
  Start start = std::move(starts.open.back());
  starts.open.pop_back();
  starts.latest_hit_was_start = false;
  for (const auto kind : kPauseKinds) pauses.*kind = Minus(pauses.*kind, start.pauses.*kind);
  const uint64_t duration_ns = Minus(end_ns, start.time_ns);
  return {span,
          {.pid = task.pid,
           .tid = task.tid,
           .depth = 1,
           .start_ns = start.time_ns,
           .inclusive_ns = duration_ns,
           .exclusive_ns = duration_ns,
           .pauses = pauses},
          {std::move(start.arguments)}};
}

std::optional<PairedSpan> SpanPairs::End(FunctionId span, const ValuesRecord& hit,
                                         const Value& result) {
  const TaskIds task{hit.pid, hit.tid};
  Starts& starts = threads_[task].spans[span];
  if (starts.open.empty()) {
    ++unstarted_[span];
    return std::nullopt;
  }
  PairedSpan paired = Pair(span, task, starts, hit.time_ns, hit.pauses);
  paired.values.result = result;
  return paired;
}

void SpanPairs::ForgetThread(const TaskIds& task) {
  const auto thread = threads_.extract(task);
  if (!thread) return;
  for (const auto& [span, starts] : thread.mapped().spans) {
    if (!starts.open.empty()) unended_[span] += starts.open.size();
  }
}

std::vector<PairedSpan> SpanPairs::EndAll(uint64_t stop_ns,
                                          const std::map<TaskIds, Pauses>& pauses) {
  std::vector<PairedSpan> unfinished;
  for (; !threads_.empty(); ForgetThread(TaskIds(threads_.begin()->first))) {
    auto& [task, thread] = *threads_.begin();
    for (auto& [span, starts] : thread.spans) {
      if (!starts.latest_hit_was_start || !pauses.contains(task)) continue;
      unfinished.push_back(Pair(span, task, starts, stop_ns, pauses.at(task)));
      unfinished.back().call.flags = Call::kUnfinished | Call::kEndUnseen;
    }
  }
  return unfinished;
}

}  // namespace tracer
