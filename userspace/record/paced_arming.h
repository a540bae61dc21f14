#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "governor/trial.h"
#include "record/linker.h"
#include "record/throttler.h"

namespace tracer {

// Carries out a Trial. It is made before anything else, since loading and planning take the
// target's CPU too.
class PacedArming {
 public:
  // `pids` are the target's.
  PacedArming(const Budget& budget, absl::Span<const pid_t> pids);

  std::vector<pid_t> BusiestFirst() const;

  // How long to wait before more work of our own, while no probe is in place yet.
  uint64_t PauseNs();

  // These take a few milliseconds, and return whether the linker is done. The second is for a
  // selection that needs no trial.
  bool TryMore(Throttler& throttler, Linker& linker);
  static bool LinkAtOnce(Linker& linker);

  // How far it has got.
  std::string Describe(const Linker& linker) const;
  // What our own work has taken from the target.
  uint64_t OwnCostNs();

 private:
  std::vector<std::pair<uint64_t, pid_t>> UsedCpuNs() const;
  std::vector<FunctionId> Look(absl::Span<const Spent> spent);

  Trial trial_;
  const uint64_t start_ns_;
  std::vector<std::pair<uint64_t, pid_t>> cpu_at_start_ns_;
  double busy_cpus_ = 0;
  uint64_t measured_ns_ = 0;  // When that was.
  uint64_t worked_ns_ = 0;    // When the linker was last seen to have work.
  size_t hot_count_ = 0;
};

}  // namespace tracer
