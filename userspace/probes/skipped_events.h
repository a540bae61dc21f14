#pragma once

#include <linux/types.h>

#include <atomic>
#include <cstdint>

namespace tracer {

// The kernel may skip a tracepoint's program, so an exec and an exit each have two: see
// bpf/lifecycle.bpf.h. An event is missed only if both were skipped. Thread-safe.
class SkippedEvents {
 public:
  struct ProgramPair {
    int lead_fd = -1;
    int understudy_fd = -1;
    const __s64* stand_ins = nullptr;  // How many of the lead's skips the understudy covered.
    std::atomic<int64_t> forgotten_of_lead = 0;
    std::atomic<uint64_t> forgotten_of_understudy = 0;
  };

  // At most this many were missed.
  struct Counts {
    uint64_t execs = 0;
    uint64_t exits = 0;
  };

  Counts Count() const;
  void Forget();

  ProgramPair execs;
  ProgramPair exits;
};

}  // namespace tracer
