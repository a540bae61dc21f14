#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "governor/governor.h"
#include "governor/sparse_timing.h"
#include "probes/accounts.h"
#include "probes/stub_table.h"
#include "profile/profile.h"
#include "record/passed_over_calls.h"

namespace tracer {

// Stands between the governor and the kernel's accounts. A function that it throttles records
// nothing more; the Linker then removes its probes, or a hold its patches. One that has only
// patches becomes sparse first. Thread-safe, and never waits for arming.
class Throttler {
 public:
  struct Patching {
    StubTable& stubs;
    bool may_be_sparse = false;
    bool counts_all = false;
  };
  Throttler(const Budget& budget, Accounts& accounts, std::optional<Patching> patching = {});

  // Before its probes are armed, and for each plan that has it. Patches come with the cost of a
  // timed call.
  void AddFunction(FunctionId function, bool kept, std::optional<uint32_t> patched_cost_ns = {});
  // It only becomes sparse, if it can.
  void ThrottleFromStart(FunctionId function);
  void ThrottleNow(FunctionId function);
  bool IsThrottled(FunctionId function) const { return accounts_.IsThrottled(function); }
  bool WasHit(FunctionId function) const { return accounts_.SpentNs(function) > 0; }

  // Of the functions that were hit.
  std::vector<Spent> Spending() const;
  // Just before the recording. Returns what the hits had cost until then.
  uint64_t ClearAccounts();

  void ChargeHold(uint64_t cost_ns);
  bool MayHold() const;

  // For a function that has passed its limit. Returns whether that throttled it. Times count from
  // the start of the run.
  bool Review(FunctionId function, uint64_t now_ns);

  // From the start of the run.
  struct Totals {
    uint64_t sampler_ns = 0;    // What the clock's ticks and timers have cost, and waits.
    uint64_t gates_ns = 0;      // Likewise for the gate before mmap, which is never detached.
    uint64_t in_probes_ns = 0;  // What clock samples found there,
    uint64_t in_stubs_ns = 0;   // and in stubs,
    uint64_t period_ns = 0;     // and the time for which each stands.
    // Of watching threads sleep and wake. No throttling lessens it, so it is only reported.
    uint64_t switches_ns = 0;
  };
  // Returns whether that throttled any function.
  bool Tick(uint64_t now_ns, const Totals& totals);

  void MarkThrottled(Profile& profile) const;
  std::optional<uint64_t> SparseSinceNs(FunctionId function) const;
  StubCounts Counts(const Totals& totals) const;
  uint64_t OverheadNs(const Totals& totals) const;

 private:
  Spent SpentBy(FunctionId function) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Spent> AllSpent() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t WeightOf(FunctionId function) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Observe(const Spent& spent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t EstimateInProbesNs(absl::Span<const Spent> spent, const Totals& totals) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Throttle(FunctionId function, uint64_t at_ns) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayBeSparse(FunctionId function) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Slacken(FunctionId function, uint64_t now_ns) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetPace(FunctionId function, const SparseTiming::Pace& pace)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool TickSparse(const Totals& totals) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  StubCounts CountsSoFar(const Totals& totals) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Budget budget_;
  Accounts& accounts_;
  const std::optional<Patching> patching_;
  mutable Mutex mutex_;
  Governor governor_ ABSL_GUARDED_BY(mutex_);
  SparseTiming sparse_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FunctionId, uint32_t> patched_costs_ns_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<FunctionId> with_kernel_probes_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FunctionId, uint64_t> sparse_since_ns_ ABSL_GUARDED_BY(mutex_);
  // Throttled ones whose stubs still bring processes to a trap, and until when.
  std::deque<std::pair<FunctionId, uint64_t>> being_unpatched_ ABSL_GUARDED_BY(mutex_);
  FunctionId function_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<FunctionId> kept_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FunctionId, uint64_t> throttled_at_ns_ ABSL_GUARDED_BY(mutex_);
  uint64_t now_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t holds_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t fixed_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  // As of the latest check against the samples.
  uint64_t checked_estimate_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t checked_samples_ns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tracer
