// What clock samples cost a target that often goes to sleep, and the rate that it can afford.
//
// The kernel starts a thread's sampling timer whenever the thread gets a CPU, and stops it when the
// thread leaves. If that timer is the CPU's next one, both steps set the hardware, which takes
// microseconds in a virtual machine. A longer period more often ends after the scheduler's tick.
#pragma once

#include <cstdint>

#include "governor/governor.h"

namespace tracer {

struct TimerCosts {
  uint64_t setting_ns = 0;  // Of the hardware, for one start and one stop.
  uint64_t tick_period_ns = 1;

  // What sampling adds to each time that a thread gets a CPU.
  double OfSwitchNs(uint64_t sample_period_ns) const;
};

struct SwitchingLoad {
  double switches_per_second = 0;
  double busy_cpus = 0;
};

// `wanted_ns`, or a multiple of it.
uint64_t AffordableSamplePeriodNs(uint64_t wanted_ns, const TimerCosts& costs,
                                  const SwitchingLoad& load, const Budget& budget);

}  // namespace tracer
