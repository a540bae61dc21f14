#include "record/consumer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "target/proc.h"

namespace tracer {
namespace {

static_assert(uint32_t{CALL_UNWOUND} == Call::kUnwound &&
              uint32_t{CALL_UNFINISHED} == Call::kUnfinished &&
              uint32_t{CALL_END_UNSEEN} == Call::kEndUnseen);

constexpr size_t kDurationsPerBatch = 1 << 16;

template <typename Value>
Value ReadLive(const Value& value) {
  return __atomic_load_n(&value, __ATOMIC_ACQUIRE);
}

uint64_t KeyOf(uint32_t pid, uint32_t tid) { return uint64_t{pid} << 32 | tid; }

Pauses PausesOf(const pauses& kernel) {
  return {.blocked_ns = ReadLive(kernel.blocked_ns),
          .runnable_ns = ReadLive(kernel.runnable_ns),
          .tracer_ns = ReadLive(kernel.tracer_ns),
          .inflated_ns = ReadLive(kernel.inflated_ns)};
}

// What the kernel counts for a context, in the reverse of the order in which it does.
constexpr std::array<std::pair<__u64 call_context::*, uint64_t ContextTally::*>, 6> kCounters = {{
    {&call_context::unrecorded_calls, &ContextTally::unrecorded_calls},
    {&call_context::unrecorded_end_unseen_calls, &ContextTally::end_unseen_calls},
    {&call_context::unrecorded_exclusive_ns, &ContextTally::exclusive_ns},
    {&call_context::unrecorded_inclusive_ns, &ContextTally::inclusive_ns},
    {&call_context::frameless_calls, &ContextTally::frameless_calls},
    {&call_context::calls, &ContextTally::calls},
}};

}  // namespace

void Consumer::AddRecord(const void* record) {
  if (*static_cast<const uint32_t*>(record) == RECORD_CALL) {
    AddCall(*static_cast<const call_record*>(record));
    return;
  }
  if (*static_cast<const uint32_t*>(record) == RECORD_SAMPLE) {
    AddSample(*static_cast<const sample_record*>(record));
    return;
  }
  if (*static_cast<const uint32_t*>(record) >= RECORD_ARGUMENTS) {
    values_.Add(*static_cast<const value_record*>(record));
    return;
  }
  const auto& thread = *static_cast<const thread_record*>(record);
  // The id may be that of an earlier thread, or of this one before an exec.
  if (thread.kind == RECORD_THREAD_BEGAN) {
    threads_.erase(KeyOf(thread.pid, thread.tid));
    latest_thread_.reset();
  }
  const ThreadId id = ThreadFor(thread.pid, thread.tid);
  Thread& known = profile_.threads[id];
  known.name.assign(thread.name, strnlen(thread.name, sizeof(thread.name)));
  if (known.command.empty()) {
    known.command.assign(thread.command, strnlen(thread.command, sizeof(thread.command)));
  }
}

void Consumer::AddCall(const call_record& record) {
  KnownContext& known = ContextFor(record.context);
  const std::optional<CallValues> values = values_.has_any() ? values_.Take(record) : std::nullopt;
  const Call call{.start_ns = record.start_ns - options_.start_ns,
                  .inclusive_ns = record.inclusive_ns,
                  .exclusive_ns = record.exclusive_ns,
                  .context = known.id,
                  .thread = ThreadFor(record.pid, record.tid),
                  .depth = record.depth,
                  .flags = record.flags,
                  .pauses = PausesOf(record.pauses).Within(record.inclusive_ns),
                  .values = values ? &*values : nullptr};
  if (call.thread != known.thread) TakeLatest(known);
  known.thread = call.thread;
  known.latest.AddTimed(call);
  if ((call.flags & Call::kEndUnseen) == 0)
    unsorted_.emplace_back(known.function, call.undisturbed_ns());
  if (unsorted_.size() == kDurationsPerBatch) SortDurations();
  if (options_.keeps_calls && call.inclusive_ns >= options_.min_duration_ns) writer_.AddCall(call);
}

void Consumer::AddSample(const sample_record& record) {
  ++sample_count_;
  if (record.place == SAMPLE_IN_PROBE || record.place == SAMPLE_UNKNOWN) {
    ++samples_[{record.place}];
    return;
  }
  ++samples_[{
      .place = record.place,
      .pid = record.pid,
      .address = record.address,
      .user = record.user,
      .inode = record.inode,
      .file_bytes = record.file_bytes,
      .file_offset = record.file_offset,
      .context = record.context == ROOT_CONTEXT ? kRootContext : ContextFor(record.context).id}];
}

void Consumer::AddPauses(uint32_t kernel_context, const pauses& own) {
  recent_.contexts[ContextFor(kernel_context).id].pauses.Add(PausesOf(own));
}

// The histograms of many functions outgrow the cache. In a tight loop the misses overlap.
void Consumer::SortDurations() {
  for (const auto& [function, duration_ns] : unsorted_) durations_[function].Add(duration_ns);
  unsorted_.clear();
}

void Consumer::TakeLatest(KnownContext& known) {
  if (known.latest.timed_calls == 0) return;
  recent_.Add(known.id, profile_.contexts[known.id], known.thread, std::exchange(known.latest, {}));
}

Consumer::KnownContext& Consumer::ContextFor(uint32_t kernel_id) {
  if (kernel_id >= contexts_.size() || contexts_[kernel_id].id == kRootContext) {
    DefineContext(kernel_id);
  }
  return contexts_[kernel_id];
}

// Ids are given on first use, because the kernel's table has holes where threads raced.
void Consumer::DefineContext(uint32_t kernel_id) {
  if (kernel_id >= contexts_.size()) contexts_.resize(kernel_id + 1);
  catalog_.CopyNewInto(profile_);
  std::vector<uint32_t> undefined;
  for (uint32_t id = kernel_id; id >= FIRST_CONTEXT && contexts_[id].id == kRootContext;
       id = kernel_contexts_[id].parent) {
    undefined.push_back(id);
  }
  std::ranges::reverse(undefined);
  for (const uint32_t id : undefined) {
    const call_context& in = kernel_contexts_[id];
    Context context{
        .parent = in.parent == OVERFLOW_CONTEXT ? kOverflowContext : contexts_[in.parent].id,
        .function = in.function,
        .caller = in.caller == NO_FUNCTION ? kNoFunction : in.caller,
        .recursive = in.recursive != 0};
    if (in.callee_parent != id) context.folds_into = contexts_[in.callee_parent].id;
    contexts_[id].id = profile_.contexts.size();
    contexts_[id].function = in.function;
    profile_.contexts.push_back(context);
  }
  durations_.resize(profile_.functions.size());
}

ThreadId Consumer::ThreadFor(uint32_t pid, uint32_t tid) {
  if (latest_thread_ && latest_thread_->first == KeyOf(pid, tid)) return latest_thread_->second;
  const auto [entry, is_new] = threads_.try_emplace(KeyOf(pid, tid), profile_.threads.size());
  if (is_new) profile_.threads.push_back({pid, tid});
  latest_thread_ = *entry;
  return entry->second;
}

void Consumer::ForgetEndedThreads() {
  std::vector<Thread> earlier = std::exchange(profile_.threads, {});
  const auto earlier_ids = std::exchange(threads_, {});
  latest_thread_.reset();
  for (ThreadId id = 0; id < earlier.size(); ++id) {
    Thread& thread = earlier[id];
    // The record of an end may be lost, so the kernel is asked.
    if (earlier_ids.at(KeyOf(thread.pid, thread.tid)) == id &&
        ThreadExists(static_cast<pid_t>(thread.pid), static_cast<pid_t>(thread.tid))) {
      const ThreadId new_id = ThreadFor(thread.pid, thread.tid);
      profile_.threads[new_id] = std::move(thread);
    }
  }
}

Measurements Consumer::TakeMeasurements(const trace_control& control) {
  const size_t end =
      std::min<size_t>(FIRST_CONTEXT + ReadLive(control.contexts_used), kernel_contexts_.size());
  counted_.resize(end);
  for (uint32_t kernel_id = FIRST_CONTEXT; kernel_id < end; ++kernel_id) {
    const call_context& live = kernel_contexts_[kernel_id];
    if (ReadLive(live.calls) == 0 || live.function == CALIBRATION_FUNCTION) continue;
    KnownContext& known = ContextFor(kernel_id);
    TakeLatest(known);
    const Pauses paused = PausesOf(live.pauses);
    const Pauses before = std::exchange(counted_[kernel_id].pauses, paused);
    for (const auto kind : kPauseKinds) {
      if (paused.*kind > before.*kind)
        recent_.contexts[known.id].pauses.*kind += paused.*kind - before.*kind;
    }
    for (const auto& [counter, sum] : kCounters) {
      const uint64_t now = ReadLive(live.*counter);
      const uint64_t gained = now - std::exchange(counted_[kernel_id].*sum, now);
      if (gained > 0) recent_.contexts[known.id].*sum += gained;
    }
  }
  catalog_.CopyNewInto(profile_);
  SortDurations();
  for (FunctionId id = 0; id < durations_.size(); ++id) {
    if (!durations_[id].empty()) recent_.durations[id] = std::exchange(durations_[id], {});
  }
  return std::exchange(recent_, {});
}

Losses ReadLosses(const trace_control& control) {
  return {.ring_full = ReadLive(control.gaps[GAP_RING_FULL]),
          .frames_full = ReadLive(control.gaps[GAP_FRAMES_FULL]),
          .uretprobe_depth = ReadLive(control.gaps[GAP_URETPROBE_DEPTH]),
          .uncounted = ReadLive(control.gaps[GAP_UNCOUNTED]),
          .contexts_full = ReadLive(control.gaps[GAP_CONTEXTS_FULL]),
          .values = ReadLive(control.gaps[GAP_VALUES])};
}

}  // namespace tracer
