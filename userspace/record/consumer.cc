#include "record/consumer.h"

#include <algorithm>
#include <array>

#include "probes/value_layouts.h"
#include "target/proc.h"

namespace tracer {
namespace {

constexpr size_t kDurationsPerBatch = 1 << 16;

uint64_t KeyOf(uint32_t pid, uint32_t tid) { return uint64_t{pid} << 32 | tid; }

// What ContextTable::CountedFor fills in, beside the pauses.
constexpr std::array kCountedByKernel = {&ContextTally::calls,
                                         &ContextTally::frameless_calls,
                                         &ContextTally::unrecorded_calls,
                                         &ContextTally::end_unseen_calls,
                                         &ContextTally::inclusive_ns,
                                         &ContextTally::exclusive_ns};

}  // namespace

void Consumer::AddThread(const ThreadRecord& record) {
  spans_.ForgetThread({record.pid, record.tid});
  // The id may be that of an earlier thread, or of this one before an exec.
  if (record.has_begun) {
    threads_.erase(KeyOf(record.pid, record.tid));
    latest_thread_.reset();
  }
  const ThreadId id = ThreadFor(record.pid, record.tid);
  Thread& known = profile_.threads[id];
  known.name = std::string(record.name);
  if (known.command.empty()) known.command = std::string(record.command);
}

void Consumer::AddCall(const CallRecord& record) {
  const std::optional<CallValues> values = values_.has_any() ? values_.Take(record) : std::nullopt;
  Count(ContextFor(record.context), record, values ? &*values : nullptr);
}

void Consumer::Count(KnownContext& known, const CallRecord& record, const CallValues* values) {
  const Call call{.start_ns = record.start_ns - options_.start_ns,
                  .inclusive_ns = record.inclusive_ns,
                  .exclusive_ns = record.exclusive_ns,
                  .context = known.id,
                  .thread = ThreadFor(record.pid, record.tid),
                  .depth = record.depth,
                  .flags = record.flags,
                  .pauses = record.pauses.Within(record.inclusive_ns),
                  .values = values};
  if (call.thread != known.thread) TakeLatest(known);
  known.thread = call.thread;
  known.latest.AddTimed(call);
  if ((call.flags & Call::kEndUnseen) == 0)
    unsorted_.emplace_back(known.function, call.undisturbed_ns());
  if (options_.stubs != nullptr &&
      call.start_ns >= profile_.functions[known.function].sparse_since_ns.value_or(UINT64_MAX))
    passed_over_.NoteTimed(known.function, call);
  if (unsorted_.size() == kDurationsPerBatch) SortDurations();
  const bool is_kept = options_.keeps_calls && call.inclusive_ns >= options_.min_duration_ns;
  if (options_.flight_recorder != nullptr) {
    options_.flight_recorder->AddCall(call, is_kept);
  } else if (is_kept) {
    writer_.AddCall(call);
  }
}

void Consumer::AddValues(const ValuesRecord& record) {
  record.kind == ValuesRecord::Kind::kEvent ? AddEvent(record) : values_.Add(record);
}

void Consumer::AddEvent(const ValuesRecord& record) {
  const FunctionCatalog::EventSite& site = catalog_.EventSiteAt(record.subject);
  std::vector<Value> arguments = ReadValues(site.signature.parameters, record);
  spans_.NoteLosses(record);
  // A note cannot tell a pointer from a number, and a pointer would be a misleading result.
  const auto may_be_pointer = [](const Parameter& first) {
    return first.type.kind == ValueType::Kind::kUnsigned && first.type.bytes == sizeof(void*);
  };
  const bool has_result =
      !site.ends.empty() && !arguments.empty() && !may_be_pointer(site.signature.parameters[0]);
  // In this order, so that a span from a probe to itself is the time between its hits.
  for (const FunctionId span : site.ends) {
    if (const std::optional<PairedSpan> paired =
            spans_.End(span, record, has_result ? arguments[0] : Value()))
      AddSpan(*paired);
  }
  for (const FunctionId span : site.begins) spans_.Begin(span, record, arguments);
  if (!site.is_recorded || !options_.keeps_calls) return;
  const TaskIds task{record.pid, record.tid};
  if (!events_.threads.contains(task))
    events_.threads[task] = profile_.threads[ThreadFor(task.pid, task.tid)];
  events_.events.push_back(
      {{task, record.time_ns - options_.start_ns}, site.probe, std::move(arguments)});
}

void Consumer::AddSpan(const PairedSpan& paired) {
  KnownContext& known = span_contexts_[paired.span];
  if (known.id == kRootContext) {
    catalog_.CopyNewInto(profile_);
    durations_.resize(profile_.functions.size());
    known = {static_cast<ContextId>(profile_.contexts.size()), paired.span};
    profile_.contexts.push_back({.function = paired.span});
  }
  ++recent_.contexts[known.id].calls;
  Count(known, paired.call, &paired.values);
}

void Consumer::EndOpenSpans(uint64_t stop_ns, const std::map<TaskIds, Pauses>& pauses) {
  for (const PairedSpan& paired : spans_.EndAll(stop_ns, pauses)) AddSpan(paired);
}

void Consumer::AddSample(const SampleRecord& sample, KernelContextId context) {
  if (sample.place != SampleRecord::Place::kInProbe) ++sample_totals_.stackless;
  CountSample(options_.stubs == nullptr ? sample : options_.stubs->Explain(sample), context);
}

void Consumer::CountSample(const SampleRecord& sample, KernelContextId context) {
  SampleRecord record = sample;
  ++sample_totals_.all;
  if (record.place == SampleRecord::Place::kInProbe) ++sample_totals_.in_probes;
  if (record.place == SampleRecord::Place::kInStub) {
    ++sample_totals_.in_stubs;
    record.place = SampleRecord::Place::kInProbe;
  }
  if (record.place == SampleRecord::Place::kInProbe ||
      record.place == SampleRecord::Place::kUnknown) {
    ++samples_[{{.place = record.place}, kRootContext}];
  } else {
    ++samples_[{record, ContextIdOf(context)}];
  }
}

void Consumer::AddPauses(KernelContextId context, const Pauses& own) {
  recent_.contexts[ContextFor(context).id].pauses.Add(own);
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

Consumer::KnownContext& Consumer::ContextFor(KernelContextId kernel_id) {
  if (kernel_id >= contexts_.size() || contexts_[kernel_id].id == kRootContext) {
    DefineContext(kernel_id);
  }
  return contexts_[kernel_id];
}

// Ids are given on first use, because the kernel's table has holes where threads raced.
void Consumer::DefineContext(KernelContextId kernel_id) {
  if (kernel_id >= contexts_.size()) contexts_.resize(kernel_id + 1);
  catalog_.CopyNewInto(profile_);
  std::vector<KernelContextId> undefined;
  for (KernelContextId id = kernel_id;
       id >= ContextTable::kFirst && contexts_[id].id == kRootContext;
       id = kernel_contexts_.EntryOf(id).parent) {
    undefined.push_back(id);
  }
  std::ranges::reverse(undefined);
  for (const KernelContextId id : undefined) {
    const ContextTable::Entry in = kernel_contexts_.EntryOf(id);
    Context context{
        .parent = in.parent == ContextTable::kOverflow ? kOverflowContext : contexts_[in.parent].id,
        .function = in.function,
        .caller = in.caller,
        .recursive = in.recursive};
    if (in.folds_into) context.folds_into = contexts_[*in.folds_into].id;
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

Measurements Consumer::TakeMeasurements(const StubCounts& counts) {
  counted_.resize(kernel_contexts_.end());
  for (KernelContextId kernel_id = ContextTable::kFirst; kernel_id < counted_.size(); ++kernel_id) {
    if (!kernel_contexts_.IsInUse(kernel_id)) continue;
    KnownContext& known = ContextFor(kernel_id);
    TakeLatest(known);
    const ContextTally now = kernel_contexts_.CountedFor(kernel_id);
    const ContextTally before = std::exchange(counted_[kernel_id], now);
    for (const auto kind : kPauseKinds) {
      if (now.pauses.*kind > before.pauses.*kind)
        recent_.contexts[known.id].pauses.*kind += now.pauses.*kind - before.pauses.*kind;
    }
    for (const auto sum : kCountedByKernel) {
      if (now.*sum > before.*sum) recent_.contexts[known.id].*sum += now.*sum - before.*sum;
    }
  }
  for (auto& [span, known] : span_contexts_) TakeLatest(known);
  catalog_.CopyNewInto(profile_);
  passed_over_.Share(counts, profile_, recent_);
  SortDurations();
  for (FunctionId id = 0; id < durations_.size(); ++id) {
    if (!durations_[id].empty()) recent_.durations[id] = std::exchange(durations_[id], {});
  }
  return std::exchange(recent_, {});
}

}  // namespace tracer
