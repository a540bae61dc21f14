#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>

#include "absl/time/time.h"

namespace tracer {

// The clock of bpf_ktime_get_ns, which no time namespace moves.
uint64_t MonotonicNs();

// How long all threads of a process have been on a CPU. 0 if it is gone.
uint64_t ProcessCpuNs(pid_t pid);
// Ours, with that of the helpers that have placed and removed probes for us.
uint64_t OwnCpuNs();

// How long the calling thread has been on a CPU.
inline uint64_t ThreadCpuNs() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return absl::ToInt64Nanoseconds(absl::DurationFromTimespec(used));
}

}  // namespace tracer
