#pragma once

#include <cstdint>
#include <ctime>

#include "absl/time/time.h"

namespace tracer {

// The clock of bpf_ktime_get_ns, which no time namespace moves.
uint64_t MonotonicNs();

// How long the calling thread has been on a CPU.
inline uint64_t ThreadCpuNs() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return absl::ToInt64Nanoseconds(absl::DurationFromTimespec(used));
}

}  // namespace tracer
