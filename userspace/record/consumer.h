#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "probes/records.h"
#include "probes/stub_table.h"
#include "profile/profile.h"
#include "record/flight_recorder.h"
#include "record/function_catalog.h"
#include "record/passed_over_calls.h"
#include "record/process_log.h"
#include "record/sample_names.h"
#include "record/span_pairs.h"
#include "record/value_reader.h"
#include "tracefile/writer.h"

namespace tracer {

// Turns the kernel's records and counters into measurements, and hands calls to the writer.
class Consumer : public RecordReader {
 public:
  struct Options {
    uint64_t start_ns = 0;  // Of the run, on the monotonic clock.
    uint64_t min_duration_ns = 0;
    bool keeps_calls = true;
    const StubTable* stubs = nullptr;
    ProcessLog* processes = nullptr;
    FlightRecorder* flight_recorder = nullptr;  // It gets the calls in place of the writer.
  };

  // All but the options themselves must outlive it.
  Consumer(const Options& options, const ContextTable& contexts, const FunctionCatalog& catalog,
           Profile& profile, TraceWriter& writer)
      : options_(options),
        kernel_contexts_(contexts),
        catalog_(catalog),
        profile_(profile),
        writer_(writer),
        values_(catalog) {}

  void AddCall(const CallRecord& record) override;
  void AddThread(const ThreadRecord& record) override;
  void AddProcess(const ProcessRecord& record) override {
    if (options_.processes != nullptr) options_.processes->Add(record);
  }
  // One that came without a stack.
  void AddSample(const SampleRecord& record, KernelContextId context) override;
  void AddValues(const ValuesRecord& record) override;
  // Those of a call that is still open at the end, without its callees'.
  void AddPauses(KernelContextId context, const Pauses& own);
  // See SpanPairs::EndAll.
  void EndOpenSpans(uint64_t stop_ns, const std::map<TaskIds, Pauses>& pauses);
  const SpanPairs& spans() const { return spans_; }

  size_t event_count() const { return events_.events.size(); }
  Incidents TakeEvents() { return std::exchange(events_, {}); }

  // With or without a stack, once it is known whether a stub took it.
  void CountSample(const SampleRecord& sample, KernelContextId context);
  ContextId ContextIdOf(KernelContextId context) {
    return context == ContextTable::kRoot ? kRootContext : ContextFor(context).id;
  }

  SampleCounts TakeSamples() { return std::exchange(samples_, {}); }
  struct SampleTotals {
    uint64_t all = 0;
    uint64_t in_probes = 0;
    uint64_t in_stubs = 0;
    uint64_t stackless = 0;  // Of the others.
  };
  SampleTotals sample_totals() const { return sample_totals_; }

  // Leaves only the live threads in the profile, under new ids. It must hold no measurements.
  void ForgetEndedThreads();

  // All since the last time, the kernel's counters included.
  Measurements TakeMeasurements(const StubCounts& counts = {});

 private:
  struct KnownContext {
    ContextId id = kRootContext;  // Until it is defined.
    FunctionId function = 0;
    // The latest calls, all of one thread. Adding them up here spares most calls the hash maps.
    ThreadId thread = 0;
    ContextTally latest;
  };

  void Count(KnownContext& known, const CallRecord& record, const CallValues* values);
  void AddEvent(const ValuesRecord& record);
  void AddSpan(const PairedSpan& paired);
  void SortDurations();
  void TakeLatest(KnownContext& known);
  KnownContext& ContextFor(KernelContextId kernel_id);
  void DefineContext(KernelContextId kernel_id);
  ThreadId ThreadFor(uint32_t pid, uint32_t tid);

  const Options options_;
  const ContextTable& kernel_contexts_;
  const FunctionCatalog& catalog_;
  Profile& profile_;
  TraceWriter& writer_;
  ValueReader values_;
  SpanPairs spans_;
  std::map<FunctionId, KnownContext> span_contexts_;
  Incidents events_;
  PassedOverCalls passed_over_;
  Measurements recent_;
  SampleCounts samples_;
  SampleTotals sample_totals_;
  std::vector<KnownContext> contexts_;  // By the kernel's id.
  std::vector<ContextTally> counted_;   // Likewise: its counters at the last update.
  std::vector<Histogram> durations_;    // By function, since the last update.
  std::vector<std::pair<FunctionId, uint64_t>> unsorted_;  // Not in those yet.
  absl::flat_hash_map<uint64_t, ThreadId> threads_;
  std::optional<std::pair<uint64_t, ThreadId>> latest_thread_;  // Spares most calls that map.
};

}  // namespace tracer
