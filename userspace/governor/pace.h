// When to pause, so that placing or removing probes takes only a share of a running service's time.
// Pure, like the governor.
#pragma once

#include <cstdint>

#include "governor/governor.h"

namespace tracer {

// Times are nanoseconds, from its own start.
class Pace {
 public:
  explicit Pace(const Budget& budget);

  // How much of the machine the target keeps busy, and how much CPU time we have used so far.
  struct Load {
    double busy_cpus = 0;
    double all_cpus = 1;
    uint64_t own_cpu_ns = 0;
    bool is_linking = false;  // That time went into placing and removing breakpoints.
  };

  // Every few milliseconds.
  void Look(uint64_t now_ns, const Load& load);
  // For time that the target spent in probes.
  void Charge(uint64_t ns) { credit_ns_ -= static_cast<double>(ns); }

  // How long to wait before doing more.
  uint64_t PauseNs() const;
  // What our own work has taken from the target.
  uint64_t own_cost_ns() const { return static_cast<uint64_t>(own_cost_ns_); }

 private:
  double share_;
  uint64_t now_ns_ = 0;
  uint64_t own_cpu_ns_ = 0;
  double own_cost_ns_ = 0;
  double credit_ns_;
  double refill_ = 0;  // Of the credit, for each nanosecond.
};

}  // namespace tracer
