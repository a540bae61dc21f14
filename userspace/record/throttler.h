#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "governor/governor.h"
#include "probes/accounts.h"
#include "profile/profile.h"

namespace tracer {

// Stands between the governor and the kernel's accounts. A function that it throttles records
// nothing more; the Linker then removes its probes. Thread-safe, and never waits for arming.
class Throttler {
 public:
  Throttler(const Budget& budget, Accounts& accounts);

  // Before its probes are armed.
  void AddFunction(FunctionId function, bool kept);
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
    uint64_t sampler_ns = 0;    // What the clock's ticks and timers have cost.
    uint64_t gates_ns = 0;      // Likewise for the gate before mmap, which is never detached.
    uint64_t in_probes_ns = 0;  // What clock samples found there,
    uint64_t period_ns = 0;     // and the time for which each stands.
  };
  void Tick(uint64_t now_ns, const Totals& totals);

  void MarkThrottled(Profile& profile) const;
  uint64_t OverheadNs(const Totals& totals) const;

 private:
  Spent SpentBy(FunctionId function) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Spent> AllSpent() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Observe(const Spent& spent) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint64_t EstimateInProbesNs(absl::Span<const Spent> spent, const Totals& totals) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Accounts& accounts_;
  mutable Mutex mutex_;
  Governor governor_ ABSL_GUARDED_BY(mutex_);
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
