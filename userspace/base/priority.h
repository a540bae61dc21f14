#pragma once

#include <sys/resource.h>

#include "absl/cleanup/cleanup.h"

namespace tracer {

// In steps of `nice`, from the priority that we were started with.
enum class Priority {
  // Beside a thousand busy threads, an equal share of the CPU would not keep up with them. It needs
  // CAP_SYS_NICE.
  kRaised = -20,
  kUsual = 0,
};

// Applies to this thread and those that it starts, until the result is destroyed.
inline auto UsePriorityForNow(Priority priority) {
  static const int kAtStart = getpriority(PRIO_PROCESS, 0);
  const int before = getpriority(PRIO_PROCESS, 0);
  setpriority(PRIO_PROCESS, 0, kAtStart + static_cast<int>(priority));
  return absl::Cleanup([before] { setpriority(PRIO_PROCESS, 0, before); });
}

}  // namespace tracer
