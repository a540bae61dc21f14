#pragma once

#include <sys/types.h>

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "governor/governor.h"
#include "probes/accounts.h"
#include "probes/mechanism.h"
#include "profile/profile.h"

namespace tracer {

// Carries out the governor's decisions. Thread-safe, and never waits for arming.
class Throttler {
 public:
  using FunctionLinks = std::vector<std::pair<FunctionId, LinkId>>;

  Throttler(const Budget& budget, Accounts& accounts, ProbeMechanism& uprobes);

  // Before its probes are armed.
  void AddFunction(FunctionId function, bool kept);
  void ThrottleFromStart(FunctionId function);
  bool IsThrottled(FunctionId function) const { return accounts_.IsThrottled(function); }

  // The links that can go when their function does.
  void AddLinks(pid_t pid, const FunctionLinks& links);
  void ForgetLinks(pid_t pid);
  void ForgetLinks(pid_t pid, absl::Span<const LinkId> links);

  void ChargeHold(uint64_t cost_ns);
  bool MayHold() const;

  // For a function that has passed its limit. Times count from the start of the run.
  void Review(FunctionId function, uint64_t now_ns);
  // The fixed cost is that of what cannot be detached: clock samples, and the gate before mmap.
  void Tick(uint64_t now_ns, uint64_t all_fixed_cost_ns);

  void MarkThrottled(Profile& profile) const;
  uint64_t OverheadNs() const;

 private:
  void Observe(FunctionId function) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Accounts& accounts_;
  ProbeMechanism& uprobes_;
  mutable Mutex mutex_;
  Governor governor_ ABSL_GUARDED_BY(mutex_);
  FunctionId function_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<FunctionId> kept_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<FunctionId, uint64_t> throttled_at_ns_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<pid_t, absl::flat_hash_map<FunctionId, std::vector<LinkId>>> links_
      ABSL_GUARDED_BY(mutex_);
  uint64_t fixed_cost_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t holds_cost_ns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tracer
