// The policy for arming a running service: a few functions at a time, dropping the hot ones, with
// pauses that keep the service at nearly its usual speed. Pure, like the governor.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "governor/governor.h"
#include "governor/pace.h"

namespace tracer {

// Times are nanoseconds, from the start of the trial or of overhead.
class Trial {
 public:
  explicit Trial(const Budget& budget);

  // Every few milliseconds, with all functions that were hit. Returns those that must go.
  // `armed_share` is the part of the target's work that is in processes with probes.
  std::vector<Governor::Account> Look(uint64_t now_ns, absl::Span<const Spent> spent,
                                      const Pace::Load& load, double armed_share = 1);

  const Pace& pace() const { return pace_; }

 private:
  struct Tried {
    uint64_t since_ns = 0;
    uint64_t spent_ns = 0;
  };

  Pace pace_;
  const double room_;
  const uint64_t floor_ns_;
  absl::flat_hash_map<Governor::Account, Tried> tried_;
  uint64_t now_ns_ = 0;
};

}  // namespace tracer
