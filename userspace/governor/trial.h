// The policy for arming a running service: a few functions at a time, dropping the hot ones, with
// pauses that keep the service at nearly its usual speed. Pure, like the governor.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "governor/governor.h"

namespace tracer {

// Times are nanoseconds, from the start of the trial or of overhead.
class Trial {
 public:
  explicit Trial(const Budget& budget);

  // How much of the machine the target keeps busy, and how much CPU time we have used so far.
  struct Load {
    double busy_cpus = 0;
    double all_cpus = 1;
    uint64_t own_cpu_ns = 0;
    bool is_linking = false;  // That time went into placing and removing breakpoints.
    double armed_share = 1;   // Of the target's work, the part in processes that have probes.
  };

  // Every few milliseconds, with all functions that were hit. Returns those that must go.
  std::vector<Governor::Account> Look(uint64_t now_ns, absl::Span<const Spent> spent,
                                      const Load& load);

  // How long to wait before arming more.
  uint64_t PauseNs() const;
  // What our own work has taken from the target.
  uint64_t own_cost_ns() const { return static_cast<uint64_t>(own_cost_ns_); }

 private:
  struct Tried {
    uint64_t since_ns = 0;
    uint64_t spent_ns = 0;
  };

  const double pace_;
  const double room_;
  const uint64_t floor_ns_;
  absl::flat_hash_map<Governor::Account, Tried> tried_;
  uint64_t now_ns_ = 0;
  uint64_t own_cpu_ns_ = 0;
  double own_cost_ns_ = 0;
  double credit_ns_ = 0;
  double refill_ = 0;  // Of the credit, for each nanosecond.
};

}  // namespace tracer
