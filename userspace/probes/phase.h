#pragma once

#include <cstdint>

#include "probes/kernel_map.h"

struct thread_state;
struct trace_control;

namespace tracer {

// Whether hits are recorded. Thread-safe.
class Phase {
 public:
  Phase(trace_control& control, const KernelMap<uint64_t, thread_state>& threads)
      : control_(control), threads_(threads) {}

  // Probes record nothing before this, so that a running program is seen whole or not at all.
  // `emulated_hit_ns` is what the cheapest kind of hit costs.
  void Begin(uint32_t emulated_hit_ns);
  void Pause();
  // On return no probe changes anything any more.
  void Stop();
  bool HasStopped() const;

 private:
  trace_control& control_;
  const KernelMap<uint64_t, thread_state>& threads_;
};

}  // namespace tracer
