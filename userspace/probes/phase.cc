#include "probes/phase.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "bpf/shared.h"
#include "probes/live.h"

namespace tracer {

void Phase::Begin(uint32_t emulated_hit_ns) {
  WriteLive(control_.emulated_hit_ns, emulated_hit_ns);
  WriteLive(control_.phase, PHASE_RECORDING);
}

void Phase::Pause() { WriteLive(control_.phase, PHASE_ARMING); }

bool Phase::HasStopped() const { return ReadLive(control_.phase) == PHASE_STOPPED; }

void Phase::Stop() {
  // A thread that was preempted in a hit may get no CPU for long, as under a cgroup's quota.
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  WriteLive(control_.phase, PHASE_STOPPED);
  // After this each CPU sees the new phase, and we see which threads are in a hit.
  syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
  const auto is_in_hit = [](const auto& entry) { return entry.second.in_hit != 0; };
  const uint64_t deadline_ns = MonotonicNs() + kPatienceNs;
  while (std::ranges::any_of(threads_.Entries(), is_in_hit) && MonotonicNs() < deadline_ns)
    absl::SleepFor(absl::Milliseconds(1));
}

}  // namespace tracer
