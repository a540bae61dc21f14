#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "governor/sample_rate.h"

namespace tracer {

// How busy some running processes have been since it was made.
class TargetLoad {
 public:
  explicit TargetLoad(absl::Span<const pid_t> pids);

  double BusyCpus() const;
  SwitchingLoad Switching() const;
  std::vector<pid_t> BusiestFirst() const;
  // Of all their CPU time. 1 if they have used none.
  double ShareOfBusiest() const;

 private:
  struct Use {
    pid_t pid = 0;
    uint64_t cpu_ns = 0;
  };

  std::vector<Use> UseSoFar() const;  // The busiest first.
  uint64_t CountAllSwitches() const;
  double ElapsedNs() const;

  const uint64_t start_ns_;
  std::vector<Use> at_start_;
  uint64_t switches_at_start_ = 0;
};

// Sets and clears a timer of our own, for a fraction of a millisecond.
TimerCosts MeasureTimerCosts();

}  // namespace tracer
