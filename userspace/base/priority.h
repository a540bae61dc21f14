#pragma once

#include <sys/resource.h>

#include "absl/cleanup/cleanup.h"

namespace tracer {

// Beside a thousand busy threads, an equal share of the CPU would not keep up with them. It needs
// CAP_SYS_NICE, and applies to this thread and those that it starts, until the result is destroyed.
inline auto RaisePriorityForNow() {
  constexpr int kSteps = 20;
  const int usual = getpriority(PRIO_PROCESS, 0);
  setpriority(PRIO_PROCESS, 0, usual - kSteps);
  return absl::Cleanup([usual] { setpriority(PRIO_PROCESS, 0, usual); });
}

}  // namespace tracer
