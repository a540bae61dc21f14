// The events that a thread can be sampled on.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace tracer {

struct PerfEvent {
  std::string name;
  uint32_t type = 0;  // These two are as in perf_event_attr.
  uint64_t config = 0;

  bool IsClock() const;
};

// By any of the names that `perf list` has for it, or as "rNNNN".
absl::StatusOr<PerfEvent> FindPerfEvent(const std::string& name);

// Whether this machine has it.
absl::Status CheckPerfEvent(const PerfEvent& event);

// These run the program for the thread and its future descendants, once for each period of their
// CPU time, or for the second about as often while the event occurs. NotFound if the thread has
// exited. `made_ns` tells it from those that were made for the same thread at other times.
absl::StatusOr<UniqueFd> SampleOnClock(pid_t thread, uint64_t period_ns, int program_fd,
                                       uint64_t made_ns);
absl::StatusOr<UniqueFd> SampleOnEvent(const PerfEvent& event, pid_t thread, uint64_t period_ns,
                                       int program_fd, uint64_t made_ns);
// Likewise, at each page fault.
absl::StatusOr<UniqueFd> RunAtPageFaults(pid_t thread, int program_fd);

}  // namespace tracer
